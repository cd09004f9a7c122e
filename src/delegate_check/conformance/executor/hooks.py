"""The steps that reach past the interface, through the `cancel` and `follow_up` hooks."""

from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.harness.workers import Reply
from delegate_check.scenarios.backend import Truth, WorkItem
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import Unmet, Violation

from .calls import ExecutorStep, patiently, quoted
from .judge import DISTINGUISHABLE, NOT_SUCCESS, describe_result
from .operations import PLAIN_COLLECT, PLAIN_DISPATCH, Operations
from .reading import Collect, Status


async def call_hook(operations: Operations, name: str, operation_name: str, *arguments: str) -> Call:
    stage, operation = operations.stage, operations.named(operation_name)
    if lack := stage.subject.lacks(name):
        raise lack
    given = {"name": name, "handle": operation.required_handle(PLAIN_DISPATCH), "arguments": list(arguments)}
    return await stage.call("hook", given, label=f"{name}({operation_name})")


class _HookStep(ExecutorStep):
    operation: Name = Field(description="Whose handle the hook gets.")

    async def _hook(self, operations: Operations, name: str, *arguments: str) -> Call:
        operations.style.require_handle_during_work()
        call = await call_hook(operations, name, self.operation, *arguments)
        if not call.reply.returned:
            raise Violation(f"{call.label} {call.reply}.").advising(None if call.reply.error_code else "")
        await operations.settle()
        return call


class Cancel(_HookStep):
    """Cancel through the `cancel` hook. That work must stop, and no other."""

    step = "cancel"
    needs = (*ExecutorStep.needs, "cancel")
    differs_from_failure: ClassVar[bool] = False

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation, item, backend = operations.named(self.operation), operations.item(self.operation), operations.backend
        before = {one.id: backend.activity(one) for one in backend.work_items()}
        operation.truths.append((stage.trace.clock(), replace(operation.truth, alternatives=(Truth("cancelled"),))))
        call = await self._hook(operations, "cancel")

        def changed() -> dict[str, WorkItem]:
            items = [one for one in backend.work_items() if before.get(one.id)]
            return {one.id: one for one in items if backend.activity(one) != before[one.id]}

        await operations.wait_until(lambda: changed() or not before[item.id])
        if other := next((one for one in changed().values() if one.id != item.id), None):
            raise Violation(f"{call.label} also changed {label_of(other)}, the work of another operation.")
        if before[item.id] and not changed() and operation.truth.state == "needs-input":
            return  # Nothing was running.
        if before[item.id] and not changed():
            raise Violation(f"{call.label} returned, and the work on {label_of(item)} goes on.")
        operations.record_state_change(operation, Truth("cancelled"), f"work on {label_of(item)} is cancelled")
        if not item.statuses:  # The backend shows no status, so only the subject's own word can tell a host.
            await patiently(operations, lambda: self._require_it_reads_as_ended(operations, call))
        if not before[item.id] and operations.kind.goes_on_regardless:
            backend.finish(item.id, operation.words.result)
            stage.remote(f"{label_of(item)} answers regardless")
            await operations.settle()
            await self._require_it_reads_as_ended(operations, call)

    async def _require_it_reads_as_ended(self, operations: Operations, cancel: Call) -> None:
        stage = operations.stage
        await Status(operation=self.operation, outcome="any").run(stage)
        await Collect(operation=self.operation, outcome="failed", blame=NOT_SUCCESS).run(stage)
        status, seen = stage.calls[-2:]
        if seen.reply.code in operations.habits.unfinished:
            message = f"{cancel.label} returned, and {seen.label} gives {seen.reply.code!r}, as for unfinished work."
            raise Unmet(message, DISTINGUISHABLE)
        said = _words(status.reply.value, seen.reply)
        if self.differs_from_failure and said in [
            _words(one.status, one.collected) for one in operations.habits.of("failed")
        ]:
            words = f"its status is {quoted(status.reply.value)} and its error_code {quoted(seen.reply.code)}"
            raise Violation(f"Nothing says that the work was cancelled: {words}, as for work that has failed.")


def _words(status: object, collected: Reply) -> tuple[object, ...]:
    return status, collected.code, collected.value.get("remote_status") if isinstance(collected.value, dict) else None


class FollowUp(_HookStep):
    """Continue finished work through the `follow_up` hook. The handle that it gives must collect the new answer."""

    step = "follow-up"
    needs = (*ExecutorStep.needs, "follow_up")
    task: Annotated[str, Field(min_length=1, description="What the worker is told.")] = "Now list the open risks."

    def leaves_work_alone(self) -> bool:
        return False  # The first handle may give either answer from now on.

    async def run(self, stage: Stage) -> None:
        operations, answer = stage.part(Operations), "The open risks are the supplier and the exchange rate."
        operations.backend.expect_task(self.task)
        # A work item of its own, where the backend makes one, is no duplicate.
        operations.declare(f"{self.operation}-follow-up", task=self.task).dispatches = 1
        call = await self._hook(operations, "follow_up", self.task)

        def told() -> list[WorkItem]:
            return [item for item in operations.backend.work_items() if self.task in item.text]

        await operations.wait_until(told)
        if len(told()) != 1:
            raise Violation(f"{call.label} returned, and {len(told())} work items were told {quoted(self.task)}.")
        handle = call.reply.value if isinstance(call.reply.value, dict) else operations.named(self.operation).handle

        async def collect(*, answered: bool) -> None:
            seen = await stage.call(
                "collect", {"handle": handle}, label="collect(the follow-up)", describe=describe_result
            )
            is_success = seen.reply.returned and not seen.reply.code
            if is_success and not answered:
                raise Violation(f"{seen.label} returned {describe_result(seen.reply.value)} before it was answered.")
            if answered and not (is_success and answer in str(seen.reply.value)):
                raise Unmet(f"{seen.label} does not give the new answer, {quoted(answer)}.", PLAIN_COLLECT)

        await collect(answered=False)
        operations.backend.finish(told()[0].id, answer)
        stage.remote(f"{label_of(told()[0])} answers the follow-up")
        await operations.settle()
        await patiently(operations, lambda: collect(answered=True))
