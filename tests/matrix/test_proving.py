"""`--prove`, and the comparison with the checkout, on real subjects."""

import difflib
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

CLAIM = "executor.same-text-two-operations"
ADAPTER = """\
from delegate_check.references.multica import MulticaExecutor


class Adapter(MulticaExecutor):
    def marker(self, operation_id):
        return super().marker(operation_id)
"""
SUBJECT = """\
from acme_adapter.core import Adapter
from delegate_check import executor


@executor(backend="multica")
def subject(world):
    m = world.multica
    return Adapter(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
"""
ONE_MARKER = ADAPTER.replace("super().marker(operation_id)", "'same'")


@pytest.fixture
def project(tmp_path, command_line):
    """Writes a project and runs its subject. Gives a function that makes a row with a patch to this new adapter."""

    def make(package="acme_adapter", *arguments, subject=SUBJECT, line_end="\n"):
        (tmp_path / package).mkdir(parents=True, exist_ok=True)
        (tmp_path / package / "__init__.py").touch()
        (tmp_path / package / "core.py").write_text(ADAPTER, newline=line_end)
        (tmp_path / "subject.py").write_text(subject)
        code, output = command_line("run", "subject.py", "--jobs=1", *(arguments or ["--claim", CLAIM]))
        assert code == 0, output

        def row(adapter, name="x.patch", claims=CLAIM):
            lines = ADAPTER.splitlines(True), adapter.splitlines(True)
            diff = difflib.unified_diff(*lines, f"a/{package}/core.py", f"b/{package}/core.py")
            (tmp_path / name).write_text("".join(diff))
            return {"claims": claims, "broken_by": name}

        return row

    return make


def negatives(decided):
    return [row["negative"] for row in decided.rows]


def contents(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in Path(folder).rglob("*.py")}


def test_a_patch_is_caught_and_the_tree_stays_as_it_was(matrix, project, tmp_path):
    rows = [project(line_end="\r\n")(ONE_MARKER)]
    before = contents(tmp_path)
    assert negatives(matrix(rows)) == ["not_run"]
    decided = matrix(rows, "--prove", "--jobs=1")
    assert (decided.code, decided.statuses, negatives(decided)) == (0, ["passed"], ["caught"])
    assert decided.rows[0]["caught_by"] == [CLAIM] and contents(tmp_path) == before


@pytest.mark.slow
def test_what_is_no_catch_is_a_miss_that_says_why(matrix, project):
    row = project()
    rows = [
        row(ONE_MARKER),
        row(ADAPTER + "# Harmless.\n", "harmless.patch"),
        row(ADAPTER + "def (\n", "syntax.patch"),
        row(ADAPTER.replace("return super().marker(operation_id)", "raise OSError"), "blocked.patch"),
    ]
    decided = matrix(rows, "--prove", "--jobs=1")
    assert (decided.code, negatives(decided)) == (1, ["caught", "missed", "missed", "missed"])
    harmless, syntax, blocked = (row["negative_message"] for row in decided.rows[1:])
    assert "still passes" in harmless and "core.py:7: The subject does not load" in syntax and "(blocked)" in blocked
    assert "delegate-check-prove" not in decided.read("json")


class EditableHook:
    """As setuptools installs one: it is asked after `sys.path`."""

    def __init__(self, folder):
        self.folder = folder

    def find_spec(self, name, path=None, target=None):
        return PathFinder.find_spec(name, [self.folder]) if name == "acme_adapter" else None


@pytest.mark.parametrize("install", ["path", "hook", "copy"])
@pytest.mark.slow
def test_the_copy_of_an_installed_package_is_what_gets_imported(matrix, project, tmp_path, monkeypatch, install):
    if install == "path":
        monkeypatch.syspath_prepend(tmp_path / "src")
    elif install == "hook":
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableHook(str(tmp_path / "src"))])
    else:
        (installed := tmp_path / "env/site-packages/acme_adapter").mkdir(parents=True)
        (tmp_path / "env/pyvenv.cfg").touch()
        (installed / "__init__.py").touch()
        (installed / "core.py").write_text(ADAPTER)
        monkeypatch.setattr(sys, "path", [*sys.path, str(installed.parent)])
    assert negatives(matrix([project("src/acme_adapter")(ONE_MARKER)], "--prove", "--jobs=1")) == ["caught"]


