"""Steps that call the service, and steps that advance the remote work."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from delegate_check.engine.common.stories import stories_of
from delegate_check.harness.faults import Fault
from delegate_check.harness.gateway import error_reply
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .cases import CANCEL, FAIL, START
from .declaration import CHANNEL
from .operation import dispatch_state_of
from .operations import Operations
from .service import OTHER_PROJECT, PROJECT, RUN, HostStep, OperationName, Service, WorkerName, require_returned

BackendName = Annotated[str, AfterValidator(str.lower)]
_BY_ROLE = "A name, or the role `immediate`, `queued` or `channel` (the one that the host syncs from)."


class _Call(HostStep):
    outcome: Literal["ok", "any", "refused"] = Field(default="ok", description="`refused` is a structured failure.")
    error_code: str | None = Field(default=None, description="It must be refused with this code.")
    worker: WorkerName = MAIN
    optional: bool = Field(default=False, description="Do nothing if the hook, executor or operation is missing.")

    async def skipped(self, stage: Stage, hook: str, operation: str | None = None) -> bool:
        known = operation is None or operation in stage.part(Operations).by_name
        return self.optional and not (known and await stage.part(Service).offers(hook))

    def judge(self, call: Call) -> None:
        if self.outcome == "refused" or self.error_code:
            wanted = f"the error code `{self.error_code}`" if self.error_code else "a structured failure"
            if not call.reply.error_code or self.error_code not in (None, call.reply.error_code):
                raise Violation(f"{call.label} {call.reply}; expected {wanted}.")
        elif self.outcome == "ok":
            require_returned(call)


class Dispatch(_Call):
    """Delegate an operation to the executor of `backend`, or else of `prefer` if the subject has one."""

    step = "host.dispatch"
    operation: OperationName
    backend: BackendName | None = Field(default=None, description=f"The backend that must do the work. {_BY_ROLE}")
    prefer: BackendName = Field(default=CHANNEL.name, description="Without `backend`: the first choice.")
    executor_key: str | None = Field(default=None, description="In place of the key that the subject declared.")
    operation_id: str | None = Field(default=None, description="`{volume}` is a folder above the workdir.")
    requires: list[str] = Field(default=[], description="Capabilities that the executor must have.")

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        if await self.skipped(stage, "dispatch"):
            return
        if self.optional and not (operations.kind_of(self.backend) if self.backend else operations.kinds):
            stage.unjudged["skipped, since the subject has no such executor"] += 1
            return
        await service.require("dispatch", *(["requires"] if self.requires else []))
        operation = operations.declare(self.operation, self.backend, self.prefer)
        if self.operation_id is not None:
            operation.id = self.operation_id.replace("{volume}", str(service.volume))
            operation.obstructed = True  # The id may be one under which no result file can be written.
        key = self.executor_key or operation.executor_key
        stage.backend(operation.kind).expect_task(operation.task)
        request = {"operation_id": operation.id, "project_id": PROJECT, "task": operation.task, "initiator_run_id": RUN}
        arguments = {"executor_key": key, "request": {**request, **operation.request_fields}, "requires": self.requires}
        label = f"dispatch({', '.join([self.operation, key, *(f'requires {name}' for name in self.requires)])})"
        call = await service.call("dispatch", arguments, label=label, worker=self.worker, describe=dispatch_state_of)
        was_accepted = operation.accepted
        if call.reply.returned:
            operation.accepted = True
            if isinstance(call.reply.value, dict) and call.reply.value.get("operation_id"):
                operation.id = str(call.reply.value["operation_id"])
        if self.outcome == "ok" and not (self.error_code or call.reply.returned):
            operations.suspected_call = operation, "dispatch"
        self.judge(call)
        only_stored = not (was_accepted or call.requests) and dispatch_state_of(call.reply.value) in ("pending", "")
        if call.reply.returned and only_stored:
            await operations.send_outbox(self.worker)


class Read(_Call):
    """Read an operation's record, as a caller does."""

    step = "host.read"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if not await self.skipped(stage, "read", self.operation):
            self.judge(await operations.call("read", operations.named(self.operation), self.worker))


