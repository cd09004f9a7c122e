"""`run --live` and `fidelity` from the command line, with `serve multica` as the real server."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from datetime import date

import httpx
import pytest

from delegate_check.cli import invoke

COMMAND = [sys.executable, "-m", "delegate_check"]
REFERENCE = "delegate_check.conformance.multica.subjects:reference"
PREFIX = "DELEGATE_CHECK_MULTICA_"
FORGETFUL = """
import os, uuid, dataclasses
from delegate_check import executor
from delegate_check.conformance.multica.subjects import ENV
from delegate_check.references.multica import MulticaExecutor

class Forgetful(MulticaExecutor):
    async def dispatch(self, request):
        assert "DELEGATE_CHECK_MULTICA_TOKEN" not in os.environ
        handle = await super().dispatch(dataclasses.replace(request, operation_id=uuid.uuid4().hex))
        return dataclasses.replace(handle, operation_id=request.operation_id)

subject = executor(backend="multica", env=ENV)(lambda world: Forgetful.from_environment())
"""
CREDULOUS = """
import httpx
from delegate_check import DelegationHandle, executor

class Credulous:
    key = "multica"
    status = collect = print

    def __init__(self, fake):
        headers = {"Authorization": f"Bearer {fake.token}", "X-Workspace-ID": fake.workspace_id}
        self.client = httpx.AsyncClient(base_url=fake.url, headers=headers)

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        marker = f"[{request.operation_id}]"
        hits = (await self.client.get("/api/issues/search", params={"q": marker})).json()["issues"]
        new = {"title": marker, "description": f"{request.task} {marker}"}
        issue = hits[0] if hits else (await self.client.post("/api/issues", json=new)).json()
        return DelegationHandle(request.operation_id, self.key, external_ref=issue["id"])

subject = executor(backend="multica")(lambda world: Credulous(world.multica))
"""
WORKSPACE_IN_THE_BODY = """
from delegate_check.conformance.multica.mutants import PutsTheWorkspaceInTheBody
from delegate_check.conformance.multica.subjects import declare

subject = declare(lambda world: PutsTheWorkspaceInTheBody.from_environment())
"""
MIXED = """
format: 1
id: acme.mixed
steps:
  - dispatch: {operation: a}
  - variants:
      filed: [multica.add-issues: {count: 2}, expect: {work_items: 1}]
      renamed: [multica.rename-prefix: {prefix: NEW}]
      flooded: [multica.add-issues: {count: 26}]
      halfway: [progress: {operation: a}, collect: {operation: a, outcome: refused}]
      finished: [finish: {operation: a}]
"""


class Served:
    def __init__(self, settings):
        self.settings = settings
        headers = {"Authorization": f"Bearer {settings['token']}", "X-Workspace-Slug": "acme"}
        self.client = httpx.Client(base_url=settings["url"], headers=headers, trust_env=False)
        self.earlier_count = self.client.get("/api/issues").json()["total"]

    def issues(self):
        """Those made during this test. The first issue is a person's, and must stay as it was."""
        issues = self.client.get("/api/issues?sort=created_at").json()["issues"]
        assert issues[0]["revision"] == 1
        return issues[self.earlier_count :]

    def runs(self):
        replies = [self.client.get(f"/api/issues/{issue['id']}/task-runs") for issue in self.issues()]
        return [run["status"] for reply in replies for run in reply.json()]


