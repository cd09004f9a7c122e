"""Decides the gate for the claims that a pytest run selected, and turns it into an outcome for each claim's test."""

import sys
from collections.abc import Collection, Iterator
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from delegate_check.engine.gate.baseline import read_baseline
from delegate_check.engine.gate.decision import Decision, Exit, Policy, decide
from delegate_check.engine.gate.evidence import Provenance, Row, new_evidence
from delegate_check.engine.gate.provenance import provenance_of
from delegate_check.engine.verdicts.checking import JobSpec, Matrix, matrices_of, observers_of
from delegate_check.engine.verdicts.rows import INCONCLUSIVE, Observed
from delegate_check.reports.folder import write_evidence
from delegate_check.reports.origin import Origin
from delegate_check.reports.text import one_line, result_word
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

from .sharing import each_once, file_name
from .stories import story_of
from .subjects import SubjectJob

ClaimKey = tuple[str, str]
"""The subject's name and the claim's id."""


@dataclass(frozen=True)
class Outcome:
    kind: Literal["passed", "failed", "skipped", "xfailed"]
    message: str
    row: Row


class Judge:
    def __init__(
        self, job: SubjectJob, scenarios: tuple[Path, ...], seed: int, strict: bool, baseline: Path | None
    ) -> None:
        self._job, self._spec = job, JobSpec(job.source, Options(seed, openings=job.openings), scenarios)
        matrices, other_subjects = matrices_of(self._spec, job)
        self._plans = [matrix.plan for matrix in matrices]
        self._policy = Policy(strict, baseline=read_baseline(baseline, other_subjects) if baseline else None)
        self._provenance: list[Provenance] = []
        rows = [row for plan in self._plans for row in plan.passing_rows.values()]
        self.claims: list[ClaimKey] = [(row.subject, row.id) for row in rows]
        if self._policy.baseline and (entry := next(self._policy.baseline.unmatched_entries(rows), None)):
            raise BadInput(f"{baseline}:{entry.line}: No subject here has the claim `{entry.claim}`.")

    def outcomes(self, selected: Collection[ClaimKey], shared_folder: Path) -> dict[ClaimKey, Outcome]:
        """Decide the claims together, since one claim's scenario can break or explain another claim."""
        rows = list(self._rows(selected, shared_folder))
        decision = decide(rows, self._policy)
        outcomes: dict[ClaimKey, Outcome] = {}
        for row in (row for row in rows if row.reason != "deselected"):
            outcome = self._outcome(row, decision)
            if (row.subject, row.id) not in outcomes or outcome.kind == "failed":  # A claim may also have a live row.
                outcomes[row.subject, row.id] = outcome
        if decision.exit != Exit.HOLDS and all(outcome.kind != "failed" for outcome in outcomes.values()):
            first = next(iter(outcomes))  # The gate fails for a reason that belongs to no single claim.
            outcomes[first] = Outcome("failed", decision.explanation, outcomes[first].row)
        return outcomes

    def report_failure(self, row: Row, out: Path) -> str:
        """Write the row's evidence, which the confined job cannot do, and return the text of the failure."""
        with chdir(self._job.folder):
            self._provenance = self._provenance or provenance_of(self._spec, out, self._job)[0]
            evidence = new_evidence([row], self._spec.options.seed, self._provenance)
            write_evidence(evidence, out, Origin.here(self._spec.source, None, self._spec.scenarios))
        return story_of(row, out)

    def _rows(self, selected: Collection[ClaimKey], shared_folder: Path) -> Iterator[Row]:
        for plan in self._plans:
            if claim_ids := {claim_id for subject, claim_id in selected if subject == plan.name}:
                spec = replace(self._spec, source=plan.source)
                # `--dist each` may run the same tests on several interpreters.
                folder = shared_folder / file_name(repr((spec, sys.executable)))
                matrix = Matrix(plan, partial(self._observe, spec, folder))
                # Any scenario can break a watched claim, so its test needs all of them to run.
                yield from matrix.run(claim_ids, share=list(plan.passing_rows) if claim_ids & {*plan.watched} else None)
            else:
                yield from Matrix(plan, lambda claim_ids: ()).run(())

    def _observe(self, spec: JobSpec, folder: Path, claim_ids: list[str]) -> Iterator[Observed]:
        results = each_once(folder, claim_ids, partial(self._job.call, _observe_in_job, spec))
        return map(Observed.model_validate_json, results)

    def _outcome(self, row: Row, decision: Decision) -> Outcome:
        objections = [one.sentence for one in decision.objections if one.key == row.key]
        excuse, result = decision.excuses.get(row.key), f"{result_word(row)}: {row.message}"
        is_unjudged = row.reason in INCONCLUSIVE and self._policy.gates(row) and not excuse
        is_explained = any((row.subject, cause, row.against) in decision.failing for cause in row.blocked_by)
        if objections or row.key in decision.failing or row.status == "error":
            return Outcome("failed", one_line(" ".join(objections) or row.message), row)
        if is_unjudged and not is_explained:
            return Outcome("failed", one_line(f"Inconclusive, {result}"), row)
        if row.status == "failed":
            return Outcome("xfailed", one_line(excuse or f"A `should` claim: {row.message}"), row)
        return Outcome("skipped" if row.status == "not_run" else "passed", one_line(result), row)


def _observe_in_job(spec: JobSpec, claim_id: str) -> str:
    return observers_of(spec)[0].observe(claim_id).model_dump_json()
