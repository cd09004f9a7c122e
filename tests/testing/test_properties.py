"""`scenarios` and `run_scenario`, as a user's property tests would use them."""

import subprocess
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies

from delegate_check import executor, run_scenario, scenarios
from delegate_check.conformance.multica.mutants import SearchesOnlyOpenIssues
from delegate_check.conformance.multica.subjects import ENV
from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.documents import BadInput
from delegate_check.testing.properties import Inconclusive

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
TWO_ITEMS = {"format": 1, "id": "acme.two", "steps": [{"dispatch": {"operation": "a"}}, {"expect": {"work_items": 2}}]}


@executor(backend="multica", env=ENV)
def correct(world):
    return MulticaExecutor.from_environment()


@executor(backend="multica", env=ENV)
def duplicates(world):
    return SearchesOnlyOpenIssues.from_environment()


@pytest.mark.slow
@settings(SEEDED, max_examples=20)
@given(scenario=strategies.deferred(lambda: scenarios(correct)))
def test_a_correct_subject_passes(scenario):
    run_scenario(correct, scenario)


@pytest.mark.slow
def test_a_failure_shrinks_to_a_few_steps_and_its_text_replays(tmp_path):
    tried = []

    @settings(SEEDED, max_examples=300, phases=[Phase.generate, Phase.shrink])
    @given(scenarios(duplicates))
    def holds(scenario):
        tried.append(scenario)
        run_scenario(duplicates, scenario)

    with pytest.raises(AssertionError, match=r"POST /api/issues .* <- the duplicate") as failure:
        holds()
    assert len(tried[-1]["steps"]) <= 4
    text = str(failure.value)
    (replay := tmp_path / "replay.yaml").write_text(text[text.index("format: 1") :])
    run_scenario(correct, replay)
    done = subprocess.run([sys.executable, "-m", "delegate_check", "replay", replay], capture_output=True, text=True)
    assert (done.returncode, "the duplicate" in done.stdout) == (1, True)


@pytest.mark.slow
def test_only_a_pass_is_silent():
    with pytest.raises(AssertionError, match="expected 2"):
        run_scenario(correct, TWO_ITEMS)
    with pytest.warns(UserWarning, match="acme.two fails"):
        run_scenario(correct, TWO_ITEMS | {"level": "should"})
    with pytest.raises(AssertionError):
        run_scenario(correct, TWO_ITEMS | {"level": "should"}, strict=True)
    with pytest.raises(Inconclusive, match="needs"):
        run_scenario(correct, TWO_ITEMS | {"needs": ["cancel"]})
    with pytest.raises(BadInput, match="dispatsh"):
        run_scenario(correct, TWO_ITEMS | {"steps": [{"dispatsh": {}}]})
    with pytest.raises(BadInput, match="Name one"):
        scenarios(__file__)
    with pytest.raises(BadInput, match="A subject is"):
        run_scenario(MulticaExecutor, TWO_ITEMS)


@pytest.mark.parametrize("first", ["pass", "import delegate_check.scenarios.runner"])
def test_scenarios_is_a_strategy_and_a_subpackage_and_needs_no_pytest(first):
    code = f"""
import pickle, sys
sys.modules["pytest"] = None
{first}
from delegate_check import *
import delegate_check.scenarios.stage as stage, delegate_check
assert pickle.loads(pickle.dumps(stage.Options(3))) == delegate_check.scenarios.stage.Options(3)
with open_fake("model") as fake:
    assert fake.url.startswith("http://127.0.0.1:")
scenarios(None)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "BadInput: A subject is" in done.stderr
