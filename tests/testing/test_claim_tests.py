"""`claim_tests` and the plugin, in pytest runs of their own."""

import re
import shlex
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

ADAPTER = """
import dataclasses, os
from delegate_check import executor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.conformance.multica.subjects import ENV

class Careless(MulticaExecutor):
    async def dispatch(self, request):
        if "nightly" in request.task:
            print(os.environ["MULTICA_TOKEN"])
        return await super().dispatch(request)

    async def collect(self, handle):
        result = await super().collect(handle)
        return dataclasses.replace(result, artifacts=({"path": "/tmp/result"},))

@executor(backend="multica", env=ENV)
def careless(world):
    return Careless.from_environment()
"""
SHOULD = "format: 1\nid: acme.wish\nlevel: should\nsteps:\n  - dispatch: {operation: a}\n  - expect: {work_items: 2}\n"
NEEDS = "format: 1\nid: acme.hook\nneeds: [cancel]\nsteps:\n  - dispatch: {operation: a}\n"


@pytest.fixture
def run_pytest(tmp_path):
    def run(test_module, *arguments):
        (tmp_path / "tests/own").mkdir(parents=True, exist_ok=True)
        for name, text in {"adapter.py": ADAPTER, "own/wish.yaml": SHOULD, "own/hook.yaml": NEEDS}.items():
            (tmp_path / "tests" / name).write_text(text)
        (tmp_path / "tests/test_it.py").write_text(dedent(test_module))
        command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", f"--basetemp={tmp_path / 'tmp'}", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        outcomes = {}
        for case in ElementTree.parse(tmp_path / "out.xml").iter("testcase"):
            kind = "passed" if len(case) == 0 else case[0].get("type", case[0].tag).removeprefix("pytest.")
            outcomes[re.sub(r"^test_claims\[(.*)\]$", r"\1", case.get("name"))] = kind
        return outcomes, done.stdout

    return run


@pytest.mark.slow
def test_each_claim_is_a_test_under_xdist_whatever_the_users_fixtures_do(run_pytest, tmp_path):
    module = """
        import freezegun, pytest
        from delegate_check import claim_tests

        @pytest.fixture(autouse=True)
        def frozen(respx_mock):
            with freezegun.freeze_time("2001-01-01"):
                yield

        test_claims = claim_tests("adapter.py", scenarios="own")

        def test_mounted(respx_multica, respx_model):
            assert respx_multica.board.add_issue("Task").created_at == 978_307_200
    """
    outcomes, output = run_pytest(module, "-n2", "-k", "mounted or acme or are-true or retry-after-close")
    assert outcomes == {
        "multica.retry-after-close": "passed",
        "executor.capabilities-are-true": "failure",
        "acme.wish": "xfail",
        "acme.hook": "skip",
        "test_mounted": "passed",
    }
    assert "POST /api/issues" in output
    _, *arguments = shlex.split(re.search(r"Replay: (.*)", output)[1])
    replay = subprocess.run([sys.executable, "-m", "delegate_check", *arguments], cwd=tmp_path, capture_output=True)
    assert (replay.returncode, b"no URL reference" in replay.stdout) == (1, True)


@pytest.mark.slow
def test_a_leak_in_another_scenario_fails_its_claim_even_when_that_is_selected_alone(run_pytest):
    module = ADAPTER + "from delegate_check import claim_tests\ntest_claims = claim_tests(careless)\n"
    assert run_pytest(module, "-k", "no-secret-leak")[0] == {"executor.no-secret-leak": "failure"}


def test_strict_and_a_baseline_decide_as_they_do_for_run(run_pytest, tmp_path):
    excused = [f"{{claim: executor.{name}, reason: Known}}" for name in ("capabilities-are-true", "shape")]
    (tmp_path / "known.yaml").write_text(f"format: 1\nexcused: [{', '.join(excused)}]\n")
    module = """
        from delegate_check import claim_tests
        test_claims = claim_tests("tests/adapter.py:careless", scenarios=["own"], strict=True, baseline="known.yaml")
    """
    outcomes, output = run_pytest(module, "-k", "wish or are-true or executor.shape")
    assert outcomes == {"executor.capabilities-are-true": "xfail", "executor.shape": "failure", "acme.wish": "failure"}
    assert "excused as failed, and now passes" in output


def test_a_subject_that_does_not_load_is_one_message(run_pytest):
    outcomes, output = run_pytest('from delegate_check import claim_tests\ntest = claim_tests("adapter.py:carless")')
    assert list(outcomes.values()) == ["error"]
    assert "Did you mean `careless`?" in output
    assert "concurrent" not in output


def test_an_unrelated_run_loads_nothing_but_the_plugin(run_pytest):
    module = """
        import sys

        def test_unrelated(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("delegate_check")
            ours = {name for name in sys.modules if name.startswith("delegate_check")}
            assert ours == {"delegate_check", "delegate_check.pytest_plugin"}
    """
    assert run_pytest(module)[0] == {"test_unrelated": "passed"}
