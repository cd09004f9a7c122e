"""Steps that use a subject's optional hooks, or that act on it while it runs."""

import asyncio
from itertools import combinations
from typing import Any

from pydantic import Field

from delegate_check.conformance.subagent.bounds import limit
from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.play import DONE, ROOT, Play, Settings, delegating, filler, filler_in, using
from delegate_check.conformance.subagent.play_run import PlayRun, declaration_of
from delegate_check.conformance.subagent.steps import child_says, expect, last_play_run, witness
from delegate_check.fakes.model.graph import Cut, HttpError, Name, ScriptedCall, Text, Turn
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation

_QUEUEING_SECONDS = 1.0


def _refusal(status: int, message: str) -> Turn:
    return Turn(error=HttpError(status=status, message=message, headers={"retry-after-ms": "1"}))


FAILURES = {
    "a timeout": _refusal(408, "Request timed out."),
    "a network fault": Turn(text="Half of an answer.", cut=Cut()),
    "a rate limit": _refusal(429, "Rate limit reached."),
    "a refused permission": _refusal(403, "Forbidden: this key has no permission for the model."),
    "an interruption": _refusal(499, "The request was cancelled: interrupted."),
    "another error": _refusal(400, "The model does not like this."),
}


async def hook(stage: Stage, name: str, **arguments: Any) -> Any:
    if getattr(declaration_of(stage), name) is None:
        raise NotRun("needs", f"The subject has no `{name}` hook.")
    call = await stage.call(name, arguments, label=f"the {name} hook", describe=lambda value: repr(value)[:60])
    if not call.reply.returned:
        raise NotRun("not_exercised", f"The `{name}` hook {call.reply}.")
    return call.reply.value


async def _result_and_code(stage: Stage, turn: Turn, *, in_prose: bool = False) -> tuple[str, str | None]:
    """Return what the parent is told when its child's model does this, and the code that the subject reads in it."""
    seen = await child_says(stage, [turn], in_prose=in_prose)
    witness(seen, Facts(finished=[ROOT]))
    result = "".join(seen.results())
    return result, await hook(stage, "failure_code", result=result)


async def has_failure_codes(stage: Stage) -> bool:
    seen = await child_says(stage, [FAILURES["another error"]])
    return bool(seen.finished(ROOT) and await hook(stage, "failure_code", result="".join(seen.results())))


async def _code_of_a_blank_task(stage: Stage) -> str | None:
    """Return the code for a blank task, which is the runtime's code for everything it does not classify."""
    if not declaration_of(stage).promised("subagent.empty-task-refused"):
        return None
    nodes = {ROOT: [delegating("helper", task=" "), DONE.model_copy(update={"repeat": 2})], "helper": [DONE]}
    seen = await PlayRun(stage, Play(nodes=nodes, without_nonce="helper")).perform()
    call = await stage.call("failure_code", {"result": "".join(seen.results())}, label="the failure_code hook")
    return call.reply.value if call.reply.returned else None


class FailureCodes(Step):
    """Make a child fail in six ways, and compare the codes that the `failure_code` hook reads."""

    step = "subagent.check-failure-codes"

    async def run(self, stage: Stage) -> None:
        codes = {cause: (await _result_and_code(stage, turn))[1] for cause, turn in FAILURES.items()}
        for cause, code in codes.items():
            if code is None:
                raise Violation(f"After {cause}, the child's result has no failure code.")
        for one, other in combinations(codes, 2):
            if codes[one] == codes[other]:
                raise Violation(f"{one.capitalize()} and {other} both have the code {codes[one]!r}.")
        general = await _code_of_a_blank_task(stage)
        if alike := [cause for cause in ("a timeout", "a network fault", "a rate limit") if codes[cause] == general]:
            raise Violation(f"{alike[0].capitalize()} has the code {general!r}, as a blank task has.")
        # Without these two checks, a hook that returns the message itself would pass.
        _, again = await _result_and_code(stage, _refusal(429, "Rate limit reached for this hour."))
        if again != codes["a rate limit"]:
            raise Violation(f"One rate limit has the code {codes['a rate limit']!r}, and another has {again!r}.")
        if code := (await _result_and_code(stage, DONE))[1]:
            raise NotRun("not_exercised", f"The `failure_code` hook reads the code {code!r} in a success too.")


