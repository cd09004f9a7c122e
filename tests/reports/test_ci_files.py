"""action.yml, and the snippets of docs/gate.md and docs/reference/ci.md."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "docs/gate.md").read_text() + (ROOT / "docs/reference/ci.md").read_text()
SNIPPETS = re.findall(r"```yaml\n(.*?)```", PAGES, re.DOTALL)
WORKFLOWS = [text.replace("OWNER/delegate-check@REF", "./action") for text in SNIPPETS if text.startswith("on:")]
ACTION = YAML(typ="safe").load(ROOT / "action.yml")
INSTALL, CHECK, _ = ACTION["runs"]["steps"]
SETTINGS = """[tool.delegate-check]
subject = "delegate_check.conformance.multica.flawed"
claims = "multica.retry-after-close"
"""


def bash(script, folder, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", **variables}
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, capture_output=True
    ).returncode


def actionlint(folder, workflow):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on PATH")
    for name in (".git", ".github/workflows", "action"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "action.yml", folder / "action")
    (folder / ".github/workflows/check.yml").write_text(workflow)
    done = subprocess.run(["actionlint"], cwd=folder, capture_output=True, text=True)
    return done.returncode and done.stdout + done.stderr


def test_actionlint_accepts_the_workflows_and_knows_the_inputs_of_the_action(tmp_path):
    assert [actionlint(tmp_path, workflow) for workflow in WORKFLOWS] == [0, 0]
    assert '"marge" is not defined' in actionlint(tmp_path, WORKFLOWS[1].replace("merge:", "marge:"))


def test_actionlint_accepts_the_steps_of_the_action(tmp_path):
    """It reads only workflows, so the steps are put into one."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    YAML().dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}, tmp_path / "steps.yml")
    assert actionlint(tmp_path, (tmp_path / "steps.yml").read_text()) == 0


def test_the_action_runs_shards_and_merges_them_and_its_inputs_stay_text(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    out = "shards/$(touch hit) 1"
    check = {"script": CHECK["run"], "folder": tmp_path, "GITHUB_OUTPUT": "outputs"}
    assert bash(**check, ARGUMENTS="--shard 1/1 --claim 'multica.retry-after*'", MERGE="", OUT=out) == 1
    assert bash(**check, ARGUMENTS="--baseline known.yaml --write-baseline", MERGE="shards/*", OUT="all") == 0
    assert (tmp_path / "outputs").read_text().splitlines() == [
        *(f"evidence={tmp_path / out}", "exit-code=1"),
        *(f"evidence={tmp_path / 'all'}", "exit-code=0"),
    ]
    assert not (tmp_path / "hit").exists()


def test_the_action_overrides_no_folder_and_refuses_bad_arguments(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS + 'out = "set"')
    for name in ("queue", "glob"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    check = {"script": CHECK["run"], "folder": tmp_path, "GITHUB_OUTPUT": "outputs", "MERGE": ""}
    for arguments, folder in (("", "set"), ("--out given", "given")):
        assert bash(**check, ARGUMENTS=arguments, OUT="") == 1
        assert (tmp_path / folder / "junit.xml").exists()
        assert f"evidence={tmp_path / folder}\n" in (tmp_path / "outputs").read_text()
    assert bash(**check, ARGUMENTS="--out given", OUT="other") == bash(**check, ARGUMENTS="'open", OUT="") == 2


def test_the_action_adds_extras_to_the_version_that_is_installed(tmp_path):
    (tmp_path / "pip.py").write_text("import sys; print(*sys.argv[1:], file=open('asked', 'a'))")
    for extras in ("", "host,pytest"):
        assert bash(INSTALL["run"], tmp_path, EXTRAS=extras, GITHUB_ACTION_PATH=str(ROOT)) == 0
    assert (tmp_path / "asked").read_text() == f"install delegate-check[host,pytest]=={version('delegate-check')}\n"


def test_the_gitlab_job_writes_the_report_that_it_names(tmp_path):
    [job] = [YAML(typ="safe").load(text)["delegation"] for text in SNIPPETS if text.startswith("delegation:")]
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    assert bash(job["script"][-1], tmp_path) == 1
    assert "<failure" in (tmp_path / job["artifacts"]["reports"]["junit"]).read_text()
