"""Steps that call the service, and that move the remote work."""

import asyncio
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..common.ledger import label_of
from ..multica.backend import MULTICA
from .operations import Operations, describe
from .service import PLAIN_ROUND, PROJECT, RUN, HostStep, Service, require_returned

BackendName = Annotated[str, AfterValidator(str.lower)]


class _Call(HostStep):
    outcome: Literal["ok", "any", "refused"] = "ok"
    error_code: str | None = None
    worker: Name = MAIN
    optional: bool = Field(default=False, description="Do nothing if the hook, executor or operation is missing.")

    async def skipped(self, stage: Stage, hook: str, operation: str | None = None) -> bool:
        known = operation is None or operation in stage.part(Operations).by_name
        return self.optional and not (known and await stage.part(Service).has(hook))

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
    operation: Name
    backend: BackendName | None = None
    prefer: BackendName = MULTICA.name
    executor_key: str | None = None
    operation_id: str | None = None
    requires: list[str] = []

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        has_executor = self.backend in operations.kinds if self.backend else bool(operations.kinds)
        if await self.skipped(stage, "dispatch") or (self.optional and not has_executor):
            return
        await service.require("dispatch", *["requires"] * bool(self.requires))
        operation = operations.declare(self.operation, self.backend, self.prefer)
        if self.operation_id is not None:
            operation.id = self.operation_id.replace("{volume}", str(service.volume))
        key = self.executor_key or operation.executor_key
        stage.backend(operation.kind).expect_task(operation.task)
        request = {"operation_id": operation.id, "project_id": PROJECT, "task": operation.task, "initiator_run_id": RUN}
        arguments = {"executor_key": key, "request": request, "requires": self.requires}
        label = f"dispatch({', '.join([self.operation, key, *(f'requires {name}' for name in self.requires)])})"
        call = await service.call("dispatch", arguments, label=label, worker=self.worker, describe=describe)
        was_accepted = operation.accepted
        if call.reply.returned:
            operation.accepted = True
            if isinstance(call.reply.value, dict) and call.reply.value.get("operation_id"):
                operation.id = str(call.reply.value["operation_id"])
        self.judge(call)
        if (
            call.reply.returned
            and not (was_accepted or call.requests)
            and describe(call.reply.value) in ("pending", "")
        ):
            await operations.send_outbox(self.worker)


class Read(_Call):
    """Read an operation's record, as a caller does."""

    step = "host.read"
    operation: Name

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if not await self.skipped(stage, "read", self.operation):
            self.judge(await operations.call("read", operations.named(self.operation), self.worker))


class Collect(_Call):
    """Collect an operation's result."""

    step = "host.collect"
    operation: Name

    async def run(self, stage: Stage) -> None:
        if await self.skipped(stage, "collect", self.operation):
            return
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        # A queue's worker may poll, and so hear of the end of a turn a little later.
        patient = not operation.kind.immediate and self.outcome == "ok"
        for seconds in operations.service.pauses():
            await asyncio.sleep(seconds)
            call = await operations.call("collect", operation, self.worker)
            if call.reply.returned or not patient:
                break
        self.judge(call)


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
    """Start the service's background worker. If it is `optional`, a subject without that hook goes on."""

    step = "host.start-worker"
    worker: Name = MAIN
    optional: bool = False

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        if self.optional and not await service.has("start_worker"):
            return
        await service.require("start_worker")
        call = await service.call("begin_hook", {"name": "start_worker"}, label="start_worker()", worker=self.worker)
        if call.reply.ending == "raised":
            raise Violation(f"{call.label} {call.reply}")


class Remote(HostStep):
    """The remote worker makes progress, finishes or fails. If it is `optional`, there need not be a work item."""

    step = "host.remote"
    operation: Name
    does: Literal["progress", "finish", "fail", "cancel"] = "finish"
    optional: bool = False

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if self.optional and self.operation not in operations.by_name:
            return
        operation = operations.named(self.operation)
        expected = operation.accepted or not self.optional
        items = await operations.started_items(operation) if expected else operations.items(operation)
        if not items and not self.optional:
            raise Unmet(f"Operation {self.operation} has no work item.", PLAIN_ROUND)
        if self.does == "finish":
            operations.deliver(operation)
        for item in items if self.does != "finish" else ():
            backend, note = stage.backend(operation.kind), "Still checking the totals."
            if self.does != "cancel":
                (backend.progress if self.does == "progress" else backend.fail)(item.id, note)
            elif operation.kind.can_cancel:
                backend.cancel(item.id)
            else:
                raise NotRun(
                    "not_applicable", f"Work on the {operation.kind.name} backend cannot be cancelled remotely."
                )
            stage.remote(f"{label_of(item)}: {_STORIES[self.does]}")
        if not operation.kind.immediate:
            await asyncio.sleep(1)


_STORIES = {"progress": "the agent starts work", "fail": "the work fails", "cancel": "the work is cancelled"}


class AddIssue(HostStep):
    """A person files an issue on the Multica board."""

    step = "host.add-issue"

    async def run(self, stage: Stage) -> None:
        board = stage.backend(MULTICA).board
        stage.remote(f"{board.identifier(board.add_issue(f'Idea {len(board.issues()) + 1}'))} is filed")


class Unconfigure(HostStep):
    """Processes that start from now on get empty Multica settings, and none of the variables that carry them."""

    step = "host.unconfigure"

    async def run(self, stage: Stage) -> None:
        stage.world_extras[MULTICA.name] = dict.fromkeys(["url", *stage.backend(MULTICA).settings()], "")
        stage.env_extras |= {name: None for name, value in stage.subject.env.items() if "{multica." in value}
        stage.trace.add("note", "the Multica settings are removed")
        try:
            await stage.part(Service).start(MAIN)
        except Unmet as unmet:
            raise Unmet(f"{unmet} It was given empty Multica settings.", *unmet.causes) from None
