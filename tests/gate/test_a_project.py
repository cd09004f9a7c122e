"""A small repository, as its developer and a buyer meet it."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CLAIM = "executor.handle-binds-operation"
ADAPTER = """\
import asyncio, logging
from dataclasses import replace
from delegate_check.references.multica import MulticaExecutor

def tidy(text):
    if "never said" in text:
        text = text.upper()
        text += "!"
    return text

class Adapter(MulticaExecutor):
    async def dispatch(self, request):
        handle = await super().dispatch(request)
        return replace(handle, operation_id=await asyncio.to_thread(tidy, handle.operation_id))
"""
FLAWED = ADAPTER.replace("    return text", "    return 'another'")
SUBJECT = """\
from delegate_check import executor

@executor(backend="multica")
def subject(world):
    from acme.adapter import Adapter
    m = world.multica
    Adapter.token = m.token
    return Adapter(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("pyproject.toml", '[project]\nname = "acme-bridge"\nversion = "1.4.0"\n')
        self.write("acme/__init__.py", "")
        self.write("acme/adapter.py", ADAPTER)
        self.write("checks/subject.py", SUBJECT)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def commit(self):
        git = ["git", "-C", self.folder, "-c", "user.name=Test", "-c", "user.email=test@localhost"]
        for arguments in ("init -q", "add -A", "commit -qm Start"):
            subprocess.run([*git, *arguments.split()], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    def evidence(self, out="evidence"):
        return json.loads((self.folder / out / "evidence.json").read_text())


@pytest.fixture
def project(tmp_path, command_line, monkeypatch):
    made = Project(tmp_path / "project")
    monkeypatch.chdir(made.folder)
    made.run = lambda *more: command_line("run", "checks/subject.py", "--claim", CLAIM, *more)
    return made


def typed(command, folder, keys=""):
    """As in a shell, which does not put its folder on `sys.path`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")} | {"PATH": path}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, input=keys, text=True, capture_output=True)
    return done.returncode, done.stdout + done.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_report_says_what_was_tested_in_the_same_bytes_for_the_same_checkout(project, tmp_path, monkeypatch):
    commit = project.commit()
    _, printed = project.run()
    [tested] = project.evidence()["subjects"]
    assert (tested["package"], tested["version"], tested["dirty"], tested["modules"]) == (
        "acme-bridge",
        "1.4.0",
        False,
        3,
    )
    assert tested["backends"] == [{"name": "multica", "origin": "delegate-check"}]
    first = contents(project.folder / "evidence")
    for text in (printed, *(first[Path(name)].decode() for name in ("evidence.md", "evidence.html", "junit.xml"))):
        assert all(fact in text for fact in ("acme-bridge 1.4.0", f"{commit} (clean)", tested["digest"]))
    monkeypatch.chdir(shutil.copytree(project.folder, tmp_path / "copy"))
    project.run("--jobs", 2)
    assert contents(tmp_path / "copy" / "evidence") == first


def test_merge_refuses_shards_of_different_code(project, command_line):
    project.commit()
    project.run("--shard", "1/2", "--out", "one")
    project.write("acme/adapter.py", FLAWED)
    project.run("--shard", "2/2", "--out", "two")
    assert project.evidence("two")["subjects"][0]["dirty"]
    code, printed = command_line("merge", "one", "two")
    assert code == 2 and "different code" in printed and not Path("evidence").exists()


def test_an_installed_adapter_is_named_by_its_distribution(project, tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    (record := site / "acme_sdk-2.5.dist-info").mkdir(parents=True)
    shutil.move("acme", site)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-sdk\nVersion: 2.5\n")
    (record / "RECORD").write_text("acme/__init__.py,,\nacme/adapter.py,,\n")
    typed(f"PYTHONPATH={shlex.quote(str(site))} delegate-check run checks/subject.py --claim {CLAIM}", project.folder)
    [tested] = project.evidence()["subjects"]
    assert (tested["package"], tested["version"], tested["modules"]) == ("acme-sdk", "2.5", 3)


def test_a_vendors_own_fake_is_marked(command_line):
    example = Path(__file__).parents[2] / "examples/own_backend/subject.py"
    assert "jobs (the vendor's own)" in command_line("run", example, "--claim", "executor.shape")[1]


def test_a_must_claim_that_used_to_pass_is_said_to_have_regressed(project):
    project.run("--baseline", "known.yaml", "--write-baseline")
    project.write("acme/adapter.py", FLAWED)
    code, printed = project.run("--baseline", "known.yaml")
    assert code == 1 and f"REGRESSED {CLAIM}" in printed and f"The gate fails: {CLAIM} failed." in printed


@pytest.mark.parametrize(
    ("subject", "out"),
    [("checks.subject", "evidence"), ("checks/subject.py", "../else where"), ("{outside}/subject.py", "-out")],
)
@pytest.mark.slow
def test_the_commands_of_the_page_fail_again_and_change_nothing(project, tmp_path, command_line, subject, out):
    project.write("acme/adapter.py", FLAWED)
    shutil.copytree("checks", tmp_path / "outside")
    _, printed = command_line("run", subject.format(outside=tmp_path / "outside"), "--claim", CLAIM, f"--out={out}")
    project.write("pyproject.toml", f'[tool.delegate-check]\nout = "{out}"\nrequire = "*"\n')
    folder = project.folder / out
    before = contents(folder)
    [row] = re.findall(rf'data-claim="{CLAIM}".*?</tbody>', before[Path("evidence.html")].decode(), re.DOTALL)
    repeat, replay = map(html.unescape, re.findall(r'class="command"><code>(.*?)</code>', row))
    assert Path(shlex.split(re.search("Replay: (.*)", printed)[1])[-1]).is_file() and "replay -" not in printed
    os.chdir(folder)
    for code, said in (typed(replay, folder), command_line(*shlex.split(repeat)[1:])):
        assert code == 1 and f"FAILED {CLAIM}" in said, said
    assert contents(folder) == before and not (folder / "evidence").exists()


def test_the_command_of_a_leak_runs_the_claim_that_showed_it(project, command_line):
    leak = "        print(request.task.isascii() or self.token)\n        handle ="
    project.write("acme/adapter.py", ADAPTER.replace("        handle =", leak))
    command_line("run", "checks/subject.py", "--claim=executor.task-arrives-intact", "--claim=executor.no-secret-leak")
    [row] = [row for row in project.evidence()["claims"] if row["status"] == "failed"]
    assert "--claim executor.no-secret-leak --claim executor.task-arrives-intact" in row["command"]
    assert command_line(*shlex.split(row["command"])[1:])[0] == 1


def test_a_replay_shows_logs_without_secrets_and_stops_at_a_breakpoint(project):
    noise = """\
        print("the token is", self.token[:6], end="")
        print(self.token[6:])
        logging.warning("sending %s", request.operation_id)
        breakpoint()
        handle ="""
    project.write("acme/adapter.py", FLAWED.replace("        handle =", noise))
    project.run()
    replay = f"DELEGATE_CHECK_WATCHDOG_SECONDS=1 delegate-check replay evidence/replays/{CLAIM}.yaml --logs"
    code, printed = typed(replay, project.folder, "p self.key * 2\nc\n")
    assert code == 1 and "multicamultica" in printed and "mul_" not in printed
    assert re.search(r"dispatch\(a\)\n.*out\| the token is \[secret\]\n.*sending op-a\n.*GET", printed), printed
    assert printed.count("sending op-a") == 1


def test_coverage_names_what_no_claim_reached_in_jobs_threads_and_merged_runs(project, command_line):
    project.run("--claim", "executor.shape", "--out", "plain")
    _, printed = project.run("--claim", "executor.shape", "--coverage", "--jobs", 2)
    assert project.evidence()["claims"] == project.evidence("plain")["claims"]
    assert re.findall(r"  (\S+:\d+) in (.*?):", printed) == [("acme/adapter.py:7", "tidy never ran, up to line 8")]
    assert "1 of 2 branches" in printed and "acme/adapter.py:7" in Path("evidence/evidence.html").read_text()
    command_line("run", "checks/subject.py", "--claim", "executor.shape", "--coverage", "--out", "less")
    command_line("merge", "less", "evidence", "--out", "merged")
    assert (
        "inherited from delegate_check.references.multica.MulticaExecutor" in printed and "deselected claims" in printed
    )
    assert "plain had no --coverage" in command_line("merge", "plain", "evidence", "--out", "mixed")[1]
    assert project.evidence("mixed")["coverage"] == project.evidence()["coverage"]
    assert (
        project.evidence("merged")["coverage"] == project.evidence()["coverage"] != project.evidence("less")["coverage"]
    )


def test_explore_gates_on_what_the_baseline_does_not_know(project, command_line):
    def explore(*more):
        return command_line("explore", "checks/subject.py", "--runs", 3, "--baseline", "known.yaml", *more)

    project.write("acme/adapter.py", FLAWED)
    project.write("known.yaml", "format: 1\npassed: [executor.shape]\n")
    code, printed = explore("--write-baseline")
    assert code == project.evidence()["gate"]["exit_code"] == 0 and "Newly excused: explore." in printed
    written = Path("known.yaml").read_text()
    assert "claim: explore." in written and "executor.shape" in written
    code, printed = project.run("--baseline", "known.yaml", "--write-baseline")
    assert code == 0 and "0 removed" in printed
    project.write("known.yaml", f"format: 1\nexcused: [{{claim: {CLAIM}, reason: Next week.}}]\n")
    code, printed = explore()
    assert code == 0 and f"As {CLAIM}: Next week." in printed


def test_a_blocked_claim_tells_the_story_of_a_cause_that_was_deselected(project, command_line):
    project.write("acme/adapter.py", FLAWED)
    _, printed = command_line("run", "checks/subject.py", "--claim", "executor.retry-creates-no-duplicate")
    for text in (printed, Path("evidence/evidence.md").read_text(), Path("evidence/junit.xml").read_text()):
        assert f"Blocked by {CLAIM}, which fails" in text and "Fix: " in text


def test_a_note_appears_only_under_the_failure_that_it_explains(command_line):
    claims = ["--claim", "multica.retry-after-close", "--claim", "multica.dispatch-starts-work"]
    _, printed = command_line("run", "delegate_check.conformance.multica.flawed", *claims)
    starts, retry = (re.findall("Note: (.{17})", story) for story in printed.split("FAILED ")[1:])
    assert (starts, retry) == (["No run was queued"], ["Multica's search "])


def test_explore_says_why_runs_gave_no_verdict(project, command_line):
    escaping = "\n    async def dispatch(self, request):\n        await asyncio.create_subprocess_exec('true')\n"
    project.write("acme/adapter.py", ADAPTER + escaping)
    code, printed = command_line("explore", "checks/subject.py", "--runs", 2)
    assert code == 3 and re.search(r"gave no verdict.\n +\d  unsupported: ", printed), printed
    assert "without a verdict" in Path("evidence/evidence.html").read_text()