class Collect(_Call):
    """Collect an operation's result."""

    step = "host.collect"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        if await self.skipped(stage, "collect", self.operation):
            return
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        is_patient = not operation.kind.immediate and self.outcome == "ok"
        collect = operations.collect_with_retries if is_patient else partial(operations.call, "collect")
        with operations.relying_on("collect", operation):
            self.judge(await collect(operation, self.worker))


class Converge(_Call):
    """Run one pass of the service's worker."""

    step = "host.converge"

    async def run(self, stage: Stage) -> None:
        if not await self.skipped(stage, "converge"):
            self.judge(await stage.part(Service).hook("converge", worker=self.worker))


class Sync(_Call):
    """Run one inbound sync."""

    step = "host.sync"

    async def run(self, stage: Stage) -> None:
        if not await self.skipped(stage, "sync"):
            self.judge(await stage.part(Service).hook("sync", PROJECT, worker=self.worker))


class StartWorker(HostStep):
    """Start the service's background worker."""

    step = "host.start-worker"
    worker: WorkerName = MAIN
    optional: bool = Field(default=False, description="A subject without that hook goes on.")

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        if self.optional and not await service.offers("start_worker"):
            return
        await service.require("start_worker")
        call = await service.call("begin_hook", {"name": "start_worker"}, label="start_worker()", worker=self.worker)
        if call.reply.ending == "raised":
            raise Violation(f"{call.label} {call.reply}")