@pytest.fixture(scope="module")
def server_settings(tmp_path_factory):
    """One server for all tests, so that later ones meet what earlier ones left, as on a real one."""
    state = tmp_path_factory.mktemp("server") / "state.yaml"
    state.write_text("format: 1\nid: state\nsteps:\n  - multica.add-issues: {}\n")
    with subprocess.Popen([*COMMAND, "serve", "multica", "--scenario", state], stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


@pytest.fixture
def served(server_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("url", "token", "workspace_id"):
        monkeypatch.setenv(PREFIX + name.upper(), server_settings[name])
    server = Served(server_settings)
    yield server
    server.client.close()


@pytest.fixture
def run(capsys):
    return lambda *arguments: subprocess.CompletedProcess(arguments, invoke(list(arguments)), *capsys.readouterr())


def results(tmp_path):
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    return {
        (row["id"], row["against"]): row["reason"] or row["status"] for row in rows if row["reason"] != "deselected"
    }


@pytest.mark.slow
def test_without_allow_writes_nothing_is_made(run, served, tmp_path):
    done = run("run", REFERENCE, "--live", "--claim", "executor.shape", "--claim", "*.same-text-*")
    assert results(tmp_path) == {
        ("executor.shape", "simulated"): "passed",
        ("executor.shape", "live"): "passed",
        ("executor.same-text-two-operations", "simulated"): "passed",
        ("executor.same-text-two-operations", "live"): "needs",
    }
    assert any("simulated: passed" in line and "--allow-writes" in line for line in done.stdout.splitlines())
    assert (done.returncode, served.issues()) == (0, [])


@pytest.mark.slow
def test_a_correct_adapter_passes_under_faults_and_no_agent_starts(run, served, tmp_path):
    done = run("run", REFERENCE, "--live", "--allow-writes", "--claim", "*.retry-after-close", "--claim", "*-work")
    found = results(tmp_path)
    assert found["multica.retry-after-close", "live"] == "passed"
    assert found["multica.dispatch-starts-work", "live"] == "needs"
    assert (done.returncode, {issue["status"] for issue in served.issues()}, served.runs()) == (0, {"cancelled"}, [])


def test_a_flawed_adapter_fails_live_and_the_evidence_holds_nothing_private(run, served, tmp_path):
    (tmp_path / "forgetful.py").write_text(FORGETFUL)
    done = run("run", "forgetful.py", "--live", "--allow-writes", "--claim", "*.retry-creates-no-duplicate")
    assert (done.returncode, set(results(tmp_path).values())) == (1, {"failed"})
    assert {issue["status"] for issue in served.issues()} == {"cancelled"}
    assert "Operation a has 2 work items" in live_row(tmp_path, "executor.retry-creates-no-duplicate")["message"]
    written = [path.read_text() for path in (tmp_path / "evidence").rglob("*") if path.is_file()]
    assert not any(served.settings["token"] in text for text in (done.stdout, done.stderr, *written))
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    reads = [each for row in rows if row["against"] == "live" for each in row["timeline"] if each["status"] == 200]
    assert {read["response_body"] for read in reads} == {""}


@pytest.mark.slow
def test_a_named_agents_own_result_is_collected(run, served, tmp_path):
    flags = "--live", "--allow-writes", "--slow", "--agent", served.settings["agent_id"]
    done = run("run", REFERENCE, *flags, "--claim", "executor.collect-repeatable")
    assert (done.returncode, set(results(tmp_path).values()), served.runs()) == (0, {"passed"}, ["completed"])


def live_row(tmp_path, claim):
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    return next(row for row in rows if (row["id"], row["against"]) == (claim, "live"))


def test_people_file_and_quote_issues_which_are_cancelled_too(run, served, tmp_path):
    done = run("run", REFERENCE, "--live", "--allow-writes", "--claim", "multica.marker-is-exact")
    assert (done.returncode, set(results(tmp_path).values()), served.runs()) == (0, {"passed"}, [])
    assert live_row(tmp_path, "multica.marker-is-exact")["left_out"] == []
    assert "Why did this delegation stall?" in {issue["title"] for issue in served.issues()}
    assert {issue["status"] for issue in served.issues()} == {"cancelled"}


@pytest.mark.slow
def test_an_adapter_that_adopts_a_quotation_fails_live(run, served, tmp_path):
    (tmp_path / "credulous.py").write_text(CREDULOUS)
    steps = "{dispatch: {operation: b}}, {multica.quote: {operation: b, with_id: op-1}}"
    steps += ", {dispatch: {operation: a, id: op-1}}, {expect: {operation: a, work_items: 1}}"
    (tmp_path / "quoted.yaml").write_text(f"format: 1\nid: acme.quoted\nsteps: [{steps}]\n")
    run("run", "credulous.py", "--live", "--allow-writes", "--scenario", "quoted.yaml", "--claim", "acme.quoted")
    row = live_row(tmp_path, "acme.quoted")
    assert (row["status"], "no work item was made" in row["message"]) == ("failed", True), row["message"]


def test_variants_that_cannot_be_played_are_named_and_make_no_issue(run, served, tmp_path):
    (tmp_path / "mixed.yaml").write_text(MIXED)
    run("run", REFERENCE, "--live", "--allow-writes", "--scenario", "mixed.yaml", "--claim", "acme.mixed")
    row = live_row(tmp_path, "acme.mixed")
    assert (row["status"], len(served.issues())) == ("passed", 3)
    assert row["left_out"] == [
        "renamed (its step `multica.rename-prefix` cannot be played on a real server)",
        "flooded (its step `multica.add-issues` cannot be played on a real server)",
        "halfway (its step `progress` cannot be played on a real server)",
        "finished (needs --agent --slow)",
    ]


@pytest.mark.slow
def test_the_workspace_claims_run_without_an_agent(run, served, tmp_path):
    done = run("run", REFERENCE, "--live", "--allow-writes", "--claim", "multica.workspace-*")
    assert (done.returncode, set(results(tmp_path).values()), served.runs()) == (0, {"passed"}, [])
    row = live_row(tmp_path, "multica.workspace-on-create")
    assert row["live"]["server"] == served.settings["url"]
    assert abs(date.fromisoformat(row["live"]["date"]) - date.today()).days <= 1
    assert "made real issues, and started no agent" in row["evidence"]
    assert row["left_out"] == ["finished work (needs --agent --slow)"]


@pytest.mark.slow
def test_a_workspace_in_the_body_fails_without_an_agent(run, served, tmp_path):
    (tmp_path / "flawed.py").write_text(WORKSPACE_IN_THE_BODY)
    run("run", "flawed.py", "--live", "--allow-writes", "--claim", "multica.workspace-on-create")
    row = live_row(tmp_path, "multica.workspace-on-create")
    assert (row["status"], "missing or invalid workspace" in row["message"]) == ("failed", True)


def test_the_limit_on_requests_gives_no_verdict(run, served, tmp_path):
    done = run("run", REFERENCE, "--live", "--allow-writes", "--max-requests", "5", "--claim", "*.same-text-*")
    assert (done.returncode, results(tmp_path)["executor.same-text-two-operations", "live"]) == (3, "unsupported")
    assert {issue["status"] for issue in served.issues()} == {"cancelled"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_cancels_its_issue_and_its_run(served, tmp_path, number):
    steps = "[{dispatch: {operation: a}}, {wait: {seconds: 600}}]"
    (tmp_path / "long.yaml").write_text(f"format: 1\nid: acme.long\nsteps: {steps}\n")
    flags = "--live", "--allow-writes", "--slow", "--agent", served.settings["agent_id"]
    command = [*COMMAND, "run", REFERENCE, *flags, "--scenario", "long.yaml", "--claim", "acme.long"]
    # A test run in the background, or under nohup, would pass on its own deafness to the signal.
    previous = signal.signal(number, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(number, previous)
        while not served.issues() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert "1 issue made, 1 cancelled" in process.communicate(timeout=60)[1]
    assert (process.returncode, [issue["status"] for issue in served.issues()]) == (130, ["cancelled"])
    assert served.runs() == ["cancelled"]


def test_fidelity_finds_no_difference_and_tidies_up(run, served):
    done = run("fidelity", "--allow-writes")
    assert (done.returncode, "61 the same, 0 different, 1 not run" in done.stdout) == (0, True)
    assert [issue["status"] for issue in served.issues()] == ["cancelled"] * 3


def point_at(monkeypatch, fake, **changes):
    values = {"URL": fake.url, "TOKEN": fake.token, "WORKSPACE_ID": fake.workspace_id} | changes
    for name, value in values.items():
        monkeypatch.setenv(PREFIX + name, value.format(url=fake.url, token=fake.token, project=fake.project_id))


def test_fidelity_exits_1_on_a_difference(fake_multica, monkeypatch, capsys):
    point_at(monkeypatch, fake_multica)
    fake_multica.later_release = True
    assert invoke(["fidelity"]) == 1
    assert "DIFFERENT search without a match" in capsys.readouterr().out
    assert PREFIX + "TOKEN" not in os.environ


def test_fidelity_lists_what_an_outage_left_behind(fake_multica, monkeypatch, capsys):
    point_at(monkeypatch, fake_multica)
    fake_multica.fault("proxy-error", when="write", times="always", echo=True)
    assert invoke(["fidelity", "--allow-writes"]) == 3
    output = capsys.readouterr()
    assert "Left behind: ACME-1 (" in output.err
    assert fake_multica.token not in output.out + output.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"URL": "", "TOKEN": " "}, f"set {PREFIX}URL, {PREFIX}TOKEN."),
        ({"URL": "{token}"}, "must look like https://host"),
        ({"URL": "{url}/api"}, "without /api"),
        ({"TOKEN": "Bearer {token}"}, "the token alone"),
        ({"TOKEN": "mul_wrong"}, "refused the token"),
        ({"WORKSPACE_ID": "acme"}, "must be the workspace's UUID"),
        ({"WORKSPACE_ID": "{project}"}, "has no workspace"),
        ({"PROJECT_ID": "0" * 32}, "has no project"),
    ],
)
def test_bad_settings_are_one_message(fake_multica, monkeypatch, capsys, changes, message):
    point_at(monkeypatch, fake_multica, **changes)
    assert invoke(["fidelity"]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert fake_multica.token not in error


def test_a_server_that_is_down_is_one_message(fake_multica, monkeypatch, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        point_at(monkeypatch, fake_multica, URL=f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert invoke(["fidelity"]) == 2
    assert "did not answer (ConnectError" in capsys.readouterr().err


def test_the_flags_for_writing_need_live(capsys):
    assert invoke(["run", REFERENCE, "--allow-writes"]) == 2
    assert "go with --live" in capsys.readouterr().err
