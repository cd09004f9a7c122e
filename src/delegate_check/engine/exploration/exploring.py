"""Runs a campaign for each subject, and merges the results into the evidence from earlier runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from delegate_check.scenarios.documents import BadInput

from ..gate.decision import Exit, Policy, decide
from ..gate.evidence import Evidence, Gate, Provenance, Row, earlier_evidence, new_evidence
from ..gate.outcome import Outcome
from ..gate.provenance import provenance_of
from ..gate.request import Callbacks, Request
from ..jobs import Jobs, dask_jobs
from ..verdicts.checking import JobSpec, Matrix
from .campaign import SUMMARY_CLAIM, Campaign, explorable_plans, replay_findings

DEFAULT_RUNS = 500
_CONNECT_SECONDS = 10
_WORST_LAST = (Exit.HOLDS, Exit.INCONCLUSIVE, Exit.FAILED, Exit.OUR_BUG)


@dataclass(frozen=True)
class ExploreRequest(Request):
    runs: int | None = None
    seconds: float | None = None
    scheduler: str | None = None


def explore(request: ExploreRequest, callbacks: Callbacks) -> tuple[Outcome, Evidence]:
    """Return the outcome of the search alone, and the evidence to write, which also keeps the earlier results."""
    only_for_run = {"require": [], "strict": request.strict or request.repeat, "runtime": None, "slow": False}
    settings = request.settings(callbacks.warn).model_copy(update={**only_for_run, "seed": request.seed or 0})
    if not settings.subject:
        raise BadInput("Give SUBJECT, or set one in [tool.delegate-check], as `init` does.")
    spec, policy = JobSpec(settings.subject, request.options(settings)), request.policy(settings, (), ())
    out, earlier = Path(settings.out), None
    if request.writes_evidence:
        callbacks.require_writable(out, False)
        earlier = earlier_evidence(out)
    new = _search(request, spec, out, settings.jobs, earlier or Evidence(), callbacks)
    found = new.model_copy(update={"claims": [row for row in new.claims if row.is_explored]})
    outcome = Outcome(found, policy, out if request.writes_evidence else None, settings.subject)
    outcome.conclude(update_baseline=request.write_baseline)
    return outcome, _merge_evidence(earlier or Evidence(seed=new.seed), new, outcome.policy, callbacks.warn)


def _search(
    request: ExploreRequest, spec: JobSpec, out: Path, jobs: int | None, earlier: Evidence, callbacks: Callbacks
) -> Evidence:
    """Explore each subject. The evidence has a deselected row for each scripted claim, and then the findings."""
    runs = DEFAULT_RUNS if request.runs is None and request.seconds is None else request.runs
    campaigns, rows = [], []
    with ExitStack() as stack:
        pool = stack.enter_context(Jobs(1 if request.scheduler else jobs, spec.options.openings, fresh=True))
        submit, capacity = pool.submit, pool.count
        has_workers: Callable[[], bool] | None = None
        subjects, (provenances, _) = submit(explorable_plans, spec).result(), provenance_of(spec, out, pool)
        specs = [replace(spec, source=plan.source) for plan, _ in subjects]
        standing = [_findings_to_keep(earlier, out, *pair, pool) for pair in zip(specs, provenances, strict=True)]
        if request.scheduler:
            submit, capacity = stack.enter_context(dask_jobs(request.scheduler, spec.options.openings))
            has_workers = partial(_has_workers, request.scheduler)
        for (plan, arguments), own, kept in zip(subjects, specs, standing, strict=True):
            share = request.seconds and request.seconds / len(subjects)
            campaigns.append(campaign := Campaign(own, plan.name, arguments, runs=runs, seconds=share))
            with callbacks.progress(f"Exploring {plan.name}", runs) as advance:
                campaign.run(submit, capacity, lambda count: advance(steps=count), has_workers)
            found = {row.id: row for row in (*kept, *campaign.rows())}
            if kept and SUMMARY_CLAIM in found and found[SUMMARY_CLAIM].status == "passed":
                del found[SUMMARY_CLAIM]
            rows += [*Matrix(plan, lambda claim_ids: ()).run(()), *found.values()]
            if campaign.interrupted:
                break
    evidence = new_evidence(rows, spec.options.seed, provenances[: len(campaigns)])
    evidence.explorations = [campaign.exploration() for campaign in campaigns]
    return evidence


def _has_workers(address: str) -> bool:
    from distributed import Client

    connect: Any = Client
    try:
        with connect(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
            return bool(client.nthreads())
    except OSError:
        return False


def _findings_to_keep(earlier: Evidence, out: Path, spec: JobSpec, now: Provenance, jobs: Executor) -> list[Row]:
    """Return the findings of earlier searches that still apply.

    A new search may miss what an earlier one found, so a finding is kept until its replay passes on changed code.
    """
    own = [row for row in earlier.claims if row.subject == now.subject and row.is_explored]
    findings, then = [row for row in own if row.status != "passed" and row.timeline], earlier.provenance(now.subject)
    for row in findings:
        row.replay = row.replay if row.replay and (out / row.replay).is_file() else None
    if then and not then.difference(now) and earlier.version == version("delegate-check"):
        return findings
    return jobs.submit(replay_findings, spec, [out / row.replay for row in findings if row.replay]).result()


def _merge_evidence(earlier: Evidence, new: Evidence, policy: Policy, warn: Callable[[str], object]) -> Evidence:
    """Merge new evidence into the earlier.
    A subject keeps the results of its last `run` unless its code has changed.
    """
    rows = [row for row in earlier.claims if not new.provenance(row.subject)]
    subjects = [one for one in earlier.subjects if not new.provenance(one.subject)]
    is_outdated = False
    for now in new.subjects:
        scripted = [row for row in earlier.claims if row.subject == now.subject and not row.is_explored]
        then = earlier.provenance(now.subject)
        if then and then.difference(now) and any(row.reason != "deselected" for row in scripted):
            warn("The subject has changed since the last `run`, whose results are left out.")
            scripted, is_outdated = [], True
        rows += [
            *scripted,
            *(row for row in new.claims if row.subject == now.subject and (row.is_explored or not scripted)),
        ]
        # Earlier results with no provenance must not be attributed to the current code.
        subjects += [now] if then or not scripted else []
    evidence = new_evidence(rows, earlier.seed, subjects)
    evidence.explorations = [one for one in earlier.explorations if not new.provenance(one.subject)] + new.explorations
    of_run = earlier.gate.of_run if earlier.gate and earlier.gate.explored else earlier.gate
    explored = decide([row for row in rows if row.is_explored], policy).to_gate()
    if is_outdated:
        kept = [row for row in rows if not row.is_explored and row.reason != "deselected"]
        of_run = decide(kept, replace(policy, one_shard=True)).to_gate() if kept else None
    else:
        evidence.coverage, evidence.interrupted = earlier.coverage, earlier.interrupted
        evidence.runs_without_coverage = earlier.runs_without_coverage
    evidence.gate = _combine_gates([of_run, explored] if of_run else [explored])
    return evidence


def _combine_gates(gates: Sequence[Gate]) -> Gate:
    """Combine gates, taking the worst exit code.

    The gate of the earlier `run` is not decided again, because only that run knew which claims were required.
    """
    worst = max(gates, key=lambda gate: _WORST_LAST.index(Exit(gate.exit_code)))
    explanations = dict.fromkeys(gate.explanation for gate in gates if gate.exit_code) or [worst.explanation]
    return Gate(
        exit_code=worst.exit_code,
        explanation=" ".join(explanations),
        objections=[objection for gate in gates for objection in gate.objections],
        failing=[key for gate in gates for key in gate.failing],
        explored=True,
        of_run=gates[0] if len(gates) > 1 else None,
    )