class InvalidOutput(Step):
    """Have a child answer with `begins` and more text than `summary_characters`, which is no valid result."""

    step = "subagent.check-invalid-output"
    begins: Text = Field(default="", description="The start of the answer.")

    async def run(self, stage: Stage) -> None:
        most = limit(stage, "summary_characters")
        # The turn repeats, for a runtime that asks again before it gives up.
        turn = Turn(text=self.begins + filler(2 * most + 500), repeat=20)
        result, code = await _result_and_code(stage, turn, in_prose=True)
        if code is not None:
            raise Violation(f"Invalid structured output became a failure, with the code {code!r}.")
        if not filler_in(result):
            raise Violation("The result holds no part of what the child said.")
        if (size := filler_in(result)) > most:
            raise Violation(f"The summary holds {size:,} characters of what the child said; the limit is {most:,}.")
        if not await has_failure_codes(stage):
            raise NotRun("not_exercised", "The `failure_code` hook reads no code in a real failure either.")


class Transcripts(Step):
    """After the last play, what the `transcripts` hook returns must hold these texts."""

    step = "subagent.check-transcripts"
    hold: list[Text] = Field(description="Texts from the children's conversations.")

    async def run(self, stage: Stage) -> None:
        expect(last_play_run(stage), Facts(ended=True))
        kept = await hook(stage, "transcripts")
        for text in self.hold:
            if text not in kept:
                raise Violation(f"No transcript holds {text!r}, which was in a child's conversation.")


class Progress(Step):
    """In the last play, the observer must have heard of each of these children while it was still at work."""

    step = "subagent.check-progress"
    children: list[Name] = Field(description="Their nodes.")

    async def run(self, stage: Stage) -> None:
        seen = last_play_run(stage)
        for child in self.children:
            witness(seen, Facts(finished=[child]))
            answered_at = seen.requests(child)[-1].arrived_at + seen.play.nodes[child][-1].delay_seconds
            heard = [use.seconds for use in seen.record.uses if use.kind == "progress" and child in use.text]
            if not heard:
                raise Violation(f"No progress event names the child {child}.")
            if seen.began_at + min(heard) > answered_at:
                raise Violation(f"The observer first heard of the child {child} after it had finished.")


class EditSettings(Step):
    """Ask for one child more than `concurrency`, and edit their settings while the first is at work."""

    step = "subagent.check-frozen-settings"

    async def run(self, stage: Stage) -> None:
        children = (declaration_of(stage).limits.concurrency or 1) + 1
        first_turn = using("read_note", "a").model_copy(update={"hold": "edited"})
        play = Play(
            nodes={
                ROOT: [Turn(calls=[ScriptedCall(delegate="helper")] * children), DONE],
                "helper": [first_turn, using("read_log", "b"), DONE],
            },
            children={"helper": Settings(model="first-model", tools=["read_note"])},
        )
        seen = PlayRun(stage, play)
        running = asyncio.ensure_future(seen.perform())
        while not (running.done() or seen.requests("helper")):
            await asyncio.wait([running], timeout=_QUEUEING_SECONDS)
        await asyncio.wait([running], timeout=_QUEUEING_SECONDS)
        if not running.done():
            seen.edited = True
            changes = {"instructions": "edited-instructions", "model": "edited-model", "tools": None}
            await stage.call("edit", {"child": "helper", "changes": changes}, label="an edit of helper's settings")
        seen.model.release("edited")
        await running
        witness(seen, Facts(started=["helper"]))
        if any(exchange.prompt.model == "edited-model" for exchange in seen.requests("helper")):
            raise Violation("A child that was queued before the edit used the edited model.")
        expect(seen, Facts(never_saw={"helper": ["edited-instructions"]}))
        if seen.executions("b"):
            # Run a control: a child that runs the tool even without an edit breaks `scope-narrows` instead.
            unedited = PlayRun(stage, play)
            unedited.model.release("edited")
            if not (await unedited.perform()).executions("b"):
                raise Violation("A child that was queued before the edit ran a tool that only the edit gave it.")
        witness(seen, Facts(ran=["a"], saw={"helper": ["You are the agent called helper."]}))
