"""The steps with which a scenario runs a play and states what must be true of it."""

from collections.abc import Sequence

from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.play import DONE, ROOT, Play, delegating
from delegate_check.conformance.subagent.play_run import PlayRun, PlayRuns
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation


class RunPlay(Step, Play):
    """Call the subject once, with the model following `nodes`."""

    step = "subagent.run"

    async def run(self, stage: Stage) -> None:
        await PlayRun(stage, self).perform()


class Expect(Step, Facts):
    """The claim fails unless these facts hold of the last play."""

    step = "subagent.expect"

    async def run(self, stage: Stage) -> None:
        expect(last_play_run(stage), self)


class Witness(Step, Facts):
    """The claim was not exercised unless these facts hold of the last play."""

    step = "subagent.witness"

    async def run(self, stage: Stage) -> None:
        witness(last_play_run(stage), self)


async def child_says(stage: Stage, turns: Sequence[object], *, in_prose: bool = False) -> PlayRun:
    """Run a play in which the parent starts one child, `helper`, whose model follows `turns`."""
    play = Play.model_validate({"nodes": {ROOT: [delegating("helper"), DONE], "helper": turns}, "in_prose": in_prose})
    seen = await PlayRun(stage, play).perform()
    witness(seen, Facts(started=["helper"]))
    return seen


def last_play_run(stage: Stage) -> PlayRun:
    play_runs = stage.part(PlayRuns)
    if not play_runs:
        raise NotRun("not_exercised", "No `subagent.run` step comes before this one.")
    return play_runs[-1]


def expect(seen: PlayRun, facts: Facts, advice: str | None = None) -> None:
    if sentence := next(facts.unmet(seen), None):
        if not seen.requests(ROOT):
            advice = "Send `case.prompt`, unchanged, to the model at `case.model_url`, with the key `case.token`."
        elif not any(exchange.node not in (ROOT, None) for exchange in seen.exchanges):
            advice = "Offer the tool that `delegate` spells, and pass its task unchanged to the child's model."
        raise Violation(_with_ending(seen, sentence)).advising(advice)


def witness(seen: PlayRun, facts: Facts) -> None:
    if sentence := next(facts.unmet(seen), None):
        raise NotRun("not_exercised", _with_ending(seen, sentence))


def _with_ending(seen: PlayRun, sentence: str) -> str:
    return f"{sentence} The parent's run {seen.ending}." if seen.record.error else sentence
