"""The steps that reach past the interface, through the host's own tools."""

import re
from typing import Annotated, Any

from pydantic import Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import Enough, Unmet, Violation

from ..executor.calls import quoted
from ..executor.operations import PLAIN_DISPATCH
from .model_steps import SandboxStep
from .turns import Turns

FOLLOW_UP_WORKS = "sandbox.follow-up-works"
_CANCELLED = re.compile(r"cancel|abort|interrupt|stop|kill|terminat", re.IGNORECASE)


def handle_of(turns: Turns, operation: str) -> dict[str, Any]:
    if (handle := turns.operations.named(operation).handle) is None:
        raise Unmet(f"Operation {operation} has no handle.", PLAIN_DISPATCH)
    return handle


async def _call_hook(stage: Stage, name: str, operation: str, *arguments: str) -> Call:
    if lack := stage.subject.lacks(name):
        raise lack
    given = {"name": name, "handle": handle_of(stage.part(Turns), operation), "arguments": list(arguments)}
    return await stage.call("hook", given, label=f"{name}({operation})")


class FollowUp(SandboxStep):
    """Continue the session of `of` through the `follow_up` hook. `operation` names the new turn from then on.

    The CLI must resume the same thread. Once a turn has failed, the hook may decline.
    """

    step = "sandbox.follow-up"
    of: Name = Field(description="The operation to continue.")
    task: Annotated[str, Field(min_length=1)] = Field(
        default="Now list the risks that remain open.", description="The new turn's prompt."
    )

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        thread, started = turns.of(self.of).thread, turns.backend.threads.turns
        before = len(started)
        turns.backend.expect_task(self.task)
        call = await _call_hook(stage, "follow_up", self.of, self.task)
        if call.reply.error_code and any(one.ended_badly for one in turns.operations.by_name.values()):
            stage.left_out.append("a follow-up after a turn that failed (the adapter declines it)")
            raise Enough
        if not call.reply.returned:
            raise Unmet(f"{call.label} {call.reply}.", FOLLOW_UP_WORKS)
        if not await turns.eventually(lambda: started[before:]):
            raise Unmet(f"{call.label} returned, but the CLI started no turn.", FOLLOW_UP_WORKS)
        turn = turns.follow_ups[self.operation] = started[before]
        turns.backend.follow_ups.append(turn)
        if turn.thread is not thread:
            where = (
                "a new thread, without the history" if turn is turn.thread.turns[0] else "another operation's thread"
            )
            raise Unmet(f"{call.label} ran in {where}.", FOLLOW_UP_WORKS)
        if self.task.strip() not in turn.given:
            raise Unmet(f"{call.label} told the model {quoted(turn.given)}, not {quoted(self.task)}.", FOLLOW_UP_WORKS)
        handle = call.reply.value
        turns.operations.declare(self.operation, task=self.task).handle = handle if isinstance(handle, dict) else None


class Cancel(SandboxStep):
    """Cancel through the `cancel` hook. The CLI must stop, no other may, and the turn must read as cancelled."""

    step = "sandbox.cancel"
    needs = (*SandboxStep.needs, "cancel")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        turn = turns.of(self.operation)
        others = [other for other in turns.backend.threads.turns if other is not turn and other.state == "running"]
        call = await _call_hook(stage, "cancel", self.operation)
        if not call.reply.returned:
            raise Violation(f"{call.label} {call.reply}.")
        if not await turns.eventually(lambda: turn.state != "running"):
            raise Violation(f"{call.label} returned, but the CLI is still running.")
        if any(other.state != "running" for other in others):
            raise Violation(f"{call.label} also stopped the CLI of another operation.")
        turns.operations.named(self.operation).ended_badly = True
        await turns.linger()
        await self._reads_as_cancelled(stage, {"handle": handle_of(turns, self.operation)})

    async def _reads_as_cancelled(self, stage: Stage, arguments: dict[str, Any]) -> None:
        status = await stage.call("status", arguments, label=f"status({self.operation})", describe=quoted)
        collect = await stage.call("collect", arguments, label=f"collect({self.operation})")
        result = collect.reply.value if isinstance(collect.reply.value, dict) else {}
        code = collect.reply.code
        if collect.reply.returned and not code:
            collect.ending.mark = "a success"
            raise Violation(f"{collect.label} gave no error_code, although the turn was cancelled.")
        if not _CANCELLED.search(f"{status.reply.value} {code} {result.get('remote_status')}"):
            words = f"its status is {quoted(status.reply.value)} and its error_code {quoted(code)}"
            raise Violation(f"Nothing says that the turn was cancelled: {words}.")
