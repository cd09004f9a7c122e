"""Hands out batches and merges them in order, so that the findings do not depend on the number of workers."""

import os
import shlex
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject

from ..checking import replay_text, subject_arguments
from ..evidence import Exploration, Row
from ..suites import find_claim
from .batches import Batch, Discovery
from .workers import Job, WorkerDied, run_in_child

BATCH_RUNS = 50
MAX_DISCOVERIES = 20
SUMMARY_CLAIM = "explore.invariants-hold"
_CLAIM = "Under generated faults the invariants hold, and once the faults stop the subject converges."


class Campaign:
    def __init__(self, subject: Subject, options: Options, *, runs: int | None, seconds: float | None) -> None:
        self.subject, self.options = subject, options
        self.total = Batch()
        self.lost_runs = 0
        self.interrupted = False
        self._runs, self._seconds = runs, seconds
        self._id = uuid.uuid4().hex
        self._handed_out = self._merged = 0
        self._finished: dict[int, tuple[int, Batch | None]] = {}
        self._open: dict[Future[Any], Callable[[Any], None]] = {}
        self._spins = False

    def run(self, workers: Executor, capacity: int, on_runs: Callable[[int], object]) -> None:
        """On Ctrl-C it returns with what it has."""
        self._workers, started = workers, time.monotonic()
        try:
            while True:
                in_time = self._seconds is None or time.monotonic() - started < self._seconds
                while in_time and not self._spins and len(self._open) < capacity and self._hand_out():
                    pass
                if not self._open:
                    return
                before = self.total.runs + self.lost_runs
                for future in wait(self._open, return_when=FIRST_COMPLETED).done:
                    self._open.pop(future)(_result(future))
                on_runs(self.total.runs + self.lost_runs - before)
        except KeyboardInterrupt:
            self.interrupted = True
            for first_run in sorted(self._finished):
                self._merge(*self._finished.pop(first_run))

    def exploration(self) -> Exploration:
        return Exploration(
            subject=self.subject.name,
            seed=self.options.seed,
            runs=self.total.runs,
            lost_runs=self.lost_runs,
            inconclusive_runs=self.total.inconclusive_runs,
            interrupted=self.interrupted,
            faults=_by_name(self.total.faults),
            situations=_by_name(self.total.situations),
        )

    def rows(self) -> list[Row]:
        """One for each distinct failure, or else one that says that none was found."""
        if self.total.discoveries:
            return [self._failure_row(discovery) for discovery in self.total.discoveries.values()]
        row = self._row(SUMMARY_CLAIM, f"{self.total.runs:,} generated scenarios", self.total.runs)
        if self.total.runs <= 2 * self.total.inconclusive_runs or self.lost_runs > self.total.runs:
            row.status, row.reason = "not_run", "not_exercised"
            row.message = f"Most runs gave no verdict. {self.total.why_inconclusive}".strip()
        return [row]

    def _hand_out(self) -> bool:
        first_run = self._handed_out
        size = BATCH_RUNS if self._runs is None else min(BATCH_RUNS, self._runs - first_run)
        if size > 0:
            self._handed_out += size
            self._submit("explore_batch", (first_run, size), lambda batch: self._take(first_run, size, batch))
        return size > 0

    def _submit(self, function: str, arguments: tuple[Any, ...], then: Callable[[Any], None]) -> None:
        job = Job(function, self.subject.source, self.options, arguments, os.getcwd(), self._id)
        self._open[self._workers.submit(run_in_child, job)] = then

    def _take(self, first_run: int, size: int, batch: Batch | None) -> None:
        self._finished[first_run] = size, batch
        while self._merged in self._finished:
            size, batch = self._finished.pop(self._merged)
            self._merged += size
            for discovery in self._merge(size, batch):
                self._submit("shrink_discovery", (discovery,), self._take_shrunk)

    def _merge(self, size: int, batch: Batch | None) -> list[Discovery]:
        total = self.total
        if self._spins or batch is None:
            self.lost_runs += 0 if self._spins else size
            return []
        total.runs += batch.runs
        total.inconclusive_runs += batch.inconclusive_runs
        total.why_inconclusive = total.why_inconclusive or batch.why_inconclusive
        total.faults += batch.faults
        total.situations += batch.situations
        total.limits |= batch.limits
        new = [found for signature, found in batch.discoveries.items() if signature not in total.discoveries]
        new = new[: MAX_DISCOVERIES - len(total.discoveries)]
        total.discoveries |= {discovery.signature: discovery for discovery in new}
        self._spins = any(discovery.finding.stuck for discovery in new)
        return new

    def _take_shrunk(self, discovery: Discovery | None) -> None:
        if discovery is not None:
            self.total.discoveries[discovery.signature] = discovery

    def _row(self, claim_id: str, evidence: str, runs: int) -> Row:
        command = ["delegate-check", "explore", *subject_arguments(self.subject)]
        command += ["--runs", str(runs), "--seed", str(self.options.seed)]
        return Row.model_validate(
            {"id": claim_id, "subject": self.subject.name, "level": "must", "status": "passed", "claim": _CLAIM}
            | {"against": self.options.runtime, "owner": "adapter", "evidence": evidence}
            | {"command": shlex.join(command), "limits": sorted(self.total.limits)}
        )

    def _failure_row(self, discovery: Discovery) -> Row:
        finding = discovery.finding
        evidence = f"found in run {discovery.run_number:,}; {len(finding.steps)} step{'s' * (len(finding.steps) != 1)}"
        row = self._row(f"explore.{discovery.signature}", evidence, -(-discovery.run_number // BATCH_RUNS) * BATCH_RUNS)
        row.status, row.message, row.timeline = finding.status, finding.message, finding.timeline
        if broken := find_claim(discovery.claim or ""):
            row.level = broken.level_on(self.subject.backend)
            row.claim, row.failure, row.advice = broken.header.claim, broken.header.failure, broken.header.advice
        header = row.model_dump(include={"id", "level", "claim", "failure"})
        scenario = Scenario.of({"format": 1, **header, "steps": finding.steps})
        row.replay_text = replay_text(scenario, finding, self.subject, self.options)
        return row


def _result(future: Future[Any]) -> Any:
    """None if the worker died: our child, or Dask's own process."""
    try:
        return future.result()
    except BadInput:
        raise
    except Exception as error:
        if isinstance(error, WorkerDied) or type(error).__name__ == "KilledWorker":
            return None
        raise


def _by_name(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items()))
