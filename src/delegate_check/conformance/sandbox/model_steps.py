"""The steps that begin, move and end a turn of the CLI."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox import replies
from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Unmet

from ..executor.calls import quoted
from ..executor.hooks import Cancel, call_hook
from ..executor.operation import default_result
from ..executor.texts import lost_from_task
from .local import NAME
from .stories import numbered_lines, truth_of_failure
from .turns import Turns

_FOLLOW_UP_WORKS = "sandbox.follow-up-works"
Size = Annotated[int, Field(ge=0, le=2_000_000)]


class SandboxStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("executor", NAME)
    operation: Name = Field(description="The operation's name in this scenario.")


class Answer(SandboxStep):
    """The model ends the turn of an operation or a follow-up. An answer that hits the token limit is no result."""

    step = "sandbox.answer"
    text: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="The answer, if not a text of ours."
    )
    pad_by: Size = Field(default=0, description="Add numbered lines of about this many characters.")
    preface: str | None = Field(default=None, description="A message of its own, just before the answer.")
    token_limit: bool = Field(default=False, description="It is cut off at the token limit.")
    input_tokens: Size = Field(default=100, description="The tokens that the model reports having read.")
    output_tokens: Size = Field(default=10, description="The tokens that the model reports having written.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        text = (self.text or default_result(self.operation)) + numbered_lines(self.pad_by)
        usage = replies.Usage(self.input_tokens, self.output_tokens)
        texts = (self.preface, text) if self.preface else (text,)
        turn, response = turns.of(self.operation), replies.Response(texts, usage=usage, token_limit=self.token_limit)
        turns.backend.tell(turn, response)
        # The sandbox cuts long output, which an adapter may report.
        truth = Truth("delivered", (text,), alternatives=(Truth("failed"),) * bool(self.pad_by))
        how = "is cut off at the token limit" if self.token_limit else f"answers in {len(text):,} characters"
        await turns.end(
            self.operation,
            truth_of_failure(turn, response) if self.token_limit else truth,
            f"the model of {self.operation} {how}",
        )


class AnswerInPieces(SandboxStep):
    """The answer hits the token limit, Claude Code tells its model to go on, and the model gives the rest."""

    step = "sandbox.answer-in-pieces"

    async def run(self, stage: Stage) -> None:
        turns, text = stage.part(Turns), default_result(self.operation)
        turn, middle = turns.of(self.operation), len(text) // 2
        if turn.thread.cli not in ("claude", "claude-agent-acp"):
            raise NotRun("not_applicable", f"{turn.thread.cli} ends its turn at the token limit.")
        turns.backend.tell(
            turn, replies.Response((text[:middle],), token_limit=True), replies.Response((text[middle:],))
        )
        told = f"the model of {self.operation} is cut off at the token limit, and goes on with the rest"
        await turns.end(self.operation, Truth("delivered", (text,), alternatives=(Truth("failed"),)), told)


class UseTool(SandboxStep):
    """The model runs a shell command, and the turn goes on."""

    step = "sandbox.use-tool"
    output_characters: Size = Field(default=0, description="About how much the command prints.")
    cached_tokens: Size = Field(default=0, description="How many of the input tokens came from a cache.")
    input_tokens: Size = Field(default=100, description="The tokens that the model reports having read.")
    output_tokens: Size = Field(default=10, description="The tokens that the model reports having written.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        call = replies.ShellCall("cat report.txt", numbered_lines(self.output_characters))
        usage = replies.Usage(self.input_tokens, self.output_tokens, min(self.cached_tokens, self.input_tokens))
        turns.backend.tell(turns.of(self.operation), replies.Response(tool=call, usage=usage))
        stage.remote(f"the model of {self.operation} runs a command that prints {len(call.output):,} characters")
        await turns.operations.settle()


class Disturb(SandboxStep):
    """One request of the CLI to its model fails in a way from which both CLIs recover."""

    step = "sandbox.disturb"
    how: Literal["dropped", "unfinished", "rate-limited"] = Field(default="dropped", description="How it fails.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        limited = replies.HttpError(429, "Too many requests.", retry_after_seconds=1)
        turns.backend.tell(
            turns.of(self.operation), limited if self.how == "rate-limited" else replies.BrokenStream(self.how)
        )
        stage.remote(f"the model's stream for {self.operation} is {self.how}, and the CLI tries again")
        await turns.operations.settle()


class CutOff(SandboxStep):
    """The turn ends without a closing event.

    `exit`: the CLI exits 0. `timeout`: the sandbox stops it, and a session that waits for it reports `hard_timeout`.
    """

    step = "sandbox.cut-off"
    how: Literal["exit", "timeout"] = Field(default="exit", description="How it ends.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        turn = turns.of(self.operation)
        truth = truth_of_failure(turn, replies.Exit(0)) if self.how == "exit" else Truth("failed")
        if self.how == "exit":
            turns.backend.tell(
                turn, replies.BrokenStream("unfinished", "I will look at the risks next."), replies.Exit(0)
            )
        else:
            turns.backend.tell(turn)
            turns.backend.time_out(turn)
        how = "exits 0 without a closing event" if self.how == "exit" else "is stopped by a timeout"
        await turns.end(self.operation, truth, f"the CLI of {self.operation} {how}")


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
        call = await call_hook(turns.operations, "follow_up", self.of, self.task)
        if call.reply.error_code and any(one.ended_badly for one in turns.operations.by_name.values()):
            stage.left_out.append("a follow-up after a turn that failed (the adapter declines it)")
            raise StopAndPass
        if not call.reply.returned:
            raise Unmet(f"{call.label} {call.reply}.", _FOLLOW_UP_WORKS)
        if not await turns.eventually(lambda: started[before:]):
            raise Unmet(f"{call.label} returned, but the CLI started no turn.", _FOLLOW_UP_WORKS)
        turn = turns.follow_ups[self.operation] = started[before]
        turns.backend.follow_ups.append(turn)
        if turn.thread is not thread:
            is_new = turn is turn.thread.turns[0]
            where = "a new thread, without the history" if is_new else "another operation's thread"
            raise Unmet(f"{call.label} ran in {where}.", _FOLLOW_UP_WORKS)
        if lost_from_task(self.task, turn.given):
            raise Unmet(f"{call.label} told the model {quoted(turn.given)}, not {quoted(self.task)}.", _FOLLOW_UP_WORKS)
        handle = call.reply.value
        turns.operations.declare(self.operation, task=self.task).handle = handle if isinstance(handle, dict) else None


class CancelTurn(Cancel):
    """As `cancel`, and the turn must read otherwise than one that failed."""

    step = "sandbox.cancel"
    needs = (*SandboxStep.needs, "cancel")
    differs_from_failure = True
