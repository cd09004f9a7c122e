"""Judges claims for pytest, in a process of its own.

There, no autouse fixture, frozen clock or module that another test imported can change a verdict.
"""

import io
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import version
from pathlib import Path

from delegate_check.engine.catalog.sources import require_sound_shape
from delegate_check.engine.gate.baseline import Baseline, read_baseline
from delegate_check.engine.gate.decision import Policy, decide
from delegate_check.engine.gate.evidence import Evidence, Row
from delegate_check.engine.gate.provenance import describe
from delegate_check.engine.verdicts.checking import Check, Order, observers_of
from delegate_check.reports.folder import write_evidence
from delegate_check.reports.origin import Origin
from delegate_check.reports.terminal import Terminal
from delegate_check.reports.text import one_line, result_word
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

from .messages import Outcome, Wish


@cache
def _checks(job: Wish) -> dict[str, Check]:
    observers = observers_of(Order(job.source, Options(job.seed), job.scenarios))
    return {one.subject.name: Check(one.subject, list(one.claims.values()), one.options) for one in observers}


@cache
def _baseline(job: Wish) -> Baseline | None:
    return read_baseline(job.baseline) if job.baseline else None


def list_claims(job: Wish) -> list[tuple[str, str]]:
    """Each subject's name with each of its claims."""
    rows = [check.deselected(claim_id) for check in _checks(job).values() for claim_id in check.claims]
    if (baseline := _baseline(job)) and (entry := next(baseline.unknown(rows), None)):
        raise BadInput(f"{baseline.path}:{entry.line}: No subject here has the claim `{entry.claim}`.")
    return [(row.subject, row.id) for row in rows]


@cache
def _sound(check: Check) -> Check:
    require_sound_shape(check.observer.subject, check.observer.options)
    return check


def _row(check: Check, claim_id: str) -> Row:
    """An invariant's claim can be broken in any scenario, so its test runs them all, whichever tests are selected."""
    rows = check.run(check.claims if claim_id in check.plan.watched else {claim_id})
    return next(row for row in rows if row.id == claim_id)


def judge_claim(job: Wish, subject_name: str, claim_id: str, out: Path) -> Outcome:
    row = _row(_sound(_checks(job)[subject_name]), claim_id)
    policy = Policy(job.strict, baseline=_baseline(job))
    decision = decide([row], policy)
    objection = next((one for one in decision.objections if one.kind != "unknown"), None)
    if objection and not (objection.kind == "regressed" and row.status == "failed"):
        return Outcome("failed", one_line(f"{job.baseline}: {objection.message}"))
    if row.status == "passed":
        return Outcome("passed")
    if row.status == "not_run":
        return Outcome("skipped", one_line(f"{result_word(row)}: {row.message}"))
    if row.status == "failed" and not objection and (row.key in decision.excuses or not policy.gates(row)):
        return Outcome("xfailed", one_line(decision.excuses.get(row.key) or f"A `should` claim: {row.message}"))
    check = _checks(job)[subject_name]
    subjects, _ = describe(Order(check.plan.source, Options(job.seed), job.scenarios), out)
    evidence = Evidence(version=version("delegate-check"), seed=job.seed, subjects=subjects, claims=[row])
    write_evidence(evidence, out, Origin.here(job.source, None, job.scenarios))
    with redirect_stdout(io.StringIO()) as story:
        Terminal().story(row, out)
    return Outcome("failed", f"{one_line(objection.message if objection else row.message)}\n{story.getvalue()}")
