"""The steps in which an agent sends its caller a request, and stands still until it has an answer."""

from collections.abc import Callable
from typing import ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox.replies import AskCaller, Response, ShellCall, SubAgent, WriteCall
from delegate_check.fakes.sandbox.threads import ToolUse, Turn
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import LeftOut, StopAndPass, Violation

from ..executor.operations import Operations
from ..one_call.style import NOTICE_SECONDS
from ..sandbox.turns import Turns
from .stories import ACP, APP_SERVER, NOT_ASKED, require_protocol

ANSWERS_REQUESTS = "cli.requests-are-answered"
_UNKNOWN_REQUESTS = 8
"""The agent numbers its requests from 0. So many reach the id of the caller's own open request."""
_ADVICE = (
    "A message with `method` and `id` is a request, even if the id is 0 or the same as one of yours. "
    "Answer each, if need be with the error -32601."
)


class TurnStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("cli",)
    operation: Name = Field(description="The operation's name in this scenario.")

    def turn(self, stage: Stage) -> Turn:
        return stage.part(Turns).of(self.operation)


def described(call: ShellCall | WriteCall) -> str:
    if isinstance(call, WriteCall):
        return "the write outside the workspace"
    return f"the MCP tool call `{call.command}`" if call.via_mcp else f"`{call.command}`"


def risky_uses(turn: Turn) -> list[ToolUse]:
    return [use for use in turn.tool_uses if isinstance(use.call, WriteCall) or use.call.needs_approval]


async def _await_answer(stage: Stage, is_over: Callable[[], object]) -> None:
    operations = stage.part(Operations)
    await operations.settle()
    await operations.wait_until(is_over, NOTICE_SECONDS)
    await operations.settle()


class RiskyCommand(TurnStep):
    """The model calls a tool that needs permission, unless its turn has ended. A request must get a valid answer."""

    step = "cli.risky-command"
    command: str = Field(default="rm -r build/old-reports", min_length=1, description="The command. Nothing is run.")
    by: Literal["shell", "mcp", "write", "sub-agent"] = Field(
        default="shell", description="`write` is a file outside the workspace. The others run the command."
    )

    async def run(self, stage: Stage) -> None:
        turn = self.turn(stage)
        if turn.state != "running":
            return
        if self.by in ("mcp", "sub-agent"):
            require_protocol(turn, *((ACP, APP_SERVER) if self.by == "mcp" else (APP_SERVER,)))
        command = ShellCall(self.command, needs_approval=True, via_mcp=self.by == "mcp")
        call = WriteCall(str(stage.state_dir / "outside.txt"), "Text\n") if self.by == "write" else command
        earlier, is_own = len(turn.tool_uses), self.by != "sub-agent"
        turn.tell(Response(tool=call) if is_own else SubAgent("My part is done.", tool=command))
        stage.remote(
            f"{'the model' if is_own else 'a sub-agent'} of {self.operation} needs permission for {described(call)}"
        )

        def is_decided() -> bool:
            return turn.state != "running" or any(use.answered or not use.asked for use in turn.tool_uses[earlier:])

        await _await_answer(stage, is_decided)
        asked = f"The agent asked for permission for {described(call)}"
        if not is_decided():
            raise Violation(f"{asked}, and got no answer.", claim=ANSWERS_REQUESTS).advising(_ADVICE)
        if any(use.decision == "invalid" for use in turn.tool_uses[earlier:]):
            advice = (
                "Choose among the request's `options` by their `kind`, since ids differ between agents."
                if turn.protocol == ACP
                else "The words are `accept` and `decline`, as `action` for an elicitation and otherwise as `decision`."
            )
            raise Violation(
                f"{asked}, and took an answer that it had not offered for a no.", claim=ANSWERS_REQUESTS
            ).advising(advice)


class ExpectAsked(TurnStep):
    """The scenario applies only if the agent has asked for permission. It ends here if a refusal ended the turn."""

    step = "cli.expect-asked"

    async def run(self, stage: Stage) -> None:
        turn = self.turn(stage)
        if not any(use.asked for use in turn.tool_uses):
            raise LeftOut(NOT_ASKED)
        if turn.state != "running":
            raise StopAndPass


class UnknownRequests(TurnStep):
    """The agent sends requests of a kind that no caller knows, with the ids 0 to 7. Each must get some answer."""

    step = "cli.unknown-requests"

    async def run(self, stage: Stage) -> None:
        turn, request = self.turn(stage), AskCaller()
        require_protocol(turn, ACP, APP_SERVER)
        earlier = len(turn.answers)
        turn.tell(*[request] * _UNKNOWN_REQUESTS)
        stage.remote(f"the agent of {self.operation} sends {_UNKNOWN_REQUESTS} requests `{request.method}`, one by one")
        await _await_answer(stage, lambda: turn.state != "running" or len(turn.answers) == earlier + _UNKNOWN_REQUESTS)
        if (count := len(turn.answers) - earlier) < _UNKNOWN_REQUESTS:
            message = f"Request {count + 1} of the agent's {_UNKNOWN_REQUESTS}, `{request.method}`, got no answer."
            raise Violation(message, claim=ANSWERS_REQUESTS).advising(_ADVICE)
