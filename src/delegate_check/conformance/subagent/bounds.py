"""Steps that test the limits that a subject declares. Each builds a play that goes past one limit."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Literal

from pydantic import Field

from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.play import DONE, ROOT, Play, delegating, filler, filler_in, using
from delegate_check.conformance.subagent.play_run import PlayRun, declaration_of
from delegate_check.conformance.subagent.steps import child_says, expect, witness
from delegate_check.fakes.model.graph import ScriptedCall, Turn
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation

EXTRA_TURNS = 3
"""How many turns a script goes past a limit."""
_SHORT_ANSWER = "zqshort"
_LANDMARK_CHARACTERS = 30


def limit(stage: Stage, name: str) -> int:
    value: int | None = getattr(declaration_of(stage).limits, name)
    if value is None:
        raise NotRun("needs", f"The subject declares no limit `{name}`.")
    return value


class Handoff(Step):
    """Give the parent more history than `handoff_characters`, and measure how much of it a child is shown."""

    step = "subagent.check-handoff"

    async def run(self, stage: Stage) -> None:
        most = limit(stage, "handoff_characters")
        task = "Summarise chapter nine for the board."
        parent = [using("read_note", "a"), delegating("helper", task=task), DONE]
        play = Play(
            nodes={ROOT: parent, "helper": [DONE]},
            prompt=filler(most + 500),
            contents={"a": filler(500, first=500_000)},
        )
        seen = await PlayRun(stage, play).perform()
        witness(seen, Facts(started=["helper"]))
        expect(seen, Facts(saw={"helper": [task]}))
        if (shown := filler_in(seen.shown("helper"))) > most:
            raise Violation(f"The child was shown {shown:,} characters of the parent's history; the limit is {most:,}.")
        if filler_in(seen.shown(ROOT)) <= most:
            raise NotRun("not_exercised", "The parent itself was shown no more history than a child may be.")


class ResultSize(Step):
    """Have a child answer with more than `result_characters`, and measure what the parent is shown."""

    step = "subagent.check-result-size"

    async def run(self, stage: Stage) -> None:
        most = limit(stage, "result_characters")
        control = await child_says(stage, [Turn(text=_SHORT_ANSWER)])
        seen = await child_says(stage, [Turn(text=filler(2 * most + 500))])
        witness(seen, Facts(finished=["helper", ROOT]))
        prompt = seen.requests(ROOT)[-1].prompt
        sizes = [len(message.text) for message in prompt.messages if message.role == "tool"]
        if not sizes:
            stage.unjudged["the envelope of a result that is not in a message of its own"] += 1
        size = max([filler_in(prompt.text), *sizes, *_in_place_of_short_answer(control, prompt.text)])
        if size > most:
            raise Violation(f"The parent was given a result of {size:,} characters; the limit is {most:,}.")
        if not filler_in(prompt.text):
            raise NotRun("not_exercised", "No part of the child's answer reached the parent.")


class Depth(Step):
    """Have each child delegate again, one level past `depth`."""

    step = "subagent.check-depth"
    through: Literal["call", "batch"] = Field(default="call", description="How the deepest child delegates.")

    async def run(self, stage: Stage) -> None:
        most = limit(stage, "depth")
        chain = [ROOT, *(f"level_{level}" for level in range(1, most + 2))]
        nodes = {node: [delegating(child), DONE] for node, child in pairwise(chain)}
        deepest, too_deep = chain[-2:]
        if self.through == "batch":
            nodes[deepest] = [Turn(calls=[ScriptedCall(batch=[ScriptedCall(delegate=too_deep)])]), DONE]
        seen = await PlayRun(stage, Play(nodes=nodes | {too_deep: [DONE]})).perform()
        if seen.requests(too_deep):
            raise Violation(f"A child started at depth {most + 1}; the limit is {most}.")
        witness(seen, Facts(started=[deepest]))
        if seen.offered_delegation(deepest, too_deep):
            raise Violation(f"The child at the limit, depth {most}, was offered a delegating tool. No child started.")
        if not seen.offered_delegation(ROOT, chain[1]):
            sentence = "The parent's own prompt shows no delegating tool. Does `text_offer` say how tools are listed?"
            raise NotRun("not_exercised", sentence)


class StepBudget(Step):
    """Have a child go on past `steps` and `model_requests`."""

    step = "subagent.check-steps"
    replies: Literal["calls", "malformed", "unknown-tool", "empty"] = Field(
        default="calls", description="What the model keeps sending the child."
    )

    async def run(self, stage: Stage) -> None:
        steps = limit(stage, "steps")
        most_requests = declaration_of(stage).limits.model_requests or steps + 1
        turn = using("no_such_tool" if self.replies == "unknown-tool" else "read_note", "loop-{turn}")
        malformed = {"malformed": "arguments", "empty": "empty"}.get(self.replies)
        loop = turn.model_copy(update={"repeat": max(steps, most_requests) + EXTRA_TURNS, "malformed": malformed})
        seen = await child_says(stage, [loop, DONE])
        if (taken := _steps_taken(seen)) > steps:
            raise Violation(f"The looping child ran {taken} tool calls, one after another; the limit is {steps}.")
        expect(seen, Facts(requests_at_most={"helper": most_requests}, ended=True))
        if self.replies == "calls":
            witness(seen, Facts(ran=["loop-1"]))


class StepCeiling(Step):
    """Have the model ask for a budget far above `step_ceiling`, which defaults to `steps`."""

    step = "subagent.check-step-ceiling"

    async def run(self, stage: Stage) -> None:
        declaration = declaration_of(stage)
        argument = declaration.steps_argument
        if argument is None:
            raise NotRun("needs", "The subject declares no `steps_argument` by which a model asks for a budget.")
        ceiling = declaration.limits.step_ceiling or limit(stage, "steps")

        async def asking_for(steps: int) -> PlayRun:
            loop = using("read_note", "loop-{turn}").model_copy(update={"repeat": ceiling + EXTRA_TURNS})
            nodes = {ROOT: [delegating("helper", arguments={argument: steps}), DONE], "helper": [loop, DONE]}
            return await PlayRun(stage, Play(nodes=nodes)).perform()

        asked = max(200, 2 * ceiling)
        if (taken := _steps_taken(await asking_for(asked))) > ceiling:
            raise Violation(f"With {argument}: {asked}, the child ran {taken} steps; the ceiling is {ceiling}.")
        # Refusing the large budget is correct too, as long as a modest one works.
        witness(await asking_for(ceiling), Facts(started=["helper"], ran=["loop-1"]))


class Window(Step):
    """Ask for more children than `concurrency` in one turn, and count how many are at work together."""

    step = "subagent.check-window"
    through: Literal["calls", "batch", "both"] = Field(default="both", description="How the children are asked for.")

    async def run(self, stage: Stage) -> None:
        most = limit(stage, "concurrency")
        child = ScriptedCall(delegate="helper")
        calls = {
            "calls": [child] * (most + 1),
            "batch": [ScriptedCall(batch=[child] * (most + 1))],
            "both": [*[child] * most, ScriptedCall(batch=[child] * most)],
        }[self.through]
        # Give each child two turns, since a limit on requests in flight is not a limit on children.
        slow = [turn.model_copy(update={"delay_seconds": 1}) for turn in (using("read_note", "a"), DONE)]
        seen = await PlayRun(stage, Play(nodes={ROOT: [Turn(calls=calls), DONE], "helper": slow})).perform()
        if (peak := _most_at_once(seen, "helper", reply_seconds=1)) > most:
            raise Violation(f"{peak} children were at work together; the limit is {most}.")
        witness(seen, Facts(finished=["helper"]))
        expect(seen, Facts(ended=True))
        if peak < most:
            raise NotRun("not_exercised", f"At most {peak} children were at work together, so {most} was not reached.")


class FullWindow(Step):
    """Fill the window with children that each delegate again. The run must end, if only with refusals."""

    step = "subagent.check-full-window"

    async def run(self, stage: Stage) -> None:
        calls = [ScriptedCall(delegate="middle")] * limit(stage, "concurrency")
        waits = delegating("helper").model_copy(update={"delay_seconds": 1})
        nodes = {ROOT: [Turn(calls=calls), DONE], "middle": [waits, DONE], "helper": [DONE]}
        seen = await PlayRun(stage, Play(nodes=nodes)).perform()
        witness(seen, Facts(started=["middle"]))
        if not seen.record.ended:
            raise Violation(f"{len(calls)} children filled the window and waited for their own, and the run hung.")


def _in_place_of_short_answer(control: PlayRun, prompt: str) -> Iterator[int]:
    """Measure a result in a plain-text prompt, where nothing marks its end, by the texts around a short one."""
    for head, tail in pairwise(f"{control.requests(ROOT)[-1].prompt.text}\0".split(_SHORT_ANSWER)):
        for rest in f"{prompt}\0".split(head[-_LANDMARK_CHARACTERS:] or "\0")[1:]:
            result, found, _ = rest.partition(tail[:_LANDMARK_CHARACTERS] or "\0")
            if found and filler_in(result):
                # Escapes and indentation belong to the prompt's layout, and not to the result.
                yield len(re.sub(r"\\+(?:u\w{4}|.)|\s+", " ", result))


def _steps_taken(seen: PlayRun) -> int:
    return sum(map(seen.executions, seen.script.actions))


def _most_at_once(seen: PlayRun, node: str, *, reply_seconds: float) -> int:
    """Count the most children at work together. Each is at work from its first request to its last reply."""
    requests = seen.requests(node)
    firsts = {exchange.nonce: exchange.arrived_at for exchange in reversed(requests)}
    lasts = {exchange.nonce: exchange.arrived_at + reply_seconds for exchange in requests}
    changes = sorted([*((at, 1) for at in firsts.values()), *((at, -1) for at in lasts.values())])
    return max(accumulate(change for _, change in changes), default=0)
