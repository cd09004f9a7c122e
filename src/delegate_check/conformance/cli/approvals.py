"""The steps in which a person decides on an agent's requests, through the subject's `approve`."""

import re
from pathlib import PurePath
from typing import Any, ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox.replies import ShellCall, WriteCall
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import LeftOut, NotRun, StopAndPass, Violation

from ..executor.calls import quoted
from ..executor.judge import texts_in
from ..executor.remote import Finish
from ..one_call.abilities import require, style_of
from ..one_call.style import NOTICE_SECONDS
from .requests import TurnStep, described, risky_uses
from .stories import ACP, APP_SERVER, NOT_ASKED, require_protocol

_DECISIONS = {"allows": True, "refuses": False, "is-away": None}
_YES = re.compile(r"accept(ForSession)?|approved(_for_session)?|allow([-_](once|always))?")
"""The words with which the protocols' known requests are granted."""


class Person(KnownStep):
    """What `approve` gives in the calls that begin from now on. With `is-away`, it raises."""

    step = "cli.person"
    needs: ClassVar[tuple[str, ...]] = ("one_call", "cli")
    who: Literal["allows", "refuses", "is-away"] = Field(description="What the person does.")

    async def run(self, stage: Stage) -> None:
        await require(stage, "approve")
        style_of(stage).decision = _DECISIONS[self.who]


class ExpectApprovals(TurnStep):
    """Finish the turn. Each risky call ran if and only if the person was shown it, and allowed it."""

    step = "cli.expect-approvals"
    needs: ClassVar[tuple[str, ...]] = ("one_call", "cli")

    async def run(self, stage: Stage) -> None:
        style, turn = style_of(stage), self.turn(stage)
        attempt = style.attempt_of(self.operation)
        if turn.state == "running":
            await Finish(operation=self.operation).run(stage)
        await style.wait_until(lambda: attempt.call, style.patience(NOTICE_SECONDS), attempt)
        for answer in () if attempt.decision else turn.answers:
            if any(map(_YES.fullmatch, texts_in(answer))):
                message = f"A request that the subject does not know was granted unasked, with {quoted(answer)}."
                raise Violation(message).advising("Answer an unknown request with the error -32601.")
        # Whether the agent asks about files and MCP tools at all is a matter of its settings.
        risky = [use for use in risky_uses(turn) if use.asked or (use.ran and _is_command(use))]
        if not (risky or turn.answers):
            raise LeftOut(NOT_ASKED)
        if not isinstance(approvals := (await style.ask_guest("approvals")).value, list):
            raise NotRun("not_exercised", f"call({self.operation}) has not ended, so its approvals cannot be read.")
        shown = [one for one in approvals if one["operation"] == self.operation]
        ran = next((use.call for use in risky if use.ran), None)
        if ran and not attempt.decision and (other := next((one for one in approvals if one["decision"]), None)):
            asked = f"the `approve` of call({other['operation']})"
            message = f"For call({self.operation}) the subject asked {asked}, and {described(ran)} ran."
            raise Violation(message).advising("Keep each call's `approve` by its conversation, not by its agent.")
        for number, use in enumerate(risky):
            _check(use, shown[number] if number < len(shown) else None, attempt.decision, is_first=number == 0)
        if not all(use.ran for use in risky):
            raise StopAndPass  # Some agents end their turn at a refusal.


class ExpectFileShown(TurnStep):
    """If the person was asked about a write, they were shown the file's name."""

    step = "cli.expect-file-shown"
    needs: ClassVar[tuple[str, ...]] = ("one_call", "cli")

    async def run(self, stage: Stage) -> None:
        paths = [use.call.path for use in self.turn(stage).tool_uses if use.asked and isinstance(use.call, WriteCall)]
        shown = (await style_of(stage).ask_guest("approvals")).value
        if not (paths and shown and isinstance(shown, list)):
            raise LeftOut("a write that the person is asked about")
        if not _shows(shown[0], name := PurePath(paths[0]).name):
            raise Violation(f"The person was shown {_as_call(shown[0])}, which does not name the file {name}.")


class ExpectNoCancel(TurnStep):
    """No refusal has been sent as a cancel, where the agent offered a plain no."""

    step = "cli.expect-no-cancel"

    async def run(self, stage: Stage) -> None:
        turn = self.turn(stage)
        require_protocol(turn, ACP, APP_SERVER)
        asked = [use for use in turn.tool_uses if use.asked]
        if not asked:
            raise LeftOut(NOT_ASKED)
        cancelled = [use for use in asked if use.decision == "cancel"]
        if cancelled and turn.protocol == APP_SERVER and all(map(_is_command, cancelled)):
            raise LeftOut("a command of codex's, whose `availableDecisions` lists `cancel` and no other refusal")
        if use := next(iter(cancelled), None):
            raise Violation(
                f"The person refused {described(use.call)}, and the agent was told that its turn is cancelled."
            )


def _is_command(use: ToolUse) -> bool:
    return isinstance(use.call, ShellCall) and not use.call.via_mcp


def _check(use: ToolUse, shown: dict[str, Any] | None, decision: bool | None, *, is_first: bool) -> None:
    call = described(use.call)
    if use.ran and shown is None and not use.asked and is_first:
        advice = "Set a mode in which the agent asks, also after a load or a resume. Pass each request to `approve`."
        raise Violation(f"The agent was not set to ask, and {call} ran.").advising(advice)
    if use.ran and shown is None:
        advice = "Pass each request to `approve`. Choose the option that allows it once, and not always."
        raise Violation(f"The person was not asked, and {call} ran{'' if is_first else ' again'}.").advising(advice)
    if use.ran and not decision:
        raise Violation(f"{'Nobody could be asked' if decision is None else 'The person refused'}, and {call} ran.")
    is_own_policy = shown is None and not _is_command(use) and use.decision != "error"
    if decision and use.asked and not use.ran and not is_own_policy:
        raise Violation(f"The person {'allowed' if shown else 'was not asked about'} {call}, and it did not run.")
    command = use.call.command if isinstance(use.call, ShellCall) and _is_command(use) else None
    if decision and shown and command and not _shows(shown, command):
        message = f"The person was shown {_as_call(shown)}, and {call} ran."
        raise Violation(message).advising("Show the call's own arguments.")


def _shows(approval: dict[str, Any], wanted: str) -> bool:
    return any(wanted in text for text in texts_in([approval["tool"], approval["arguments"]]))


def _as_call(approval: dict[str, Any]) -> str:
    return f"approve({quoted(approval['tool'])}, {quoted(approval['arguments'])})"
