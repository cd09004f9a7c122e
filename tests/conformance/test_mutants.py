import pytest

from delegate_check.engine.verdicts.selfcheck import plan_trials, run_trial
from delegate_check.scenarios.stage import Options

NEEDS_REAL_PROGRAMS = {"sandbox.real-round"}


@pytest.mark.parametrize("trial", plan_trials(), ids=lambda trial: f"{trial.claim}-{trial.name}")
@pytest.mark.slow
def test_the_claim_catches_its_mutant(trial):
    if trial.claim in NEEDS_REAL_PROGRAMS:
        pytest.skip(".ci/real-clis.sh runs it with the real CLIs")
    result = run_trial(Options(), trial)
    assert result.outcome == "caught", result.detail
