"""The steps in which the CLI, its model or the sandbox act."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox import replies
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun

from ..executor.operation import default_result
from .backend import tell
from .local import NAME
from .stories import numbered_lines
from .turns import Turns

Size = Annotated[int, Field(ge=0, le=2_000_000)]


class SandboxStep(Step):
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
        tell(turns.of(self.operation), replies.Response(texts, usage=usage, token_limit=self.token_limit))
        operation = turns.operations.named(self.operation)
        operation.result, operation.ended_badly = None if self.token_limit else text, self.token_limit
        how = "is cut off at the token limit" if self.token_limit else f"answers in {len(text):,} characters"
        stage.remote(f"the model of {self.operation} {how}")
        await turns.linger()


class AnswerInPieces(SandboxStep):
    """The answer hits the token limit, Claude Code tells its model to go on, and the model gives the rest."""

    step = "sandbox.answer-in-pieces"

    async def run(self, stage: Stage) -> None:
        turns, text = stage.part(Turns), default_result(self.operation)
        turn, middle = turns.of(self.operation), len(text) // 2
        if turn.thread.cli != "claude":
            raise NotRun("not_applicable", f"{turn.thread.cli} ends its turn at the token limit.")
        tell(turn, replies.Response((text[:middle],), token_limit=True), replies.Response((text[middle:],)))
        turns.operations.named(self.operation).result = text
        stage.remote(f"the model of {self.operation} is cut off at the token limit, and goes on with the rest")
        await turns.linger()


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
        tell(turns.of(self.operation), replies.Response(tool=call, usage=usage))
        stage.remote(f"the model of {self.operation} runs a command that prints {len(call.output):,} characters")
        await turns.operations.settle()


class Disturb(SandboxStep):
    """One request of the CLI to its model fails in a way from which both CLIs recover."""

    step = "sandbox.disturb"
    how: Literal["dropped", "unfinished", "rate-limited"] = Field(default="dropped", description="How it fails.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        limited = replies.HttpError(429, "Too many requests.", retry_after_seconds=1)
        tell(turns.of(self.operation), limited if self.how == "rate-limited" else replies.BrokenStream(self.how))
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
        if self.how == "exit":
            tell(turn, replies.BrokenStream("unfinished", "I will look at the risks next."), replies.Exit(0))
        else:
            tell(turn)
            turns.backend.time_out(turn)
        turns.operations.named(self.operation).ended_badly = True
        how = "exits 0 without a closing event" if self.how == "exit" else "is stopped by a timeout"
        stage.remote(f"the CLI of {self.operation} {how}")
        await turns.linger()
