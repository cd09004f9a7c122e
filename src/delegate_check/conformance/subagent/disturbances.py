"""Steps that tell a story beside other children, or cancel the parent."""

from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.conformance.subagent.conversations import root_conversation
from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.hooks import hook
from delegate_check.conformance.subagent.performance import Performance, Performances, declaration_of
from delegate_check.conformance.subagent.play import ROOT, Play
from delegate_check.conformance.subagent.steps import expect, witness
from delegate_check.conformance.subagent.stories import STORIES, StoryName, TurnData, answer_room, delegation
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation

_DONE = {"text": "Done."}
Story = Annotated[StoryName, Field(description="How the conversation of the child `helper` goes.")]


def _turns(stage: Stage, story: StoryName, node: str) -> list[TurnData]:
    return STORIES[story].turns(node, answer_room(declaration_of(stage).limits))


async def _perform(stage: Stage, nodes: dict[str, Any]) -> Performance:
    return await Performance(stage, Play.model_validate({"nodes": nodes})).perform()


class Tell(Step):
    """Run a play in which the child `helper` follows a story, and `neighbour`, of the same kind, plainly answers."""

    step = "subagent.tell"
    story: Story
    neighbour: Literal["before", "beside", "batch"] = Field(
        default="before", description="Whether `neighbour` is asked for a turn earlier, in a parallel call or a batch."
    )

    async def run(self, stage: Stage) -> None:
        both = [{"delegate": "neighbour", "agent": "helper"}, delegation("helper", STORIES[self.story])]
        turns = {"before": [[call] for call in both], "beside": [both[::-1]], "batch": [[{"batch": both[::-1]}]]}
        slow = [turn | {"delay_seconds": 0.5} for turn in _turns(stage, self.story, "helper")]
        nodes: dict[str, Any] = {ROOT: [*({"calls": calls} for calls in turns[self.neighbour]), _DONE], "helper": slow}
        await _perform(stage, nodes | {"neighbour": _turns(stage, "text-beside-calls", "neighbour")})


class FailingNeighbours(Step):
    """Have as many children fail as `concurrency` allows at once, and then ask for one that answers."""

    step = "subagent.check-failing-neighbours"
    story: Annotated[StoryName, Field(description="How each of the first children fails.")] = "model-down"

    async def run(self, stage: Stage) -> None:
        broken = [{"delegate": "broken", "agent": "helper"}] * (declaration_of(stage).limits.concurrency or 1)
        nodes: dict[str, Any] = {ROOT: [{"calls": broken}, {"calls": [{"delegate": "helper"}]}, _DONE]}
        nodes |= {"broken": _turns(stage, self.story, "broken"), "helper": _turns(stage, "plain", "helper")}
        seen = await _perform(stage, nodes)
        witness(seen, Facts(started=["broken"]))
        expect(seen, Facts(finished=["helper"], ended=True))


class NoFalseSuccess(Step):
    """Have a child say something and then end without an answer. Its parent must be able to tell."""

    step = "subagent.check-no-false-success"
    story: Story

    async def run(self, stage: Stage) -> None:
        async def result_of(turns: list[TurnData]) -> tuple[Performance, str]:
            seen = await _perform(stage, {ROOT: [{"calls": [{"delegate": "helper"}]}, _DONE], "helper": turns})
            witness(seen, Facts(started=["helper"]))
            return seen, "".join(seen.results())

        _, control = await result_of([{"text": "remark-of-helper"}])
        if "remark-of-helper" not in control:
            raise NotRun("not_exercised", "A plain answer did not reach the parent either.")
        seen, result = await result_of(_turns(stage, self.story, "helper"))
        # Asking the model to go on is sound, and an error that ends the parent is no success.
        if root_conversation(seen.exchanges).children[0].answer or not seen.finished(ROOT):
            return
        if result == control:
            raise Violation("The child gave no whole answer, and its result reads as if its last remark were one.")
        if not result.strip():
            raise Violation("The child gave no answer, and its result is blank.")
        has_codes = declaration_of(stage).failure_code and self.story not in ("truncated", "out-of-steps")
        if has_codes and not await hook(stage, "failure_code", result=result):
            raise Violation("The child gave no answer, and its result has no failure code.")


class Cancel(Step):
    """In the next play, cancel the subject's coroutine while the model works on a request. Each reply takes 2 s."""

    step = "subagent.cancel"
    needs = ("async_subject",)
    at_request: int = Field(ge=1, le=1000, description="The request, counted over all agents from 1.")
    optional: bool = Field(default=False, description="The scenario counts even if the play ends before that request.")

    async def run(self, stage: Stage) -> None:
        performances = stage.part(Performances)
        performances.cancel_next_at, number = self.at_request, len(performances)
        sentence = f"The parent was never cancelled: the model got fewer than {self.at_request} requests."
        if not self.optional:
            stage.witnesses.append(
                lambda: None if any(seen.cancelled_at is not None for seen in performances[number:]) else sentence
            )
