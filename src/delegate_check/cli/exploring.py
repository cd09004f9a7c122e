"""Runs a campaign for each subject, and joins the results to the evidence that is already there."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from delegate_check.engine.exploration.campaign import Campaign, explorable
from delegate_check.engine.gate.decision import Exit, Policy, decide
from delegate_check.engine.gate.evidence import Evidence, Gate
from delegate_check.engine.gate.provenance import describe
from delegate_check.engine.jobs import Jobs, dask_jobs
from delegate_check.engine.verdicts.checking import Matrix, Order
from delegate_check.reports.terminal import progress

from .checks import new_evidence

_WORST_LAST = (Exit.HOLDS, Exit.INCONCLUSIVE, Exit.FAILED, Exit.OUR_BUG)


def explore_subjects(
    order: Order, runs: int | None, seconds: float | None, out: Path, jobs: int | None, scheduler: str | None
) -> Evidence:
    """What exploring found, after a deselected row for each scripted claim."""
    campaigns, rows = [], []
    with ExitStack() as stack:
        pool = stack.enter_context(Jobs(1 if scheduler else jobs, fresh=True))
        submit, capacity = pool.submit, pool.count
        subjects, (provenances, _) = submit(explorable, order).result(), submit(describe, order, out).result()
        if scheduler:
            submit, capacity = stack.enter_context(dask_jobs(scheduler))
        for plan, arguments in subjects:
            own, share = replace(order, source=plan.source), seconds and seconds / len(subjects)
            campaigns.append(campaign := Campaign(own, plan.name, arguments, runs=runs, seconds=share))
            with progress(f"Exploring {plan.name}", runs) as advance:
                campaign.run(submit, capacity, lambda count: advance(steps=count))
            rows += [*Matrix(plan, lambda claim_ids: ()).run(()), *campaign.rows()]
            if campaign.interrupted:
                break
    evidence = new_evidence(rows, order.options.seed, provenances[: len(campaigns)])
    evidence.explorations = [campaign.exploration() for campaign in campaigns]
    return evidence


def joined(earlier: Evidence | None, new: Evidence, policy: Policy) -> Evidence:
    """A subject keeps the results of its earlier `run`, unless its code has changed since."""
    earlier = earlier or Evidence(seed=new.seed)
    rows = [row for row in earlier.claims if not new.provenance(row.subject)]
    subjects = [one for one in earlier.subjects if not new.provenance(one.subject)]
    is_outdated = False
    for now in new.subjects:
        scripted = [row for row in earlier.claims if row.subject == now.subject and not row.is_explored]
        then = earlier.provenance(now.subject)
        if then and then.difference(now) and any(row.reason != "deselected" for row in scripted):
            click.echo("The subject has changed since the last `run`, whose results are left out.", err=True)
            scripted, is_outdated = [], True
        rows += [
            *scripted,
            *(row for row in new.claims if row.subject == now.subject and (row.is_explored or not scripted)),
        ]
        # Results of unknown code must not pass for results of this code.
        subjects += [now] if then or not scripted else []
    evidence = new_evidence(rows, earlier.seed, subjects)
    evidence.explorations = [one for one in earlier.explorations if not new.provenance(one.subject)] + new.explorations
    evidence.coverage = None if is_outdated else earlier.coverage
    of_run = earlier.gate.of_run if earlier.gate and earlier.gate.explored else earlier.gate
    explored = decide([row for row in rows if row.is_explored], policy).to_gate()
    if is_outdated:
        kept = [row for row in rows if not row.is_explored and row.reason != "deselected"]
        of_run = decide(kept, replace(policy, one_shard=True)).to_gate() if kept else None
    evidence.gate = _worse([of_run, explored] if of_run else [explored])
    return evidence


def _worse(gates: Sequence[Gate]) -> Gate:
    """The run's gate knew of required claims, so it is kept and not decided again."""
    worst = max(gates, key=lambda gate: _WORST_LAST.index(Exit(gate.exit_code)))
    said = dict.fromkeys(gate.explanation for gate in gates if gate.exit_code) or [worst.explanation]
    return Gate(
        exit_code=worst.exit_code,
        explanation=" ".join(said),
        objections=[objection for gate in gates for objection in gate.objections],
        explored=True,
        of_run=gates[0] if len(gates) > 1 else None,
    )
