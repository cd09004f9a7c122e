"""Runs a campaign for each subject, and joins the results to the evidence that is already there."""

from pathlib import Path

from delegate_check.conformance.checking import Check, claims_for
from delegate_check.conformance.evidence import Evidence, Exploration, Row
from delegate_check.conformance.exploration.campaign import Campaign
from delegate_check.conformance.exploration.workers import open_workers
from delegate_check.conformance.sources import find_subjects, require_sound_shape
from delegate_check.reports.folder import earlier_evidence, require_writable, write_evidence
from delegate_check.reports.terminal import progress
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

from .checks import new_evidence


def explore_subjects(
    source: str, options: Options, runs: int | None, seconds: float | None, out: Path, jobs: int, scheduler: str | None
) -> tuple[list[Row], list[Exploration]]:
    """Gives only what exploring found."""
    subjects = find_subjects(source)
    for subject in subjects:
        if lack := subject.lacks("start") or (None if subject.backends else subject.lacks("backend")):
            raise BadInput(f"{subject.source} cannot be explored. {lack}")
        require_sound_shape(subject, options)
    require_writable(out)
    campaigns: list[Campaign] = []
    with open_workers(jobs, scheduler) as (workers, capacity):
        for subject in subjects:
            campaigns.append(Campaign(subject, options, runs=runs, seconds=seconds and seconds / len(subjects)))
            with progress(f"Exploring {subject.name}", runs) as advance:
                campaigns[-1].run(workers, capacity, lambda count: advance(steps=count))
            if campaigns[-1].interrupted:
                break
    earlier = earlier_evidence(out) or Evidence(seed=options.seed)
    explored = {campaign.subject.name for campaign in campaigns}
    rows = [row for row in earlier.claims if row.subject not in explored]
    found: list[Row] = []
    for campaign in campaigns:
        subject = campaign.subject
        scripted = [row for row in earlier.claims if row.subject == subject.name and not row.id.startswith("explore.")]
        found += (new := campaign.rows())
        rows += [*(scripted or Check(subject, claims_for(subject), options).run(set())), *new]
    explorations = [campaign.exploration() for campaign in campaigns]
    others = [old for old in earlier.explorations if old.subject not in explored]
    evidence = new_evidence(rows, earlier.seed, [*others, *explorations])
    # The run's gate knew of baselines and required claims. It stands, unless it held and exploring found a failure.
    if earlier.gate and (earlier.gate.exit_code or not any(row.status == "failed" for row in found)):
        evidence.gate = earlier.gate
    write_evidence(evidence, out)
    return found, explorations
