"""The two jobs of an exploring worker. What they give depends only on their arguments."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from random import Random
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.shrinking import shrink
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Steps
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.subject import Subject

from ..judging import Finding
from ..suites import invariants_of, part_of, vocabulary

_VARYING = re.compile(r"""(?:(?<!\w)'|"|: ).*|\(\w*\)|\[[^\]]*\]|(?<=peration )\w+|\S*\d\S*""", re.DOTALL)


@dataclass
class Discovery:
    signature: str
    """Two failures with one signature are reported once."""
    claim: str | None
    """Of the invariant that broke, if one did."""
    run_number: int
    finding: Finding


@dataclass
class Batch:
    runs: int = 0
    inconclusive_runs: int = 0
    why_inconclusive: str = ""
    faults: Counter[str] = field(default_factory=Counter)
    situations: Counter[str] = field(default_factory=Counter)
    limits: set[str] = field(default_factory=set)
    discoveries: dict[str, Discovery] = field(default_factory=dict)


def generators_of(subject: Subject) -> list[Any]:
    return [module.scenarios for suite in subject.suites if (module := part_of(suite, "generator"))]


def explore_batch(subject: Subject, options: Options, first_run: int, size: int) -> Batch:
    batch = Batch()
    choices = Random(f"explore {options.seed} {first_run}")
    for number, data in enumerate(_generate(subject, choices.getrandbits(64), size), first_run + 1):
        seed = choices.getrandbits(31)
        run = _run(subject, options, _compile(subject, data), seed)
        batch.runs += 1
        batch.faults.update(run.faults.keys())
        batch.situations.update(name for name, count in run.stage.situations.items() if count)
        batch.limits.update(run.stage.limits)
        if run.status == "not_run":
            batch.inconclusive_runs += 1
            batch.why_inconclusive = batch.why_inconclusive or run.message
        for signature, claim in _signatures(run).items():
            if signature not in batch.discoveries:
                batch.discoveries[signature] = Discovery(signature, claim, number, _finding(run, claim, seed))
        if run.stuck:
            break
    return batch


def shrink_discovery(subject: Subject, options: Options, discovery: Discovery) -> Discovery:
    """It is run again first, and again when it is small: a file that does not replay would waste a developer's day."""
    original, seed = discovery.finding, discovery.finding.seed

    def attempt(steps: Steps) -> Finding | None:
        run = _run(subject, options, steps, seed)
        return _finding(run, discovery.claim, seed) if discovery.signature in _signatures(run) else None

    def difference_on_rerun(finding: Finding) -> str | None:
        run = _run(subject, options, _compile(subject, finding.steps), seed)
        same_ending = discovery.signature in _signatures(run)
        return _first_difference(finding.timeline, run.timeline()) or (None if same_ending else "only in its verdict")

    if original.stuck:
        return discovery
    difference = difference_on_rerun(original) if options.runtime == "simulated" else None
    if difference is None:
        smallest = attempt(shrink(_compile(subject, original.steps), lambda steps: attempt(steps) is not None))
        if options.runtime == "simulated":
            difference = difference_on_rerun(smallest) if smallest else "only in its verdict"
        if smallest and difference is None:
            discovery.finding = smallest
    if difference is not None:
        original.message += (
            f" The subject is not deterministic, so this may not replay. Run again, it first differed {difference}."
        )
    return discovery


def _first_difference(first: list[Moment], second: list[Moment]) -> str | None:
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


def _signatures(run: Run) -> dict[str, str | None]:
    """Each failure of the run, with the claim of its invariant."""
    found: dict[str, str | None] = {claim.partition(".")[2]: claim for claim in run.breaches}
    if run.invariant:
        found[run.invariant.partition(".")[2]] = run.invariant
    elif run.status in ("failed", "error"):
        words = re.findall("[a-z]+", _VARYING.sub(" ", run.message.partition(". ")[0]).lower())
        found[run.kind or "-".join(words)[:70].strip("-") or "failure"] = None
    return found


def _finding(run: Run, claim: str | None, seed: int) -> Finding:
    finding = Finding.of(run, "", seed, breach=claim if claim in run.breaches else None)
    finding.suspects = ()
    return finding


def _run(subject: Subject, options: Options, steps: Steps, seed: int) -> Run:
    return run_steps(steps, subject, invariants_of(subject), seed, options)


def _compile(subject: Subject, data: list[Any]) -> Steps:
    return vocabulary(subject.suites).compile(Scenario.of({"format": 1, "id": "explore", "steps": data}))[0].steps


@cache
def _strategy(subject: Subject) -> st.SearchStrategy[Any]:
    # Hypothesis mixes in constants from whichever modules are loaded, which would tie a batch to its worker.
    if hasattr(providers, "_get_local_constants"):
        no_constants = providers.Constants()  # type: ignore[attr-defined]
        providers._get_local_constants = lambda: no_constants
    return st.one_of([generator(subject) for generator in generators_of(subject)])


def _generate(subject: Subject, seed: int, size: int) -> Iterator[list[Any]]:
    """Drawn first and run afterwards, so that Hypothesis and the simulation never share the state of `random`."""
    drawn: list[list[Any]] = []
    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=size,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(_strategy(subject))
    def draw(steps: list[Any]) -> None:
        drawn.append(steps)

    draw()
    return (drawn[index % len(drawn)] for index in range(size))
