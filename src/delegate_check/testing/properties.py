"""Generates scenarios for users' property tests. Hypothesis makes the choices here, and the subject runs in a job."""

import os
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import hypothesis
from hypothesis import strategies

from delegate_check.engine.catalog.sources import find_subject, require_sound_shape
from delegate_check.engine.common.generating import Data, ScenarioGenerator
from delegate_check.engine.exploration.batches import generator_of, replay_finding, require_explorable
from delegate_check.engine.gate.decision import Exit, Policy, decide
from delegate_check.engine.verdicts.checking import JobSpec, observers_of
from delegate_check.engine.verdicts.claims import Claim
from delegate_check.engine.verdicts.observing import Observer
from delegate_check.engine.verdicts.rows import Observed, Row, is_explored, rows_of
from delegate_check.reports.text import one_line, result_word
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject

from .stories import story_of
from .subjects import AnyPath, Caller, Paths, SubjectJob, Texts, is_inside_a_job

_WHOLE, _SHORTENED = "explore.generated", "explore.shortened"
"""The ids of a scenario as the generator wrote it, and of one from which Hypothesis has dropped steps."""
_KEEPS_A_STEP = strategies.sampled_from([False, *[True] * 99])
_SEEDS = strategies.sampled_from(range(1_000))
_KEPT_ANSWERS = 2_000


class Inconclusive(Exception):
    """The scenario gave no verdict on the subject."""


def scenarios(
    subject: Subject | AnyPath, *, pass_env: Texts = (), allow_write: Paths = (), allow_connect: Texts = ()
) -> strategies.SearchStrategy[Data]:
    """A Hypothesis strategy for the scenarios that `explore` would try, each a dict with the keys of a scenario file.

    The arguments are as for `claim_tests`.
    """
    if is_inside_a_job():
        return strategies.nothing()
    job = Caller().job_for(subject, pass_env, allow_write, allow_connect)
    _steps_for(job, ())  # Load the subject now, so that errors show at once and no example's deadline pays for it.
    return _generated(job)


def run_scenario(
    subject: Subject | AnyPath,
    scenario: Mapping[str, Any] | AnyPath,
    *,
    strict: bool = False,
    pass_env: Texts = (),
    allow_write: Paths = (),
    allow_connect: Texts = (),
) -> None:
    """Raises AssertionError with the timeline if the subject fails, and another exception if there is no verdict.

    scenario: an example of `scenarios(subject)`, a dict like it, or the path of a scenario file.
    strict: a failed `should` raises too. Otherwise it is a warning.
    """
    __tracebackhide__ = True
    if is_inside_a_job():
        return
    caller = Caller()
    job = caller.job_for(subject, pass_env, allow_write, allow_connect)
    if not isinstance(scenario, Mapping | str | os.PathLike):
        raise BadInput(f"A scenario is a dict with `format`, `id` and `steps`, or a path, not {scenario!r:.100}.")
    given = dict(scenario) if isinstance(scenario, Mapping) else caller.located(scenario)
    rows = job.call(_run_in_job, _job_spec(job), given)
    decision = decide(rows, Policy(strict, is_repeat=True))
    if decision.exit == Exit.OUR_BUG:
        raise RuntimeError(f"{decision.explanation}\n{_failure_text(rows[0])}")
    if decision.failing:
        raise AssertionError(_failure_text(next(row for row in rows if row.key in decision.failing)))
    if decision.exit != Exit.HOLDS:
        if rows[0].id == _SHORTENED and hypothesis.currently_in_test_context():
            hypothesis.reject()  # Shrinking dropped a step that the others need. That is not the subject's fault.
        raise Inconclusive(_failure_text(rows[0]))
    for row in (row for row in rows if row.status == "failed"):
        warnings.warn(f"The `should` claim {row.id} fails. Pass strict=True to make this an error.", stacklevel=2)


def _failure_text(row: Row) -> str:
    text = f"{one_line(f'{result_word(row)}: {row.message}')}\n{story_of(row)}"
    if not row.replay_text:
        return text
    return f"{text}\nSave this as a file, for `delegate-check replay FILE` or `run_scenario`:\n\n{row.replay_text}"


def _job_spec(job: SubjectJob) -> JobSpec:
    return JobSpec(job.source, Options(openings=job.openings))


@strategies.composite
def _generated(draw: strategies.DrawFn, job: SubjectJob) -> Data:
    choices: tuple[int, ...] = ()
    whole, option_counts = _steps_for(job, choices)
    while len(choices) < len(option_counts):
        choices += (draw(strategies.sampled_from(range(option_counts[len(choices)]))),)
        if choices[-1] != 0:
            whole, option_counts = _steps_for(job, choices)
    # Changing one choice changes all later ones, so also let Hypothesis drop a step and keep the rest.
    steps = [deepcopy(step) for step in whole if draw(_KEEPS_A_STEP)]
    hypothesis.assume(steps)
    return {"format": 1, "id": _WHOLE if steps == whole else _SHORTENED, "seed": draw(_SEEDS), "steps": steps}


@lru_cache(_KEPT_ANSWERS)
def _steps_for(job: SubjectJob, choices: tuple[int, ...]) -> tuple[list[Data], list[int]]:
    return job.call(_generate_in_job, _job_spec(job), choices)


def _generate_in_job(spec: JobSpec, choices: Sequence[int]) -> tuple[list[Data], list[int]]:
    """Return the steps for these choices, taking 0 for any further ones, and how many options each choice had."""
    remaining, option_counts = iter(choices), []

    def pick(options: Sequence[Any]) -> Any:
        option_counts.append(len(options))
        return options[next(remaining, 0)]

    return _generator(spec)(pick), option_counts


@cache
def _generator(spec: JobSpec) -> ScenarioGenerator:
    require_explorable(_observer(spec))
    return generator_of(_observer(spec).subject)


@cache
def _observer(spec: JobSpec) -> Observer:
    require_sound_shape(find_subject(spec.source), spec.options)
    return observers_of(spec)[0]


def _run_in_job(spec: JobSpec, given: Data | Path) -> list[Row]:
    observer = _observer(spec)
    scenario = read_scenario(given) if isinstance(given, Path) else Scenario.of(given, "The scenario")
    claim = Claim(scenario, given if isinstance(given, Path) else Path("scenario.yaml"))
    observed = [Observer(observer.subject, [claim], spec.options).observe(claim.id)]
    if is_explored(claim.id) and observed[0].own.row.status == "failed":
        # As in `explore`, a failure takes the text and the level of the claim that it breaks.
        observed = [Observed(own=found.seen) for found in replay_finding(observer, scenario)] or observed
    return list(rows_of(observed).values())
