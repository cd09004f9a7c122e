"""Runs a campaign for each subject, and joins the results to the evidence that is already there."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from delegate_check.conformance.exploration.campaign import Campaign, explorable
from delegate_check.conformance.gate.evidence import Evidence, Exploration, Row
from delegate_check.conformance.jobs import Jobs, dask_jobs
from delegate_check.conformance.verdicts.checking import Matrix, Order
from delegate_check.reports.folder import earlier_evidence, require_writable, write_evidence
from delegate_check.reports.terminal import progress
from delegate_check.scenarios.stage import Options

from .checks import new_evidence


def explore_subjects(
    source: str, options: Options, runs: int | None, seconds: float | None, out: Path, jobs: int, scheduler: str | None
) -> tuple[list[Row], list[Exploration]]:
    """Gives only what exploring found."""
    order, campaigns = Order(source, options), []
    with ExitStack() as stack:
        submit, capacity = stack.enter_context(Jobs(1 if scheduler else jobs, fresh=True)).submit, jobs
        subjects = submit(explorable, order).result()
        require_writable(out)
        if scheduler:
            submit, capacity = stack.enter_context(dask_jobs(scheduler))
        for plan, arguments in subjects:
            own, share = replace(order, source=plan.source), seconds and seconds / len(subjects)
            campaigns.append(Campaign(own, plan.name, arguments, runs=runs, seconds=share))
            with progress(f"Exploring {plan.name}", runs) as advance:
                campaigns[-1].run(submit, capacity, lambda count: advance(steps=count))
            if campaigns[-1].interrupted:
                break
    earlier = earlier_evidence(out) or Evidence(seed=options.seed)
    explored = {campaign.name for campaign in campaigns}
    rows = [row for row in earlier.claims if row.subject not in explored]
    found: list[Row] = []
    for campaign, (plan, _) in zip(campaigns, subjects, strict=False):
        scripted = [row for row in earlier.claims if row.subject == plan.name and not row.id.startswith("explore.")]
        found += (new := campaign.rows())
        rows += [*(scripted or Matrix(plan, lambda claim_ids: ()).run(())), *new]
    explorations = [campaign.exploration() for campaign in campaigns]
    others = [old for old in earlier.explorations if old.subject not in explored]
    evidence = new_evidence(rows, earlier.seed, [*others, *explorations])
    # The run's gate knew of baselines and required claims. It stands, unless it held and exploring found a failure.
    if earlier.gate and (earlier.gate.exit_code or not any(row.status == "failed" for row in found)):
        evidence.gate = earlier.gate
    write_evidence(evidence, out)
    return found, explorations