class ReuseId(HostStep):
    """Dispatch another task under a used operation id. The service must refuse, or else start that task too."""

    step = "host.reuse-id"
    operation: OperationName
    project: Literal["same", "other"] = Field(default="same", description="The project that asks.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        first = operations.named(self.operation)
        second = operations.declare(f"{self.operation}-again", first.kind.name)
        # The other project sends the same task, so a service that compares only the tasks is caught.
        project_id, task = (PROJECT, second.task) if self.project == "same" else (OTHER_PROJECT, first.task)
        request = {"operation_id": first.id, "project_id": project_id, "task": task}
        request |= {"initiator_run_id": RUN} if self.project == "same" else {}
        arguments = {"executor_key": first.executor_key, "request": request, "requires": []}
        label = f"dispatch(the id of {self.operation}, another {'task' if self.project == 'same' else 'project'})"
        stage.backend(first.kind).expect_task(task)
        if self.project == "other":
            operations.repeats_expected = "the same task again, which another project asked for"
        call = await operations.service.call(
            "dispatch", arguments, label=label, worker=MAIN, describe=dispatch_state_of
        )
        await operations.records()
        answer = call.reply.value if isinstance(call.reply.value, dict) else {}
        if self.project == "other" and answer.get("project_id") == PROJECT:
            raise Violation(f"{call.label} was answered with the record of the first project.")
        if self.project == "same" and call.reply.returned and not await operations.started_items(second):
            raise Violation(f"{call.label} was accepted, and that task never starts.")


class RepeatDispatch(HostStep):
    """Send an operation's request again, as a caller would after a timeout. Skipped if the service chooses ids."""

    step = "host.repeat-dispatch"
    operation: OperationName
    worker: WorkerName = MAIN

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        is_listed = await operations.service.offers("list") and await operations.record(operation)
        if is_listed and operation.id == f"op-{operation.name}":
            await Dispatch(operation=self.operation, outcome="any", worker=self.worker).run(stage)
        elif is_listed:
            stage.unjudged["no dispatch was repeated, since the service chooses its own ids"] += 1


_MOVES = {"progress": START, "fail": FAIL, "cancel": CANCEL}


class Remote(HostStep):
    """The remote worker makes progress, finishes or fails."""

    step = "host.remote"
    operation: OperationName
    does: Literal["progress", "finish", "finish-long", "finish-with-file", "fail", "cancel"] = Field(
        default="finish", description="A long result has 4,000 characters. A file is delivered as the backend has it."
    )
    optional: bool = Field(default=False, description="Do nothing if there is no work, or it has ended for good.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if self.optional and self.operation not in operations.by_name:
            return
        operation = operations.named(self.operation)
        if self.optional and (operation.ended_badly or (operation.deliveries and self.does != "finish")):
            return
        if not self.optional:
            await operations.require_started(operation)
        elif operation.accepted:
            await operations.started_items(operation)
        if self.does == "cancel" and not operation.kind.can_cancel:
            raise NotRun("not_applicable", f"Work on the {operation.kind.name} backend cannot be cancelled remotely.")
        moves = [_MOVES[self.does]] if self.does in _MOVES else []
        if self.does == "finish-with-file":
            stories = [one for one in stories_of(operation.kind) if one.ending == "artifacts" and not one.before]
            moves = [move for story in stories[:1] for move in story.moves]
        for move in moves:
            operations.play(operation, move, operations.items(operation))
        if not moves:
            operations.deliver(operation, long=self.does == "finish-long")
        if not operation.kind.immediate:
            await asyncio.sleep(1)


class Doom(HostStep):
    """From now on the backend answers every request about this operation with a 500, also after the faults stop."""

    step = "host.doom"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.declare(self.operation)
        operation.obstructed, backend = True, stage.backend(operation.kind)
        handle = backend.handle

        def refuse_or_handle(request: Request) -> Response | Awaitable[Response]:
            names = {name for item in operations.items(operation) for name in item.names if not name.isdigit()}
            if operation.tag.encode() in request.body or names.intersection(request.path.split("/")):
                return replace(error_reply(Fault("reject"), request), summary="as always for this operation")
            return handle(request)

        backend.handle = refuse_or_handle  # type: ignore[method-assign]
        stage.remote(f"the backend begins to fail every request about operation {self.operation}")


class AddIssue(HostStep):
    """A person files an issue on the board that the host syncs from."""

    step = "host.add-issue"

    async def run(self, stage: Stage) -> None:
        assert CHANNEL.file_item
        stage.remote(CHANNEL.file_item(stage.backend(CHANNEL)))


class Crowd(HostStep):
    """Other people fill the backend with work of their own, some of which quotes this operation's."""

    step = "host.crowd"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        [item, *_] = await operations.require_started(operation)
        if not (told := stage.backend(operation.kind).crowd(item.id)):
            raise NotRun("not_applicable", f"Nobody else has work on the {operation.kind.name} backend.")
        stage.remote(told)


class Unconfigure(HostStep):
    """Processes that start from now on get empty settings for the channel, and no variable that carries one."""

    step = "host.unconfigure"

    async def run(self, stage: Stage) -> None:
        stage.world_extras[CHANNEL.name] = dict.fromkeys(["url", *stage.backend(CHANNEL).settings()], "")
        stage.env_extras |= {name: None for name, value in stage.subject.env.items() if f"{{{CHANNEL.name}." in value}
        stage.trace.add("note", f"the {CHANNEL.name} settings are removed")
        try:
            await stage.part(Service).start(MAIN)
        except Unmet as unmet:
            raise Unmet(f"{unmet} It was given empty {CHANNEL.name} settings.", *unmet.causes) from None


class Reconfigure(HostStep):
    """Start a process with the settings restored. If it refuses in the same way, the earlier refusal proves nothing."""

    step = "host.reconfigure"

    async def run(self, stage: Stage) -> None:
        earlier = len(stage.calls)
        refusals = {call.reply.code for call in stage.calls if call.reply.code}
        stage.world_extras.pop(CHANNEL.name, None)
        stage.env_extras.clear()
        await Dispatch(operation="later", backend="channel", optional=True, outcome="any", worker="set-up").run(stage)
        await Sync(optional=True, outcome="any", worker="set-up").run(stage)
        if same := [call for call in stage.calls[earlier:] if call.reply.code in refusals]:
            raise NotRun("not_exercised", f"With its settings too, {same[0].label} gives `{same[0].reply.code}`.")