def test_a_subject_that_insists_on_the_original_is_not_called_a_miss(matrix, project, tmp_path):
    row = project("src/acme_adapter", subject=f"import sys\nsys.path.insert(0, {str(tmp_path / 'src')!r})\n{SUBJECT}")
    decided = matrix([row(ONE_MARKER)], "--prove", "--jobs=1")
    assert decided.code == 2 and "still imports this original" in decided.output


@pytest.mark.parametrize("runtime", ["simulated", "loopback"])
@pytest.mark.slow
def test_an_own_scenario_catches_a_patch(matrix, project, tmp_path, monkeypatch, runtime):
    monkeypatch.syspath_prepend(tmp_path / "src")
    steps = "[{dispatch: {operation: a}}, {dispatch: {operation: b}}, {expect: {work_items: 2}}]"
    (tmp_path / "own.yaml").write_text(f"format: 1\nid: acme.two\nclaim: Two issues.\nsteps: {steps}\n")
    row = project("src/acme_adapter", "--scenario=own.yaml", "--claim=acme.*", f"--runtime={runtime}")
    decided = matrix([row(ONE_MARKER, claims="acme.*")], "--prove", "--jobs=1")
    assert negatives(decided) == ["caught"] and f"Passed ({runtime})" in decided.output


@pytest.mark.slow
def test_a_flawed_subject_is_caught_and_a_misspelt_one_refused(matrix, project, tmp_path):
    project()
    (tmp_path / "flawed.py").write_text(ONE_MARKER + SUBJECT.partition("\n")[2])
    assert negatives(matrix([{"claims": CLAIM, "broken_by": "flawed.py:subject"}], "--prove", "--jobs=1")) == ["caught"]
    for name in ("flawed.py:subjcet", "flawde.py", "flawed.patch", "no_such.module"):
        decided = matrix([{"claims": CLAIM, "broken_by": name}], "--prove", "--jobs=1")
        assert decided.code == 2 and "matrix.yaml:7: " in decided.output


def test_a_claim_that_fails_without_the_patch_catches_nothing_and_fails_its_row(matrix, project, tmp_path):
    rows = [project()(ONE_MARKER)]
    (tmp_path / "subject.py").write_text(SUBJECT + "\nAdapter.marker = lambda *_: 'same'\n")
    decided = matrix(rows, "--prove", "--jobs=1")
    assert (decided.code, decided.statuses, negatives(decided)) == (1, ["failed"], ["missed"])
    assert decided.rows[0]["negative_sources"] == ["E2"] and "E2: `subject:subject`, from `--prove`" in decided.output


@pytest.mark.slow
def test_a_patch_to_a_driver_is_caught(matrix, command_line, tmp_path):
    driver = (Path(__file__).parents[1] / "compatibility/released/project/driver.py").read_text()
    broken = driver.replace("class Driver:", "MulticaExecutor.marker = lambda *_: 'same'\nclass Driver:")
    (tmp_path / "driver.py").write_text(driver)
    diff = difflib.unified_diff(driver.splitlines(True), broken.splitlines(True), "driver.py", "driver.py")
    (tmp_path / "x.patch").write_text("".join(diff))
    assert command_line("run", "--command", f"{sys.executable} driver.py", "--claim", CLAIM)[0] == 0
    decided = matrix([{"claims": CLAIM, "broken_by": "x.patch"}], "--prove")
    assert negatives(decided) == ["caught"] and not decided.rows[0]["unknown_code"]


