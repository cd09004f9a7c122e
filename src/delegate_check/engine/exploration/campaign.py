"""A campaign explores one subject.

It submits batches of runs and merges their results in order, so the findings do not depend on the number of workers.
"""

import os
import shlex
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.verdicts import STUCK

from ..catalog.sources import require_sound_shape
from ..gate.evidence import Exploration
from ..jobs import JobDied
from ..verdicts.checking import JobSpec, observers_of
from ..verdicts.observing import Plan
from ..verdicts.rows import Observation, Observed, Row, rows_of
from .batches import CLAIM, Batch, Discovery, explore_batch, replay_finding, require_explorable, shrink_discovery

BATCH_RUNS = 50
MAX_DISCOVERIES = 20
_MAX_REASONS = 5
_POLL_SECONDS = 5
_POLLS_WITHOUT_WORKERS = 3
"""Dask would wait forever for a cluster with no workers. Polling a few times gives a worker time to restart."""
SUMMARY_CLAIM = "explore.invariants-hold"


def explorable_plans(spec: JobSpec) -> list[tuple[Plan, list[str]]]:
    """A job that checks that each subject can be explored, and returns its plan and its command-line arguments."""
    for observer in observers_of(spec):
        require_explorable(observer)
        require_sound_shape(observer.subject, spec.options)
    return [(observer.plan(), observer.subject_arguments()) for observer in observers_of(spec)]


def replay_findings(spec: JobSpec, files: list[Path]) -> list[Row]:
    """A job that replays the files of earlier findings, and returns a row for each failure that they still show."""
    observed = []
    for file in files:
        with suppress(BadInput):  # The file was edited, or the subject no longer has its steps.
            for found in replay_finding(observers_of(spec)[0], read_scenario(file)):
                found.seen.row.evidence = "found by an earlier search, and replayed on this code"
                found.seen.row.command = ""
                observed.append(Observed(own=found.seen))
    return list(rows_of(observed).values())


def _job(function: Callable[..., Any], spec: JobSpec, *arguments: Any) -> Any:
    return function(observers_of(spec)[0], *arguments)


