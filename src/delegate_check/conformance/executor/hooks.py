"""The steps that reach past the interface, through the `cancel` and `follow_up` hooks."""

from typing import Annotated

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .calls import ExecutorStep, patiently, quoted
from .judge import DISTINGUISHABLE, describe_result
from .operations import PLAIN_COLLECT, PLAIN_DISPATCH, Operations


class _HookStep(ExecutorStep):
    operation: Name = Field(description="Whose handle the hook gets.")

    def leaves_work_alone(self) -> bool:
        return False

    async def _hook(self, operations: Operations, name: str, *arguments: str) -> Call:
        operation = operations.named(self.operation)
        if operations.habits.blocks:
            raise NotRun(
                "not_applicable", "The adapter's dispatch blocks, so nobody has a handle while the work goes on."
            )
        if operation.handle is None:
            raise Unmet(f"Operation {self.operation} has no handle.", PLAIN_DISPATCH)
        given = {"name": name, "handle": operation.handle, "arguments": list(arguments)}
        call = await operations.stage.call("hook", given, label=f"{name}({self.operation})")
        if not call.reply.returned:
            raise Violation(f"{call.label} {call.reply}.")
        await operations.settle()
        return call


class Cancel(_HookStep):
    """Cancel through the `cancel` hook. The backend must hear of it, for this work item and no other."""

    step = "cancel"
    needs = (*ExecutorStep.needs, "cancel")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        ours = operations.item(self.operation).id
        before = {item.id: item for item in operations.backend.work_items()}
        call = await self._hook(operations, "cancel")

        def changed() -> list[WorkItem]:
            return [
                item for item in operations.backend.work_items() if item.statuses != before.get(item.id, item).statuses
            ]

        await operations.wait_until(lambda: changed() or not before[ours].statuses)
        if other := next((item for item in changed() if item.id != ours), None):
            raise Violation(f"{call.label} also changed {label_of(other)}, the work of another operation.")
        if before[ours].statuses and not changed():
            raise Violation(f"{call.label} returned, and the work on {label_of(before[ours])} goes on.")
        operation = operations.named(self.operation)
        operation.ended_badly = True

        async def reads_as_ended() -> None:
            seen = await stage.call("collect", {"handle": operation.handle}, label=f"collect({self.operation})")
            if seen.reply.code in operations.habits.unfinished:
                message = f"{call.label} returned, and {seen.label} gives {seen.reply.code!r}, as for unfinished work."
                raise Unmet(message, DISTINGUISHABLE)

        if not before[ours].statuses:  # The backend shows no state, so only the subject's own word can.
            await patiently(operations, reads_as_ended)


class FollowUp(_HookStep):
    """Continue finished work through the `follow_up` hook. The handle that it gives must collect the new answer."""

    step = "follow-up"
    needs = (*ExecutorStep.needs, "follow_up")
    task: Annotated[str, Field(min_length=1, description="What the worker is told.")] = "Now list the open risks."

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
