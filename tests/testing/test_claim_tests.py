"""`claim_tests` and the plugin, in pytest runs of their own."""

import json
import re
import shlex
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from delegate_check.testing.sharing import each_once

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


@pytest.mark.slow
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


SUBJECTS = """
import dataclasses, os
from delegate_check import executor
from delegate_check.conformance.multica.mutants import SearchesOnlyOpenIssues
from delegate_check.conformance.multica.subjects import ENV
from delegate_check.references.multica import MulticaExecutor

class Writes(MulticaExecutor):
    async def dispatch(self, request):
        open("written-into-the-project", "w")

@executor(backend="multica", env=ENV)
def correct(world):
    return MulticaExecutor.from_environment()

@executor(backend="multica", env=ENV)
def duplicates(world):
    return SearchesOnlyOpenIssues.from_environment()

@executor(backend="multica", env=ENV)
def refused(world):
    return Writes.from_environment()
"""
CLOSE, READS = "multica.retry-after-close", "multica.workspace-on-reads"


def excusing(claim, status="failed"):
    return f"excused: [{{claim: {claim}, status: {status}, reason: Known}}]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("subject", "claims", "baseline", "exit_code"),
    [
        ("correct", [CLOSE, "acme.wish", "acme.hook"], "", 0),
        ("correct", ["executor.shape", "acme.hook"], "", 3),
        ("correct", [CLOSE], excusing(CLOSE), 1),
        ("correct", [CLOSE, "acme.hook"], "passed: [acme.hook]", 1),
        ("duplicates", [CLOSE, READS], "", 1),
        ("duplicates", [CLOSE, READS], excusing(CLOSE), 0),
        ("duplicates", [CLOSE], f"excused: [{{claim: {CLOSE}, variants: [another], reason: Known}}]", 1),
        ("refused", [CLOSE, "executor.shape"], "", 3),
        ("refused", [CLOSE], excusing(CLOSE, "not_run"), 0),
    ],
)
def test_pytest_and_run_agree(run_pytest, tmp_path, subject, claims, baseline, exit_code):
    (tmp_path / "subjects.py").write_text(SUBJECTS)
    (tmp_path / "known.yaml").write_text(f"format: 1\n{baseline}\n")
    module = f"""
        from delegate_check import claim_tests
        test_claims = claim_tests("subjects.py:{subject}", scenarios="own", baseline="known.yaml")
    """
    outcomes, output = run_pytest(module, *(f"tests/test_it.py::test_claims[{claim}]" for claim in claims))
    command = [sys.executable, "-m", "delegate_check", "run", f"subjects.py:{subject}", "--jobs=1", "--out=evidence"]
    command += ["--scenario=tests/own", "--baseline=known.yaml", *(f"--claim={claim}" for claim in claims)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == exit_code
    assert set(outcomes) == set(claims)
    assert ("failure" in outcomes.values(), "Inconclusive" in output) == (exit_code != 0, exit_code == 3)
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    passed = {row["id"] for row in rows if row["status"] == "passed"}
    assert {claim for claim, kind in outcomes.items() if kind == "passed"} <= passed
    assert not (tmp_path / "written-into-the-project").exists()


COUNTING = """
import os
from delegate_check import claim_tests, executor, step
from found_by_conftest import ENV, MulticaExecutor

@step("acme.count")
def count(scene, *, name: str):
    assert "NOT_PASSED" not in os.environ
    with open(os.environ["COUNT_FILE"], "a") as file:
        file.write(name + "\\n")

@executor(backend="multica", env=ENV, checks=[count])
def subject(world):
    return MulticaExecutor.from_environment()

test_claims = claim_tests(subject, scenarios="counted", pass_env="COUNT_FILE", allow_write=["../counts"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["-pno:xdist"], ["-n2"], ["-n2", "--dist=each"]], ids=" ".join)
def test_a_confined_subject_in_the_test_module_runs_each_claim_once(run_pytest, tmp_path, monkeypatch, arguments):
    steps = "steps: [{dispatch: {operation: a}}, {acme.count: {name: NAME}}]"
    files = {
        f"tests/counted/{name}.yaml": f"format: 1\nid: acme.{name}\n{steps}".replace("NAME", name) for name in "abc"
    }
    files["library/found_by_conftest.py"] = (
        "from delegate_check.conformance.multica.subjects import ENV, MulticaExecutor"
    )
    files["conftest.py"] = f"import sys\nsys.path.append({str(tmp_path / 'library')!r})"
    for name, text in {**files, "counts/lines": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("COUNT_FILE", str(tmp_path / "counts/lines"))
    monkeypatch.setenv("NOT_PASSED", "1")
    outcomes, output = run_pytest(COUNTING, "-k", "acme", *arguments)
    assert outcomes == dict.fromkeys(["acme.a", "acme.b", "acme.c"], "passed"), output
    assert sorted((tmp_path / "counts/lines").read_text().split()) == ["a", "b", "c"]


def test_work_that_a_dead_process_had_taken_is_done_by_the_next(tmp_path):
    code = f"""
        import pathlib, sys
        from delegate_check.testing.sharing import each_once
        work = lambda name: "theirs" if name == "a" else input("busy\\n")
        list(each_once(pathlib.Path({str(tmp_path)!r}), "ab", work))
    """
    with subprocess.Popen(
        [sys.executable, "-uc", dedent(code)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdout.readline() == b"busy\n"
        results = each_once(tmp_path, "abc", lambda name: f"our {name}")
        assert [next(results), next(results)] == ["theirs", "our c"]
        other.kill()
        assert list(results) == ["our b"]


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


def test_hypothesis_still_objects_to_a_fake_that_cannot_be_new_for_each_example(run_pytest):
    module = """
        import pytest
        from hypothesis import given, strategies

        @pytest.fixture(autouse=True)
        def seeded(fake_multica):
            fake_multica.board.add_issue("Task")

        @given(strategies.booleans())
        def test_built_on(fake_multica, flag): ...

        @given(strategies.booleans())
        def test_beside_another(fake_model, tmp_path, flag): ...
    """
    outcomes, output = run_pytest(module)
    assert outcomes == {"test_built_on": "failure", "test_beside_another": "failure"}
    assert "function-scoped fixture" in output
