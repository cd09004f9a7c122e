from itertools import groupby

import pytest

from delegate_check.engine.verdicts.selfcheck import plan_trials, run_trial
from delegate_check.scenarios.stage import Options

NEEDS_REAL_PROGRAMS = {"sandbox.real-round"}
LONG_SWEEPS = {"sync.error-holds-cursor", "host.stale-owner-fenced"}


def trials():
    for _, of_a_claim in groupby(plan_trials(), lambda trial: trial.claim):
        for number, trial in enumerate(of_a_claim):
            is_dear = number > 0 and trial.claim in LONG_SWEEPS
            yield pytest.param(trial, id=f"{trial.claim}-{trial.name}", marks=[pytest.mark.exhaustive] * is_dear)


@pytest.mark.parametrize("trial", list(trials()))
@pytest.mark.slow
def test_the_claim_catches_its_mutant(trial):
    if trial.claim in NEEDS_REAL_PROGRAMS:
        pytest.skip(".ci/real-clis.sh runs it with the real CLIs")
    result = run_trial(Options(), trial)
    assert result.outcome == "caught", result.detail