class Campaign:
    def __init__(
        self, spec: JobSpec, name: str, arguments: list[str], *, runs: int | None, seconds: float | None
    ) -> None:
        self.spec, self.name, self._arguments = spec, name, arguments
        self.total = Batch()
        self.lost_runs = 0
        self.interrupted = False
        self._runs, self._seconds = runs, seconds
        self._submitted_runs = self._merged_runs = 0
        self._finished: dict[int, tuple[int, Batch | None]] = {}
        self._pending: dict[Future[Any], Callable[[Any], None]] = {}
        self._subject_is_stuck = self._ran_out_of_workers = False

    def run(
        self,
        submit: Callable[..., Future[Any]],
        capacity: int,
        on_runs: Callable[[int], object],
        has_workers: Callable[[], bool] | None = None,
    ) -> None:
        """Run until the budget is spent. After Ctrl-C, or if a cluster loses all workers, keep the results so far."""
        self._start_job, started, idle_polls = submit, time.monotonic(), 0
        try:
            while idle_polls < _POLLS_WITHOUT_WORKERS:
                in_time = self._seconds is None or time.monotonic() - started < self._seconds
                while in_time and not self._subject_is_stuck and len(self._pending) < capacity and self._submit_batch():
                    pass
                if not self._pending:
                    return
                before, has_answer = self.total.runs + self.lost_runs, False
                for future in wait(self._pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._pending.pop(future)(answer := _result(future))
                    has_answer |= answer is not None
                idle_polls = idle_polls + 1 if has_workers and not has_answer and not has_workers() else 0
                on_runs(self.total.runs + self.lost_runs - before)
        except KeyboardInterrupt:
            self.interrupted = True
        for first_run in sorted(self._finished):
            self._merge(*self._finished.pop(first_run))
        if not self.interrupted:
            self._ran_out_of_workers, self.lost_runs = True, self._submitted_runs - self.total.runs

    def exploration(self) -> Exploration:
        return Exploration(
            subject=self.name,
            seed=self.spec.options.seed,
            runs=self.total.runs,
            lost_runs=self.lost_runs,
            inconclusive_runs=self.total.inconclusive_runs,
            why_inconclusive=dict(self.total.why_inconclusive.most_common(_MAX_REASONS)),
            interrupted=self.interrupted,
            faults=_by_name(self.total.faults),
            situations=_by_name(self.total.situations),
        )

    def rows(self) -> list[Row]:
        """Return a row for each distinct failure, and a summary row if there is none or the search was inconclusive."""
        total, observed = self.total, []
        for found in total.discoveries.values():
            evidence = f"found in run {found.run_number:,}; {len(found.steps)} step{'s' * (len(found.steps) != 1)}"
            observed.append(self._observed(found.seen, evidence, -(-found.run_number // BATCH_RUNS) * BATCH_RUNS))
        is_inconclusive = total.runs <= 2 * total.inconclusive_runs or self.lost_runs > total.runs
        if is_inconclusive or self._ran_out_of_workers or not observed:
            row = Row(id=SUMMARY_CLAIM, subject=self.name, level="must", status="passed", claim=CLAIM, owner="adapter")
            if self._ran_out_of_workers:
                row.status, row.reason, row.message = (
                    "not_run",
                    "not_exercised",
                    "The Dask cluster has no workers left.",
                )
            elif is_inconclusive:
                row.status, row.reason = "not_run", "not_exercised"
                row.message = " ".join(["Most runs gave no verdict.", *dict(total.why_inconclusive.most_common(1))])
            observed.append(self._observed(Observation(row=row), f"{total.runs:,} generated scenarios", total.runs))
        return list(rows_of(observed).values())

    def _submit_batch(self) -> bool:
        first_run = self._submitted_runs
        size = BATCH_RUNS if self._runs is None else min(BATCH_RUNS, self._runs - first_run)
        if size > 0:
            self._submitted_runs += size
            self._submit(explore_batch, (first_run, size), lambda batch: self._on_batch(first_run, size, batch))
        return size > 0

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...], then: Callable[[Any], None]) -> None:
        self._pending[self._start_job(_job, function, self.spec, *arguments)] = then

    def _on_batch(self, first_run: int, size: int, batch: Batch | None) -> None:
        """Merge the finished batches in the order of their runs, and start shrinking each new failure."""
        self._finished[first_run] = size, batch
        while self._merged_runs in self._finished:
            size, batch = self._finished.pop(self._merged_runs)
            self._merged_runs += size
            for discovery in self._merge(size, batch):
                self._submit(shrink_discovery, (discovery,), self._on_shrunk)

    def _merge(self, size: int, batch: Batch | None) -> list[Discovery]:
        total = self.total
        if self._subject_is_stuck or batch is None:
            self.lost_runs += 0 if self._subject_is_stuck else size
            return []
        total.runs += batch.runs
        total.inconclusive_runs += batch.inconclusive_runs
        total.why_inconclusive += batch.why_inconclusive
        total.faults += batch.faults
        total.situations += batch.situations
        total.limits |= batch.limits
        new = [found for kind, found in batch.discoveries.items() if kind not in total.discoveries]
        new = new[: MAX_DISCOVERIES - len(total.discoveries)]
        total.discoveries |= {discovery.seen.kind: discovery for discovery in new}
        self._subject_is_stuck = any(discovery.seen.kind == STUCK for discovery in new)
        return new

    def _on_shrunk(self, discovery: Discovery | None) -> None:
        if discovery is not None:
            self.total.discoveries[discovery.seen.kind] = discovery

    def _observed(self, seen: Observation, evidence: str, runs: int) -> Observed:
        command = ["delegate-check", "explore", *self._arguments, "--runs", str(runs)]
        openings = self.spec.options.openings
        command += [f"--pass-env={name}" for name in openings.pass_env]
        command += [f"--allow-write={os.path.relpath(path)}" for path in openings.allow_write]
        command += [f"--allow-connect={address}" for address in openings.allow_connect]
        seen.row.command = shlex.join([*command, "--seed", str(self.spec.options.seed), "--repeat"])
        seen.row.evidence, seen.row.limits = evidence, sorted(self.total.limits)
        return Observed(own=seen)


def _result(future: Future[Any]) -> Any:
    """Return a job's result, or None if its worker died. Dask also cancels a job when its scheduler is gone."""
    try:
        return future.result()
    except Exception as error:
        if isinstance(error, JobDied | CancelledError) or type(error).__name__ == "KilledWorker":
            return None
        raise


def _by_name(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items()))
