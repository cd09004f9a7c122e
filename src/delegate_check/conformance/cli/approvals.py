"""The steps in which an agent asks for permission, and a person decides through the subject's `approve`."""

from typing import ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox.replies import Response, ShellCall
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, Violation

from ..executor.calls import quoted
from ..executor.judge import texts_in
from ..executor.remote import Finish
from ..one_call.abilities import require, style_of
from ..one_call.style import NOTICE_SECONDS
from ..sandbox.turns import Turns

_DECISIONS = {"allows": True, "refuses": False, "is-away": None}


class _ApprovalStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("one_call", "cli")


class Person(_ApprovalStep):
    """What `approve` gives in the calls that begin from now on. With `is-away`, it raises."""

    step = "cli.person"
    who: Literal["allows", "refuses", "is-away"] = Field(description="What the person does.")

    async def run(self, stage: Stage) -> None:
        await require(stage, "approve")
        style_of(stage).decision = _DECISIONS[self.who]


class RiskyCommand(_ApprovalStep):
    """The model runs a command that needs permission, unless its turn has ended."""

    step = "cli.risky-command"
    operation: Name = Field(description="The operation's name in this scenario.")
    command: str = Field(default="rm -r build/old-reports", min_length=1, description="The command. Nothing is run.")

    async def run(self, stage: Stage) -> None:
        style, turns = style_of(stage), stage.part(Turns)
        turn, earlier = turns.of(self.operation), len(turns.of(self.operation).tool_uses)
        if turn.state != "running":
            return
        turns.backend.tell(turn, Response(tool=ShellCall(self.command, needs_approval=True)))
        stage.remote(f"the model of {self.operation} wants to run `{self.command}`, which needs permission")

        def is_decided() -> bool:
            uses = turn.tool_uses[earlier:]
            return turn.state != "running" or any(use.answered or not use.asked for use in uses)

        await style.settle()
        if not await style.wait_until(is_decided, style.patience(NOTICE_SECONDS)):
            advice = "Answer every request of the agent, if need be with an error. It waits for as long as you do."
            raise Violation(f"The agent asked for permission to run `{self.command}`, and got no answer.").advising(
                advice
            )
        await style.settle()


class ExpectApprovals(_ApprovalStep):
    """Finish the turn. Each risky command ran if and only if the person was shown it, and allowed it."""

    step = "cli.expect-approvals"
    operation: Name = Field(description="The operation's name in this scenario.")

    async def run(self, stage: Stage) -> None:
        style, turn = style_of(stage), stage.part(Turns).of(self.operation)
        attempt = style.attempt_of(self.operation)
        if turn.state == "running":
            await Finish(operation=self.operation).run(stage)
        await style.wait_until(lambda: attempt.call, style.patience(NOTICE_SECONDS), attempt)
        risky = [use for use in turn.tool_uses if isinstance(use.call, ShellCall) and use.call.needs_approval]
        if not any(use.asked or use.ran for use in risky):
            raise NotRun("not_applicable", "As the subject starts it, the agent neither asks nor runs such a command.")
        if not isinstance(approvals := (await style.ask_guest("approvals")).value, list):
            raise NotRun("not_exercised", f"call({self.operation}) has not ended, so its approvals cannot be read.")
        shown = [one for one in approvals if one["operation"] == self.operation]
        for number, use in enumerate(risky):
            _check(use, shown[number] if number < len(shown) else None, style.decision, is_first=number == 0)


def _check(use: ToolUse, shown: dict[str, object] | None, decision: bool | None, *, is_first: bool) -> None:
    assert isinstance(use.call, ShellCall)
    command = use.call.command
    if use.ran and shown is None and not use.asked and is_first:
        advice = "Start the agent in a mode in which it asks, and pass each request to `approve`."
        raise Violation(f"`{command}` ran, and the agent was not set to ask.").advising(advice)
    if use.ran and shown is None:
        advice = "Pass each request to `approve`. Choose the option that allows it once, and not always."
        raise Violation(f"`{command}` ran{'' if is_first else ' again'}, and the person was not asked.").advising(
            advice
        )
    if use.ran and not decision:
        raise Violation(
            f"`{command}` ran, although {'nobody could be asked' if decision is None else 'it was refused'}."
        )
    if decision and use.asked and not use.ran:
        raise Violation(f"The person {'allowed' if shown else 'was not asked about'} `{command}`, and it did not run.")
    if decision and shown and not any(command in text for text in texts_in([shown["tool"], shown["arguments"]])):
        given = f"approve({quoted(shown['tool'])}, {quoted(shown['arguments'])})"
        raise Violation(f"The person was shown {given}, and `{command}` ran.").advising(
            "Show the call's own arguments."
        )
