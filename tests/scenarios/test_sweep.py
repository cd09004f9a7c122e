"""A sweep skips only runs that equal one that it made."""

import pytest

from delegate_check.conformance.multica.subjects import reference
from delegate_check.engine.catalog.suites import vocabulary
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.sweep import runs_of

DISPATCH = {"dispatch": {"operation": "a", "outcome": "any"}}


def sweep(faults, steps, earlier_sweeps):
    """The verdict and the timeline of each run, by its name."""
    variants = {str(number): [{"fault": {**fault, "at": "every-step"}}] for number, fault in enumerate(faults)}
    scenario = Scenario.of({"format": 1, "id": "sweep", "steps": [{"variants": variants}, *steps]})
    return {
        name: (run.verdict.status, run.timeline())
        for variant in vocabulary(reference.suites).compile(scenario)
        for name, run in runs_of(variant, reference, [], 0, Options(), earlier_sweeps)
    }


def test_a_skipped_run_has_the_timeline_of_one_that_was_made():
    faults = [{"kind": "refuse"}, {"kind": "reset"}, {"kind": "reset", "times": "always"}, {"kind": "crash"}]
    every_run, made = (sweep(faults, [DISPATCH, DISPATCH], earlier) for earlier in (None, {}))
    assert made.items() <= every_run.items()
    assert every_run.keys() - made.keys() == {"1, reset at step 2", "1, reset at step 3"}
    assert all(run in made.values() for run in every_run.values())


@pytest.mark.parametrize("narrow", [{"when": "create"}, {"worker": "second"}, {"kind": "crash", "when": "read"}])
def test_a_narrow_fault_does_not_shorten_the_sweep_of_a_wide_one(narrow):
    faults = [{"kind": "stall", **narrow}, {"kind": "cut-response"}]
    assert sweep(faults, [DISPATCH], {}) == sweep(faults, [DISPATCH], None)


def test_a_run_that_failed_is_made_again_for_each_variant():
    made = sweep(
        [{"kind": "refuse"}, {"kind": "reset"}], [DISPATCH, {"expect": {"operation": "a", "work_items": 2}}], {}
    )
    assert made["0, refuse at step 2"][0] == made["1, reset at step 2"][0] == "failed"