def test_a_row_of_tests_alone_cannot_be_proved(matrix, junit, tmp_path):
    (tmp_path / "x.patch").touch()
    decided = matrix([{"tests": "test_a", "broken_by": "x.patch"}], junit(("t", "test_a")), "--prove")
    assert (decided.code, negatives(decided)) == (3, ["not_run"]) and "cannot prove it" in decided.output


def test_a_proof_that_cannot_run_is_inconclusive(matrix, evidence, tmp_path):
    (tmp_path / "x.patch").touch()
    decided = matrix([{"claims": "a.x", "broken_by": "x.patch"}], evidence("a.x passed"), "--prove")
    assert (decided.code, negatives(decided)) == (3, ["not_run"])


@pytest.mark.slow
def test_the_subject_gets_only_what_this_command_allows(matrix, project, monkeypatch):
    monkeypatch.setenv("ACME_MODE", "on")
    row = project(
        "acme_adapter", "--claim", CLAIM, "--pass-env=ACME_MODE", subject=f"{SUBJECT}import os\nos.environ['ACME_MODE']"
    )
    assert matrix([row(ONE_MARKER)], "--prove", "--jobs=1").code == 2
    decided = matrix([row(ONE_MARKER)], "--prove", "--jobs=1", "--pass-env=ACME_MODE")
    assert negatives(decided) == ["caught"] and "--pass-env ACME_MODE" in decided.read("md")
    assert "acme_adapter" not in sys.modules


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def test_evidence_of_other_code_is_marked_in_every_output(matrix, project, command_line, tmp_path):
    project()
    git("init"), git("add", "subject.py", "acme_adapter"), git("commit", "-m", "One")
    command_line("run", "subject.py", "--jobs=1", "--claim", CLAIM)
    tested, rows = git("rev-parse", "HEAD"), [{"claims": CLAIM}]
    git("commit", "--allow-empty", "-m", "Two")
    decided = matrix(rows)
    assert not decided.rows[0]["other_code"] and f"{tested} (clean)" in decided.read("md")
    assert "multica (delegate-check's fake)" in decided.read("md") and "sha256:" in decided.read("md")
    (tmp_path / "acme_adapter/core.py").write_text(ONE_MARKER)
    decided = matrix(rows)
    assert decided.rows[0]["other_code"]
    assert all("Other code than" in text for text in (decided.output, decided.read("md"), decided.read("html")))
    (tmp_path / "acme_adapter/core.py").unlink()
    decided = matrix(rows)
    assert decided.rows[0]["unknown_code"] and "(simulated)<br>**Not compared with the checkout.**" in decided.read(
        "md"
    )


def test_evidence_from_another_checkout_is_held_against_this_one(matrix, project, tmp_path, monkeypatch):
    project()
    (here := tmp_path / "here").mkdir()
    shutil.copytree(tmp_path / "acme_adapter", here / "acme_adapter")
    (here / "subject.py").write_text(SUBJECT + "# Changed.\n")
    monkeypatch.chdir(here)
    assert matrix([{"claims": CLAIM}], "--evidence=../evidence").rows[0]["other_code"]


def test_a_command_in_the_evidence_is_not_started_unasked(matrix, evidence, tmp_path):
    row = ("a.x passed", {"command": "delegate-check run --command ./driver --claim a.x --repeat"})
    decided = matrix([{"claims": "a.x"}], evidence(row, subjects=[{"subject": "s:one"}]))
    assert "Not compared with the checkout. A driver is started only with --prove" in decided.output


def test_a_key_from_dotenv_in_a_tests_name_reaches_no_output(matrix, junit, tmp_path):
    (tmp_path / ".env").write_text("API_KEY=made-up-key\n")
    decided = matrix([{"tests": "test_key"}], junit(("t", "test_key[made-up-key]", "<failure/>")))
    assert decided.code == 1 and "test_key[[secret]]" in decided.read("json")
    assert "made-up-key" not in decided.output + "".join(map(decided.read, ("md", "html", "json")))
