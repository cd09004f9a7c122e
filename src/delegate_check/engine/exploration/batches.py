"""The jobs that `explore` runs in worker processes. Their results depend only on their arguments."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from random import Random

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.shrinking import shrink
from delegate_check.scenarios.steps import Steps
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.timeline import Moment
from delegate_check.scenarios.verdicts import STUCK, Verdict

from ..catalog.suites import invariants_of, load_suite, suite_module, vocabulary
from ..common.generating import Data, ScenarioGenerator
from ..verdicts.claims import Claim
from ..verdicts.observing import Observer
from ..verdicts.rows import Observation

CLAIM = "Under generated faults the invariants hold, and once the faults stop the subject converges."


@dataclass
class Discovery:
    """A failure that a generated scenario showed. Failures with the same `seen.kind` are reported once."""

    run_number: int
    seed: int
    steps: list[Data]
    seen: Observation


@dataclass
class Batch:
    """The totals and the failures of a number of generated runs."""

    runs: int = 0
    inconclusive_runs: int = 0
    why_inconclusive: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    situations: Counter[str] = field(default_factory=Counter)
    limits: set[str] = field(default_factory=set)
    discoveries: dict[str, Discovery] = field(default_factory=dict)


def require_explorable(observer: Observer) -> None:
    subject = observer.subject
    if lack := subject.missing or (None if subject.backends else subject.lacks("backend")):
        raise BadInput(f"{subject.source} cannot be explored. {lack}")


def explore_batch(observer: Observer, first_run: int, size: int) -> Batch:
    batch = Batch()
    choices = Random(f"explore {observer.options.seed} {first_run}")
    for number, data in enumerate(_generate(observer.subject, choices.getrandbits(64), size), first_run + 1):
        seed = choices.getrandbits(31)
        run = _run(observer, _compile(observer.subject, data), seed)
        batch.runs += 1
        batch.faults.update(run.faults.keys())
        batch.situations.update(name for name, count in run.stage.situations.items() if count)
        batch.limits.update(run.stage.limits)
        if run.verdict.status == "not_run":
            batch.inconclusive_runs += 1
            batch.why_inconclusive[f"{run.verdict.reason}: {run.verdict.message}"] += 1
        for kind in _failures(run):
            if kind not in batch.discoveries:
                batch.discoveries[kind] = _discovery(observer, run, kind, number, seed)
        if run.verdict.kind == STUCK:
            break
    return batch


def shrink_discovery(observer: Observer, found: Discovery) -> Discovery:
    """Shrink a failure to the fewest steps that still show it.

    It is run again before and after shrinking, so that the message can warn of a scenario that does not replay.
    """
    kind, repeats = found.seen.kind, observer.options.can.repeats_exactly

    def difference_on_rerun(one: Discovery) -> str | None:
        run = _run(observer, _compile(observer.subject, one.steps), found.seed)
        ending = None if kind in _failures(run) else "only in its verdict"
        return _first_difference(one.seen.row.timeline, run.timeline()) or ending

    if kind == STUCK:
        return found
    if not (difference := repeats and difference_on_rerun(found)):
        steps = _compile(observer.subject, found.steps)
        steps = shrink(steps, lambda steps: kind in _failures(_run(observer, steps, found.seed)))
        difference = repeats and "only in its verdict"
        if kind in _failures(run := _run(observer, steps, found.seed)):
            smallest = _discovery(observer, run, kind, found.run_number, found.seed)
            if not (difference := repeats and difference_on_rerun(smallest)):
                return smallest
    if difference:
        found.seen.row.message += (
            f" The subject is not deterministic, so this may not replay. Run again, it first differed {difference}."
        )
    return found


def replay_finding(observer: Observer, scenario: Scenario) -> list[Discovery]:
    seed = scenario.header.seed or 0
    run = _run(observer, _compile(observer.subject, scenario.header.steps), seed)
    return [_discovery(observer, run, kind, 0, seed) for kind in _failures(run)]


def _first_difference(first: list[Moment], second: list[Moment]) -> str | None:
    """Describe where two timelines first differ, or return None if they are the same."""
    for number, (one, other) in enumerate(zip_longest(first, second), 1):
        if one is None or other is None:
            return f"at event {number}, `{(one or other).text}`, which only one of the runs has"
        for name in ("text", "request_body", "status", "seconds"):
            if (was := getattr(one, name)) != (now := getattr(other, name)):
                start = max(
                    next((at for at, pair in enumerate(zip(str(was), str(now), strict=False)) if len(set(pair)) > 1), 0)
                    - 30,
                    0,
                )
                what = f"`{str(was)[start : start + 100]}` became `{str(now)[start : start + 100]}`"
                return f"at event {number}, `{one.text[:100]}`, in its {name.replace('_', ' ')}: {what}"
    return None


def _failures(run: Run) -> dict[str, Verdict]:
    own = [run.verdict] if run.verdict.status in ("failed", "error") else []
    return {verdict.kind: verdict for verdict in (*own, *run.breaches.values())}


def _discovery(observer: Observer, run: Run, kind: str, number: int, seed: int) -> Discovery:
    """Record a failure of a run. If it broke a known claim, it takes that claim's text and level."""
    header: Data = {"claim": CLAIM}
    if broken := observer.claims.get(kind):
        header = broken.scenario.header.model_dump(include={"claim", "failure", "advice", "level", "levels"})
    steps = [step.to_data() for step in run.steps]
    claim_id = f"explore.{(kind.partition('.')[2] if broken and not broken.borrowed_from else kind) or 'failure'}"
    claim = Claim(Scenario.of({"format": 1, "id": claim_id, "owner": "adapter", **header, "steps": steps}))
    seen = observer.to_observation(claim, _failures(run)[kind], run, "", seed)
    seen.row.breaks = [kind] if broken else list(seen.causes)
    return Discovery(number, seed, steps, seen)


def _run(observer: Observer, steps: Steps, seed: int) -> Run:
    return run_steps(steps, observer.subject, invariants_of(observer.subject), seed, observer.options)


def _compile(subject: Subject, data: list[Data]) -> Steps:
    return vocabulary(subject.suites).compile(Scenario.of({"format": 1, "id": "explore", "steps": data}))[0].steps


def generator_of(subject: Subject) -> ScenarioGenerator:
    suites = subject.suites[:1] if load_suite(subject.suites[0]).generates_all else subject.suites
    generators = [module.scenarios(subject) for suite in suites if (module := suite_module(suite, "generator"))]
    usable: list[ScenarioGenerator] = [generator for generator in generators if generator is not None]
    return lambda pick: usable[pick(range(len(usable)))](pick)


def _generate(subject: Subject, seed: int, size: int) -> Iterator[list[Data]]:
    generator, choices = generator_of(subject), Random(seed)
    return (generator(choices.choice) for _ in range(size))
