"""The steps with which a scenario puts on a play and says what must be true of it."""

from collections.abc import Sequence

from delegate_check.conformance.subagent.facts import Facts
from delegate_check.conformance.subagent.performance import Performance, Performances
from delegate_check.conformance.subagent.play import DONE, ROOT, Play, delegating
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation


class RunPlay(Step, Play):
    """Call the subject once, with the model following `nodes`."""

    step = "subagent.run"

    async def run(self, stage: Stage) -> None:
        await Performance(stage, self).perform()


class Expect(Step, Facts):
    """The claim fails unless these facts hold of the last play."""

    step = "subagent.expect"

    async def run(self, stage: Stage) -> None:
        expect(last_performance(stage), self)


class Witness(Step, Facts):
    """The claim was not exercised unless these facts hold of the last play."""

    step = "subagent.witness"

    async def run(self, stage: Stage) -> None:
        witness(last_performance(stage), self)


async def child_says(stage: Stage, turns: Sequence[object]) -> Performance:
    """A play in which the parent asks one child, `helper`, whose model follows `turns`."""
    play = Play.model_validate({"nodes": {ROOT: [delegating("helper"), DONE], "helper": turns}})
    seen = await Performance(stage, play).perform()
    witness(seen, Facts(started=["helper"]))
    return seen


def last_performance(stage: Stage) -> Performance:
    performances = stage.part(Performances)
    if not performances:
        raise NotRun("not_exercised", "No `subagent.run` step comes before this one.")
    return performances[-1]


def expect(seen: Performance, facts: Facts, advice: str | None = None) -> None:
    if sentence := next(facts.unmet(seen), None):
        if not seen.requests(ROOT):
            advice = "Send `case.prompt`, unchanged, to the model at `case.model_url`, with the key `case.token`."
        elif not any(exchange.node not in (ROOT, None) for exchange in seen.exchanges):
            advice = "Offer the tool that `delegate` spells, and pass its task unchanged to the child's model."
        raise Violation(_with_ending(seen, sentence)).advising(advice)


def witness(seen: Performance, facts: Facts) -> None:
    if sentence := next(facts.unmet(seen), None):
        raise NotRun("not_exercised", _with_ending(seen, sentence))


def _with_ending(seen: Performance, sentence: str) -> str:
    return f"{sentence} The parent's run {seen.ending}." if seen.record.error else sentence
