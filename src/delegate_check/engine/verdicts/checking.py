"""Schedules a subject's claims, in this process or as jobs, until all their rows can be decided."""

import gc
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from delegate_check.scenarios.loading import split_source
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import STUCK

from ..catalog.sources import find_subjects, require_sound_shape
from ..catalog.starting import options_for
from .claims import Claim, claims_for, own_invariants, read_own_scenarios
from .observing import Observer, Plan, Playable, every_variant
from .rows import Observation, Observed, Row, rows_of


class Matrix:
    """The claims of one subject. Each runs at most once, even if it is needed only to explain another's failure."""

    def __init__(self, plan: Plan, observe: Callable[[list[str]], Iterable[Observed]]) -> None:
        self.plan, self.claims, self._observe = plan, plan.passing_rows, observe
        self.observed: dict[str, Observed] = {}

    def needed_for(self, selected: Collection[str]) -> list[str]:
        """Return the claims to run. A user's invariant is checked during the other claims, so it needs them all."""
        needs_all = any(claim_id in selected for claim_id in self.plan.own_invariants)
        return [claim_id for claim_id in self.claims if needs_all or claim_id in selected]

    def run(
        self, selected: Collection[str], on_done: Callable[[str], object] = bool, share: Sequence[str] | None = None
    ) -> list[Row]:
        """Return a row for every claim, selected or not. A shard passes `share`, the claims that it is to run."""
        wanted = self.needed_for(selected) if share is None else share
        if len(wanted) > 1:
            self._observe_missing(self.plan.foundations, lambda claim_id: claim_id in wanted and on_done(claim_id))
        self._observe_missing(wanted, on_done)
        while causes := self._unobserved_causes():
            self._observe_missing(causes)
        return self._rows(selected, wanted)

    def finished_rows(self, selected: Collection[str]) -> list[Row]:
        """Return the rows of an interrupted run. A failure is left out if a claim that may explain it has not run."""
        waiting = set(self._unobserved_causes())
        rows = self._rows(selected, [key for key, one in self.observed.items() if waiting.isdisjoint(one.causes)])
        for row in rows:
            if row.reason == "deselected" and row.id in selected:
                row.message = "The run was interrupted before this claim was judged."
        return rows

    def observations(self) -> list[Observed]:
        """Return the observations in the order of the claims, whichever job ended first."""
        return [self.observed[claim_id] for claim_id in self.claims if claim_id in self.observed]

    def _rows(self, selected: Collection[str], wanted: Collection[str]) -> list[Row]:
        shown = {blank.key for claim_id, blank in self.claims.items() if claim_id in selected}
        decided = rows_of(self.observations(), shown)
        return [
            decided[blank.key] if claim_id in selected and claim_id in wanted else self.deselected(claim_id)
            for claim_id, blank in self.claims.items()
        ]

    def row(self, claim_id: str) -> Row:
        return next(row for row in self.run({claim_id}) if row.id == claim_id)

    def deselected(self, claim_id: str) -> Row:
        return self.claims[claim_id].model_copy(update={"status": "not_run", "reason": "deselected"})

    def _unobserved_causes(self) -> list[str]:
        causes = dict.fromkeys(cause for one in self.observed.values() for cause in one.causes)
        return [cause for cause in causes if cause in self.claims and cause not in self.observed]

    def _observe_missing(self, claim_ids: Iterable[str], on_done: Callable[[str], object] = bool) -> None:
        """Run the claims that have not run yet. If the subject hangs in its most basic claim, skip the others."""
        waiting = [claim_id for claim_id in claim_ids if claim_id not in self.observed]
        foundations = [self.observed[one].own for one in self.plan.foundations if one in self.observed]
        if hanging := tuple(seen.row.id for seen in foundations if (seen.row.status, seen.kind) == ("failed", STUCK)):
            for claim_id in filter(lambda claim_id: self.claims[claim_id].behavioural, waiting):
                row = self.claims[claim_id].model_copy(update={"status": "failed", "message": "It was not tried."})
                self.observed[claim_id] = Observed(own=Observation(row=row, causes=hanging))
        for observed in self._observe([claim_id for claim_id in waiting if claim_id not in self.observed]):
            self.observed[observed.own.row.id] = observed
            on_done(observed.own.row.id)


class Check(Matrix):
    """A `Matrix` whose claims run in this process."""

    def __init__(
        self,
        subject: Subject,
        claims: Sequence[Claim],
        options: Options,
        playable: Playable = every_variant,
    ) -> None:
        self.observer = Observer(subject, claims, options, playable)
        super().__init__(self.observer.plan(), partial(map, self.observer.observe))


@dataclass(frozen=True)
class JobSpec:
    """What a job needs in order to load the subjects and their claims in its own process."""

    source: str
    options: Options
    scenarios: tuple[Path, ...] = ()


def matrices_of(spec: JobSpec, jobs: Executor) -> tuple[list[Matrix], set[str]]:
    """Return a matrix for each subject, and the names of the file's other subjects. Subjects load only in jobs."""
    plans, left_out = jobs.submit(_plans, spec).result()
    return [Matrix(plan, partial(_observe_in_jobs, jobs, spec, plan)) for plan in plans], left_out


def _observe_in_jobs(jobs: Executor, spec: JobSpec, plan: Plan, claim_ids: list[str]) -> Iterable[Observed]:
    """Start the longest claims first, so that no core is still busy with one when the others are done."""
    spec = replace(spec, source=plan.source)
    longest_first = sorted(claim_ids, key=lambda claim_id: claim_id not in plan.sweeping)
    futures = [jobs.submit(_observe, spec, claim_id) for claim_id in longest_first]
    return (future.result() for future in as_completed(futures))


_read_once = cache(read_own_scenarios)
"""A job gets one spec for the file, and then one for each subject in it."""


@cache
def observers_of(spec: JobSpec) -> list[Observer]:
    subjects = find_subjects(spec.source)
    own = _read_once(spec.scenarios, tuple(name for subject in subjects for name in own_invariants(subject)))
    observers = [
        Observer(subject, claims_for(subject, own), options_for(subject, spec.options)) for subject in subjects
    ]
    gc.freeze()  # Keep the garbage collector from scanning the imported modules again after every scenario.
    return observers


def _plans(spec: JobSpec) -> tuple[list[Plan], set[str]]:
    subjects = [observer.subject for observer in observers_of(spec)]
    for subject in subjects:
        require_sound_shape(subject, spec.options)
    neighbours = [] if subjects[0].is_users_driver else find_subjects(split_source(subjects[0].source)[0])
    left_out = {subject.name for subject in neighbours} - {subject.name for subject in subjects}
    return [observer.plan() for observer in observers_of(spec)], left_out


def _observe(spec: JobSpec, claim_id: str) -> Observed:
    return observers_of(spec)[0].observe(claim_id)
