"""Steps that judge records, topics, runs and work items."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .declaration import CHANNEL
from .judge import missing_line, stored_texts
from .operation import ENDED, Operation, Record
from .operations import Operations
from .port import REFERENCES
from .service import PLAIN_ROUND, PROJECT, RUN, HostStep, OperationName, Service, hook_of, require_returned

_IDENTITY = ("operation_id", "project_id", "executor_key", "dispatch_state")
# A view may omit an empty field, and each of these is empty on some backend.
_MAY_BE_EMPTY = {*REFERENCES, "remote_status", "remote_status_at", "usage", "artifacts", "summary", "error_code"}
_TOPIC = "the state of topic"
_OUTCOME = ("dispatch_state", "result", "text", "summary", "artifact_path", "error_code", "owner_token", *REFERENCES)


def holds_result(service: Service, operation: Operation, record: Record) -> bool:
    """Whether the record or a file holds the operation's latest result."""
    return operation.result is not None and not missing_line([operation.result], stored_texts(service, record))


class Expect(HostStep):
    """Check an operation's committed record and its work."""

    step = "host.expect"
    operation: OperationName
    state: Literal["pending", "dispatched", "collecting", "reclaimed", "failed"] | None = Field(
        default=None, description="Its `dispatch_state`."
    )
    has_error_code: bool = Field(default=False, description="The record has an `error_code`.")
    work_items: int | None = Field(default=None, description="How many the backend has for it.")
    creators: int | None = Field(default=None, description="At most this many workers have sent its create.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        if self.state or self.has_error_code:
            record = await operations.record(operation)
            if record is None:
                raise Violation(f"Operation {self.operation} has no committed record; expected `{self.state}`.")
            if self.state and (state := record.get("dispatch_state")) != self.state:
                raise Violation(f"Operation {self.operation} is `{state}`; expected `{self.state}`.")
            if self.has_error_code and not record.get("error_code"):
                raise Violation(f"The record of operation {self.operation} has no `error_code`.")
        if self.creators is not None:
            self._check_creators(stage, operation)
        if self.work_items is not None:
            items = await operations.started_items(operation) if self.work_items else operations.items(operation)
            if (count := len(items)) != self.work_items:
                raise Violation(f"Operation {self.operation} has {count} work items; expected {self.work_items}.")

    def _check_creators(self, stage: Stage, operation: Operation) -> None:
        creates = [event for event in stage.part(Operations).creates(operation) if event.response]
        if len(workers := sorted({event.worker for event in creates})) > (self.creators or 0):
            creates[-1].mark = "the second writer"
            raise Violation(f"The workers {' and '.join(workers)} both dispatched operation {self.operation}.")


class ExpectIdle(HostStep):
    """No backend has a work item for the operation or, without one, the backend has had no request at all."""

    step = "host.expect-idle"
    operation: Name | None = Field(default=None, description="One that was refused.")

    async def run(self, stage: Stage) -> None:
        if self.operation is None:
            if sent := [event for event in stage.trace.requests if event.backend == CHANNEL.name]:
                sent[0].mark = "sent without settings"
                raise Violation(f"{CHANNEL.name.title()} was sent {sent[0].text.partition('?')[0]}.")
            if escapes := stage.trace.take_escapes():
                raise Violation(escapes[0])
            return
        operations = stage.part(Operations)
        tag = operations.named(self.operation).tag
        if not all(kind.immediate for kind in operations.kinds.values()):
            await operations.run_turns(1)
        for name, kind in {CHANNEL.name: CHANNEL, **operations.kinds}.items():
            if any(tag in item.text for item in stage.backend(kind).work_items()):
                raise Violation(f"Operation {self.operation} was refused, and yet it runs on the {name} backend.")


class Snapshot:
    """A snapshot of what the service has stored, except for its copies of the remote status."""

    def __init__(self, stage: Stage) -> None:
        self.service = stage.part(Service)
        self.kept: dict[str, Any] | None = None

    async def take(self) -> None:
        self.kept = await self._read()

    async def _read(self) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        if await self.service.has("list"):
            records = await self.service.observe_all("list", PROJECT)
            operations = self.service.stage.part(Operations)
            names = {id(operations.find(one, records)): one.name for one in operations.by_name.values()}
            seen["the number of records"] = len(records)
            for record in records:
                name = names.get(id(record), record.get("operation_id"))
                seen |= {f"`{field}` of operation {name}": record.get(field) for field in _OUTCOME}
        if await self.service.has("topics"):
            topics = await self.service.observe_all("topics", PROJECT)
            seen |= {f"{_TOPIC} {topic.get('external_id')}": topic.get("review_state") for topic in topics}
        return seen | {f"the file {path}": text for path, text in self.service.files().items()}

    async def first_change(self) -> str | None:
        now = await self._read()
        for what, old in (self.kept or {}).items():
            if now.get(what) != old:
                new = "a token" if "owner_token" in what and now.get(what) else f"{now.get(what)!r:.120}"
                return f"{what} changed from {old!r:.120} to {new}"
        return None


class Remember(HostStep):
    """Note the records, the topics and the workdir, for `host.expect-unchanged`."""

    step = "host.remember"

    async def run(self, stage: Stage) -> None:
        snapshot = stage.part(Snapshot)
        await snapshot.take()
        kept = snapshot.kept or {}
        if not (kept.get("the number of records") or any(what.startswith(_TOPIC) for what in kept)):
            await snapshot.service.require("dispatch", "list")
            raise Unmet("The service shows neither a record nor a topic.", PLAIN_ROUND)


class ExpectUnchanged(HostStep):
    """The records, topics and workdir are as they were when last remembered, if they were."""

    step = "host.expect-unchanged"
    after: str = Field(default="that", description="Names the event, for the message.")

    async def run(self, stage: Stage) -> None:
        if stage.part(Snapshot).kept is None:
            stage.unjudged["nothing to compare with, since no second worker got as far"] += 1
        elif change := await stage.part(Snapshot).first_change():
            raise Violation(f"After {self.after}, {change}.")


class ExpectOneView(HostStep):
    """Every operation is collected, and `read` and `list` give them in one shape."""

    step = "host.expect-one-view"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        everything = list(operations.by_name.values())
        listed = [await operations.existing_record(operation) for operation in everything]
        read = [require_returned(await operations.call("read", operation)) for operation in everything]
        for hook, records in (("list", listed), ("read", read)):
            for operation, record in zip(everything, records, strict=True):
                self._check_identity(hook, operation, record)
            shapes = [_shape(record, operation) for operation, record in zip(everything, records, strict=True)]
            for operation, shape in zip(everything[1:], shapes[1:], strict=True):
                if differing := sorted(shape ^ shapes[0]):
                    only = operation if differing[0] in shape else everything[0]
                    raise Violation(f"In `{hook}`, only the {only.kind.name} record has {differing[0]}.")
        for operation, record in zip(everything, read, strict=True):
            if not holds_result(operations.service, operation, record):
                raise Violation(f"The result of operation {operation.name} is neither in its record nor in a file.")

    def _check_identity(self, hook: str, operation: Operation, record: Any) -> None:
        wanted = dict(zip(_IDENTITY, (operation.id, PROJECT, operation.executor_key, "reclaimed"), strict=True))
        for field, value in wanted.items():
            if (found := record.get(field) if isinstance(record, dict) else None) != value:
                raise Violation(
                    f"In `{hook}`, the {operation.kind.name} record has {field}={found!r}; expected {value!r}."
                )


def _shape(record: Record, operation: Operation) -> set[str]:
    fields = {f"the field `{name}`" for name in record if name not in _MAY_BE_EMPTY}
    first_line = (operation.result or "").partition("\n")[0]
    places = [path for path in _paths_to(first_line, record, "") if not path.endswith("summary")]
    return fields | {f"its result at `{path}`" for path in places[:1]}


def _paths_to(text: str, value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name in sorted(value):
            yield from _paths_to(text, value[name], f"{path}.{name}".lstrip("."))
    elif isinstance(value, str) and text in value:
        yield path


class ExpectSeparate(HostStep):
    """Although the remote status has moved and was read, the record is `dispatched` and every topic `proposed`."""

    step = "host.expect-separate"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        operation = operations.named(self.operation)
        record = await operations.existing_record(operation)
        state = record.get("dispatch_state")
        # A background worker may collect by itself. Then it was the result, not the status, that changed the state.
        has_outcome = record.get("result") or record.get("error_code") or holds_result(service, operation, record)
        collected = state in ENDED and bool(has_outcome)
        if state != "dispatched" and not collected:
            raise Violation(f"Nothing was collected, and the remote status made operation {self.operation} `{state}`.")
        for topic in await service.observe_all("topics", PROJECT) if await service.offers("topics") else ():
            if topic.get("review_state") != "proposed":
                raise Violation(f"No person has reviewed it, and a topic is `{topic.get('review_state')}`.")
        if not any(call.requests for call in stage.calls if hook_of(call) in ("read", "converge")):
            raise NotRun("not_exercised", "Neither `read` nor `converge` asked for the remote status.")


class Runs:
    def __init__(self, stage: Stage) -> None:
        self.first: list[Any] | None = None


class ExpectRuns(HostStep):
    """The project has the runs that it had when this step first ran, and each record names the initiating one."""

    step = "host.expect-runs"

    async def run(self, stage: Stage) -> None:
        seen, operations = stage.part(Runs), stage.part(Operations)
        runs = list(await operations.service.observe("runs", PROJECT) or ())
        if seen.first is None:
            seen.first = runs
            if RUN not in map(str, runs):
                raise NotRun("needs", "It needs `runs` to show the run `world.host.run_id`. Create it in the factory.")
        if new := [run for run in runs if run not in seen.first]:
            raise Violation(f"Delegating created {len(new)} run{'s' * (len(new) > 1)}.")
        for operation in operations.by_name.values():
            if (named := (await operations.existing_record(operation)).get("initiator_run_id")) != RUN:
                raise Violation(f"Operation {operation.name} has initiator_run_id={named!r}, not the initiating run.")
