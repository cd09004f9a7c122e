"""The steps in which the remote worker acts, through the port that every backend has."""

from typing import Annotated, Literal

from pydantic import Field

from delegate_check.engine.common.backends import WorkHasDied
from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import Truth, WorkItem
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun

from .calls import ExecutorStep, Padding, padded
from .operation import Operation, default_result
from .operations import Operations

Text = Annotated[str, Field(min_length=1)]
REMARKS = ("Thanks for the quick turnaround.", "A sub-issue was closed.")
"""What bystanders say in generated scenarios, and no result may hold."""


class _WorkStep(ExecutorStep):
    operation: Name = Field(description="The operation's name in this scenario.")
    optional: bool = Field(default=False, description="Skip it unless the operation has a handle, and work to do.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if self.optional and not (
            operations.has_one_work_item(self.operation) and operations.named(self.operation).is_open
        ):
            return
        if self.optional and operations.named(self.operation).moves is not None:
            return
        item, operation = operations.item(self.operation), operations.named(self.operation)
        if operation.finished_early and self.step == "finish":
            return
        if operation.finished_early and self.step != "delete":
            raise NotRun("not_exercised", f"Operation {self.operation} had to finish before the next could start.")
        operations.about_to_change(operation, item)
        # Work that is taken up again may be read by either of its endings.
        stage.truth_is_known &= operation.is_open or self.step == "delete"
        stage.situations[f"remote work: {self.step}"] += 1
        try:
            await self._act(stage, operations, operation, item)
        except WorkHasDied:
            if not self.optional:
                raise
        if not operation.is_open or operation.deleted:
            await operations.style.await_dispatch(operation)

    async def _act(self, stage: Stage, operations: Operations, operation: Operation, item: WorkItem) -> None:
        raise NotImplementedError


class Progress(_WorkStep):
    """The worker starts, and says something that is not the result."""

    step = "progress"
    note: Text = Field(
        default="Halfway there: the sources are read, and the summary comes next.", description="What it says."
    )

    async def _act(self, stage: Stage, operations: Operations, operation: Operation, item: WorkItem) -> None:
        operations.backend.progress(item.id, self.note)
        verb = "goes on" if operation.truth.state == "working" else "starts"
        told = f"work on {label_of(item)} {verb}, with a progress note"
        operations.record_state_change(operation, Truth("working"), told)
        await operations.settle()


class Finish(_WorkStep):
    """The worker delivers a result, and the work is complete in every sense that the backend has."""

    step = "finish"
    result: Text | None = Field(default=None, description="What it delivers, if not a text of ours.")
    pad_to: Padding = 0

    async def _act(self, stage: Stage, operations: Operations, operation: Operation, item: WorkItem) -> None:
        result = padded(self.result or default_result(self.operation), self.pad_to)
        delivered = await operations.backend.deliver(item.id, result)
        truth = Truth("delivered", (delivered,), may_refuse=operations.backend.was_denied(item.id))
        operations.record_state_change(operation, truth, f"{label_of(item)} is finished, and its result delivered")
        await operations.settle()


class Fail(_WorkStep):
    """The work ends without a result. On a backend that cannot cancel, `cancelled` is the same as `failed`."""

    step = "fail"
    how: Literal["failed", "cancelled"] = Field(default="failed", description="How it ends.")
    message: Text = Field(default="The worker ran out of memory.", description="The reason that a failure gives.")

    async def _act(self, stage: Stage, operations: Operations, operation: Operation, item: WorkItem) -> None:
        cancel = self.how == "cancelled" and operations.kind.can_cancel
        truth = Truth("cancelled" if cancel else "failed")
        if cancel:
            operations.backend.cancel(item.id)
        else:
            truth = operations.backend.fail(item.id, self.message) or truth
        told = f"work on {label_of(item)} {'is cancelled' if cancel else 'fails'}"
        operations.record_state_change(operation, truth, told)
        await operations.settle()


class Delete(_WorkStep):
    """The work item vanishes. An adapter that keeps its own record of it drops that through its `forget` hook."""

    step = "delete"

    async def _act(self, stage: Stage, operations: Operations, operation: Operation, item: WorkItem) -> None:
        keeps_records = "forget" in operations.declaration.hooks
        if operations.kind.needs_forget and (lack := stage.subject.lacks("forget")):
            raise lack
        operations.backend.delete(item.id)
        operations.deleted.add(item.id)
        operation.deleted = True
        operations.record_state_change(operation, Truth("gone"), f"{label_of(item)} is deleted")
        await operations.settle()
        if keeps_records and operation.handle is not None:
            arguments = {"name": "forget", "handle": operation.handle, "arguments": []}
            # The hook is part of the deletion, and not of what is being tried.
            stage.gateway.faults.spared.add(MAIN)
            call = await stage.call("hook", arguments, label=f"forget({self.operation})")
            stage.gateway.faults.spared.discard(MAIN)
            if not call.reply.returned:
                raise NotRun("not_exercised", f"{call.label} {call.reply}, so the adapter may still have its record.")


class Crowd(ExecutorStep):
    """Others fill the backend with work of their own, and on some backends quote and rename the operation's."""

    step = "crowd"
    operation: Name | None = Field(default=None, description="The operation to bury, if its work item exists.")
    required: bool = Field(default=False, description="The scenario does not apply to a backend without others.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.by_name.get(self.operation or "")
        items = operations.items(operation) if operation else []
        if told := operations.backend.crowd(items[0].id if items else None):
            stage.remote(told)
        elif self.required:
            raise NotRun("not_applicable", "Nobody else has work on this backend.")
