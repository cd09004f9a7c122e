"""`selfcheck`: runs each claim on its mutants, which are subjects with a planted bug that the claim must catch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from delegate_check.scenarios.stage import Options

from ..catalog.suites import MissingExtra, claims_of, suite_module, suite_names
from ..common.suites import Mutant
from .checking import Check
from .claims import claims_for, matching


@dataclass(frozen=True)
class Trial:
    claim: str
    name: str = ""
    suite: str = ""
    index: int | None = None
    """The mutant's position in its suite's `MUTANTS`. None if there is nothing to run."""
    outcome: Literal["caught", "missed", "not run"] = "missed"
    detail: str = ""


def mutants_of(suite: str) -> Sequence[Mutant]:
    module = suite_module(suite, "mutants")
    return module.MUTANTS if module else ()


def plan_trials(globs: Sequence[str] = ()) -> list[Trial]:
    claim_ids = [claim.id for suite in suite_names() for claim in claims_of(suite)]
    selected = matching(globs, claim_ids)
    trials, missing = [], {}
    for suite in suite_names():
        try:
            trials += [Trial(one.claim, one.subject.name, suite, at) for at, one in enumerate(mutants_of(suite))]
        except MissingExtra as extra:
            missing[suite] = str(extra)
    for claim_id in sorted(selected - {trial.claim for trial in trials}):
        needs = missing.get(claim_id.partition(".")[0])
        trials.append(Trial(claim_id, outcome="not run" if needs else "missed", detail=needs or "It has no mutant."))
    return sorted((trial for trial in trials if trial.claim in selected), key=lambda one: claim_ids.index(one.claim))


def run_trial(options: Options, trial: Trial) -> Trial:
    if trial.index is None:
        return trial
    subject = mutants_of(trial.suite)[trial.index].subject
    check = Check(subject, claims_for(subject), options)
    check.observer.stops_at_first_failure = True
    row = check.row(trial.claim)
    if row.status == "failed":
        return replace(trial, outcome="caught")
    if row.reason == "needs":
        return replace(trial, outcome="not run", detail=row.message)
    others = sorted({breach.row.id for breach in check.observed[trial.claim].breaches})
    instead = f"Its runs broke {', '.join(others)} instead." if others else row.message
    return replace(trial, detail=f"the claim was {row.reason or row.status}. {instead}".strip())
