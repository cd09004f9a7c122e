"""How many generated runs it takes to find each executor and Multica mutant, with the scripted claims off."""

from delegate_check.conformance.catalog.suites import find_claim
from delegate_check.conformance.exploration.batches import explore_batch, shrink_discovery
from delegate_check.conformance.exploration.campaign import BATCH_RUNS
from delegate_check.conformance.verdicts.claims import claims_for
from delegate_check.conformance.verdicts.observing import Observer
from delegate_check.conformance.verdicts.selfcheck import mutants_of
from delegate_check.scenarios.stage import Options

MAX_RUNS = 2000


def must_mutants():
    mutants = mutants_of("multica")
    return [mutant for mutant in mutants if find_claim(mutant.claim).header.level == "must"]


def find(mutant, seed=0):
    """The run that first broke a `must`, and the steps that were left after shrinking. None if it was not found."""
    observer = Observer(mutant.subject, claims_for(mutant.subject), Options(seed))
    for first_run in range(0, MAX_RUNS, BATCH_RUNS):
        for discovery in explore_batch(observer, first_run, BATCH_RUNS).discoveries.values():
            if discovery.seen.row.level == "must":
                return discovery.run_number, count_steps(shrink_discovery(observer, discovery).steps)
    return None


def count_steps(steps):
    branches = [branch for step in steps for branch in step.get("parallel", ())]
    inner = sum(count_steps(branch if isinstance(branch, list) else [branch]) for branch in branches)
    return inner + sum("parallel" not in step for step in steps)
