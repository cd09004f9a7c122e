"""The steps that play what a backend lists as data: its stories, and its question."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.engine.common.stories import stories_of
from delegate_check.scenarios.backend import Ending, Move, Truth
from delegate_check.scenarios.documents import did_you_mean
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Expansion, Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Unmet

from .calls import ExecutorStep, patiently, quoted
from .dispatching import Dispatch
from .judge import NOT_SUCCESS, UNFINISHED, texts_in
from .operation import Operation
from .operations import Operations
from .reading import Collect, CollectEnding, Status
from .remote import Fail

_STORIES_IN_REAL_TIME = 4


class TellStory(ExecutorStep):
    """Dispatch an operation, and play a story of the backend. The subject is asked and judged after every move."""

    step = "story"
    operation: Name = Field(description="It is dispatched first, unless it has been.")
    name: str | None = Field(default=None, description="The story. Without it, each gets a run.")
    ending: Ending | None = Field(default=None, description="Without `name`: only the stories that end so.")
    moves: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="Play only this many more moves, and ask nothing. `converge` plays the rest."
    )

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.name is not None:
            return None
        kind = subject.backends[0]
        names = [story.name for story in stories_of(kind) if self.ending in (None, story.ending)]
        left_out = [
            told for ending, stories in kind.untold.items() if self.ending in (None, ending) for told in stories
        ]
        if options.skips_long_waits and kind.has_server and len(names) > _STORIES_IN_REAL_TIME:
            chosen = names[:: -(-len(names) // _STORIES_IN_REAL_TIME)]
            names, left_out = chosen, [*left_out, f"{len(names) - len(chosen)} of {len(names)} stories (pass --slow)"]
        return Expansion({name: TellStory(operation=self.operation, name=name) for name in names}, left_out)

    def simpler(self) -> Iterator[Step]:
        if self.moves and self.moves > 1:
            yield self.model_copy(update={"moves": self.moves - 1})

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        stories = {story.name: story for story in stories_of(operations.kind)}
        if (story := stories.get(self.name or "")) is None:
            raise NotRun("not_exercised", f"The backend has no story `{self.name}`.{did_you_mean(self.name, stories)}")
        if self.moves is None and self.operation not in operations.by_name:
            if story.before:
                story.before(operations.backend)
                stage.remote(f"the backend is set up for: {story.name}")
            may_decline = story.before and story.may_be_declined
            await Dispatch(operation=self.operation, outcome="structured" if may_decline else "ok").run(stage)
        if not operations.has_one_work_item(self.operation):
            return
        operation = operations.named(self.operation)
        if operation.moves is None and operation.truth.state == "waiting":
            operation.moves = list(story.moves)
            stage.situations[f"a story that ends {story.ending}"] += 1
        for _ in range(len(operation.moves or ()) if self.moves is None else self.moves):
            await play_move(operations, operation)
            if self.moves is None:
                await Status(operation=self.operation, outcome="any").run(stage)
                await (Collect if operation.moves else CollectEnding)(operation=self.operation, outcome="any").run(
                    stage
                )


class ExpectReason(ExecutorStep):
    """The work fails with a reason, or asks a question. What collect then raises or returns must hold those words."""

    step = "expect-reason"
    operation: Name = Field(description="Its work is under way.")
    of: Literal["failure", "question"] = Field(description="What the worker says.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation, first_call = operations.named(self.operation), len(stage.calls)
        words = operation.words.error if self.of == "failure" else operation.words.question
        if self.of == "failure":
            await Fail(operation=self.operation, message=words).run(stage)
        elif operations.kind.question and not operation.blocked_dispatch:
            await play(operations, operation, operations.kind.question)
        else:
            stage.left_out.append("a question (the backend has none, or the call blocks)")
            raise StopAndPass

        async def attempt() -> None:
            blame = NOT_SUCCESS if self.of == "failure" else UNFINISHED
            await Collect(operation=self.operation, outcome="failed", blame=blame).run(stage)
            replies = [call.reply for call in stage.calls[first_call:]]
            said = [" ".join(texts_in(reply.value)) for reply in replies]
            said += [f"{reply.failure.printed} {reply.failure.details}" for reply in replies if reply.failure]
            if not any(words.rstrip(".?") in text for text in said):
                asked = stage.calls[-1].label
                raise Unmet(f"The worker said {quoted(words)}, and {asked} does not pass that on.", blame)

        await patiently(operations, attempt)


async def play_move(operations: Operations, operation: Operation) -> None:
    if not operation.moves or operation.deleted:
        return
    await play(operations, operation, operation.moves.pop(0))


async def play(operations: Operations, operation: Operation, move: Move) -> None:
    item, words = operations.item(operation.name), operation.words
    operations.about_to_change(operation, item)
    truth = move.play(operations.backend, item.id, words)
    if not isinstance(truth, Truth):
        truth = Truth(move.state, (words.result,) if move.state == "delivered" else ())
    operations.record_state_change(operation, truth, move.told.replace("{item}", label_of(item)))
    await operations.settle()
