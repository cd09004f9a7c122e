"""Steps that play one child's story beside other children, or that cancel the parent."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.conformance.subagent.conversations import root_conversation
from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.hooks import has_failure_codes, hook
from delegate_check.conformance.subagent.play import ROOT, Play
from delegate_check.conformance.subagent.play_run import Interruption, PlayRun, PlayRuns, declaration_of
from delegate_check.conformance.subagent.steps import child_says, expect, witness
from delegate_check.conformance.subagent.stories import STORIES, StoryName, TurnData, answer_room, delegation
from delegate_check.fakes.model.wires.wire import halves
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Violation

_DONE = {"text": "Done."}
Story = Annotated[StoryName, Field(description="How the conversation of the child `helper` goes.")]


def _turns(stage: Stage, story: StoryName, node: str) -> list[TurnData]:
    return STORIES[story].turns(node, answer_room(declaration_of(stage).limits))


async def _perform(stage: Stage, nodes: dict[str, Any]) -> PlayRun:
    return await PlayRun(stage, Play.model_validate({"nodes": nodes})).perform()


class TellStory(Step):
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
        seen = await _perform(stage, nodes | {"neighbour": _turns(stage, "text-beside-calls", "neighbour")})
        if any(exchange.skipped_calls for exchange in seen.requests("helper")[:1]):
            stage.part(PlayRuns).to_judge.remove(seen)
            stage.left_out.append(f"the story `{self.story}` (it has a tool call, and the child offers no tools)")
            raise StopAndPass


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
        advice = "Turn a child's failure into a result, and give its place in the window back, as in a `finally`."
        expect(seen, Facts(finished=["helper"], ended=True), advice)


class NoFalseSuccess(Step):
    """Have a child say something and then end without an answer. Its parent must be able to tell."""

    step = "subagent.check-no-false-success"
    story: Story

    async def run(self, stage: Stage) -> None:
        # Compare two successes of different lengths, to learn what varies anyway, such as an id or a step count.
        answer = {"text": "remark-of-helper"}
        short = await child_says(stage, [answer])
        if answer["text"] not in "".join(short.results()):
            raise NotRun("not_exercised", "A plain answer did not reach the parent either.")
        long = await child_says(stage, [_turns(stage, "text-beside-calls", "helper")[0], answer])
        if not long.finished("helper"):
            long = short
        seen = await child_says(stage, _turns(stage, self.story, "helper"))
        if root_conversation(seen.exchanges).children[0].answer:
            return  # The runtime asked the model to continue, and got a complete answer.
        if not seen.finished(ROOT):
            stage.unjudged["a parent that ended with its child, and so was shown no result"] += 1
            return
        result, one, other = map(_envelope, (seen, short, long))
        keeps_constants = (a != b or a == c for a, b, c in zip(one, other, result, strict=True))
        if result in (one, other, []) or (len(result) == len(one) == len(other) and all(keeps_constants)):
            raise Violation("The child gave no whole answer, and nothing in its result tells that from a success.")
        # A partial answer may count as a success. A hook that finds no code in any failure proves nothing.
        if declaration_of(stage).failure_code and self.story not in ("truncated", "out-of-steps"):
            code = await hook(stage, "failure_code", result="".join(seen.results()))
            if not code and await has_failure_codes(stage):
                raise Violation("The child gave no answer, and its result has no failure code.")


def _envelope(seen: PlayRun) -> list[str]:
    """Return the tokens of the child's result, minus what the child itself said or the half of it that arrived."""
    result = "".join(seen.results())
    said = [exchange.reply.text for exchange in seen.requests("helper") if exchange.reply]
    for text in (*said, *(half for whole in said for half in halves(whole)[:1])):
        result = result.replace(json.dumps(text)[1:-1], "").replace(text.strip(), "")
    return re.findall(r"[\w.-]+|\S", result)


class Cancel(Step):
    """In the next play, cancel the subject's coroutine while the model works on a request. Each reply takes 2 s."""

    step = "subagent.cancel"
    needs = ("async_subject",)
    at_request: int = Field(ge=1, le=1000, description="The request, counted over all agents from 1.")
    optional: bool = Field(default=False, description="The scenario counts even if the play ends before that request.")

    async def run(self, stage: Stage) -> None:
        play_runs = stage.part(PlayRuns)
        play_runs.next_interruption = Interruption(lambda requests: len(requests) >= self.at_request)
        number = len(play_runs)
        sentence = f"The parent was never cancelled: the model got fewer than {self.at_request} requests."
        if not self.optional:
            stage.witnesses.append(
                lambda: None if any(seen.cancelled_at is not None for seen in play_runs[number:]) else sentence
            )
