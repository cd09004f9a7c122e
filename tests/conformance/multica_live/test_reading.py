"""`run --live` without `--allow-writes`: the claims about reads, on an issue that exists."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from delegate_check.cli import invoke

pytestmark = pytest.mark.slow

REFERENCE = "delegate_check.conformance.multica.subjects:reference"
PREFIX = "DELEGATE_CHECK_MULTICA_"
PRIVATE = ("Takeover", "Confidential", "Buy them in May")
HEAD = """
import dataclasses, os, sys, httpx
from delegate_check import DelegationHandle, DelegationResult
from delegate_check.conformance.multica.subjects import declare
from delegate_check.references.multica import MulticaExecutor

subject = declare(lambda world: Adapter.from_environment())

class Adapter(MulticaExecutor):
"""


@pytest.fixture
def real(fake_multica, tmp_path, monkeypatch):
    """The newer of its two issues has a result."""
    monkeypatch.chdir(tmp_path)
    for name in ("url", "token", "workspace_id"):
        monkeypatch.setenv(PREFIX + name.upper(), getattr(fake_multica, name))
    board = fake_multica.board
    board.add_issue(*PRIVATE[:2])
    issue = board.add_issue(*PRIVATE[:2])
    board.update(issue.id, assignee_type="agent", assignee_id=fake_multica.agent_id)
    board.start_run(issue.id)
    board.comment(issue.id, PRIVATE[2], author="agent")
    board.complete_run(issue.id, PRIVATE[2])
    board.update(issue.id, status="in_review")
    revisions = [one.revision for one in board.issues()]
    yield fake_multica
    assert [one.revision for one in board.issues()] == revisions


def live_rows(methods, *claims, flags=()):
    """Of the reference, with those methods in place of its own."""
    Path("adapter.py").write_text(HEAD + (methods or "    pass"))
    invoke(["run", "adapter.py", "--jobs", "1", "--live", *flags, *(f"--claim=*.{claim}" for claim in claims)])
    rows = json.loads(Path("evidence/evidence.json").read_text())["claims"]
    return [row for row in rows if row["against"] == "live" and row["reason"] != "deselected"]


def test_reads_pass_on_a_delivered_issue_and_say_what_they_tried(real):
    rows = live_rows("", "collect-repeatable", "status-follows-remote", "reads-do-not-write", "workspace-on-reads")
    assert [row["status"] for row in rows] == ["passed"] * 4
    for row in rows:
        assert "read the existing issue ACME-2, and wrote nothing" in row["evidence"]
        assert (row["live"]["server"], bool(row["left_out"]), "fake" in json.dumps(row)) == (real.url, True, False)


def test_a_named_issue_without_a_result_serves_only_the_claims_that_need_none(real):
    repeatable, workspace = live_rows("", "collect-repeatable", "workspace-on-reads", flags=["--issue", "acme-1"])
    assert (repeatable["reason"], repeatable["live"]) == ("needs", None)
    assert (workspace["status"], "ACME-1" in workspace["evidence"]) == ("passed", True)
    assert workspace["command"].endswith("--live --issue acme-1")


def test_an_adapter_with_handles_and_checks_of_its_own_passes(real):
    methods = """
    def handle_for(self, request, issue):
        return DelegationHandle(request.operation_id, self.key, external_ref="board/" + issue["identifier"])

    async def fetch(self, handle):
        issue = await super().fetch(dataclasses.replace(handle, external_ref=handle.external_ref.split("/")[1]))
        assert self.owns(issue, handle.operation_id)
        return issue
    """
    assert [row["status"] for row in live_rows(methods, "collect-repeatable")] == ["passed"]


@pytest.mark.parametrize(
    ("word", "passes"),
    [('"work-" + await super().status(handle)', True), ('await super().status(handle) and "todo"', False)],
)
def test_a_status_may_be_the_adapters_own_word_but_not_a_wrong_one(real, word, passes):
    [row] = live_rows(f"    async def status(self, handle): return {word}", "status-follows-remote")
    assert (row["status"] == "passed") == passes, row["message"]


def test_a_wrong_result_does_not_pass(real):
    methods = "    def result(self, issue, comment): return DelegationResult(text=issue['description'])"
    assert [row["status"] for row in live_rows(methods, "collect-returns-result")] == ["failed"]


@pytest.mark.parametrize(("reader", "status"), [("call", "passed"), ("send", "failed")])
def test_faults_are_tried_on_an_issue_whose_result_we_do_not_know(real, reader, status):
    methods = f"""
    async def collect(self, handle):
        await self.{reader}("GET", "/api/issues/" + handle.external_ref, None, body=None)
        return await super().collect(handle)
    """
    [row] = live_rows(methods, "transport-errors-are-structured", flags=["--issue", "ACME-1"])
    assert row["status"] == status


def test_a_write_is_refused_and_fails_the_claim_about_writes(real):
    methods = """
    async def collect(self, handle):
        result = await super().collect(handle)
        await self.call("PUT", f"/api/issues/{handle.external_ref}", body={"status": "done"})
        return result
    """
    repeatable, writes = live_rows(methods, "collect-repeatable", "reads-do-not-write")
    assert (writes["status"], "collect(a) tried to write, with PUT" in writes["message"]) == ("failed", True)
    assert repeatable["blocked_by"] == ["executor.reads-do-not-write"]


def test_a_read_without_the_workspace_fails(real):
    methods = """
    async def send(self, method, path, parameters, body):
        self.forgets = path.endswith("task-runs")
        return await super().send(method, path, parameters, body)

    def headers(self, method):
        return dict(list(super().headers(method).items())[: 1 if self.forgets else 2])
    """
    assert [row["status"] for row in live_rows(methods, "workspace-on-reads")] == ["failed"]


def test_an_adapter_that_never_asks_the_server_does_not_pass(real):
    methods = """
    async def status(self, handle):
        return "done"

    async def collect(self, handle):
        return DelegationResult(text="Fine.")
    """
    assert [row["reason"] for row in live_rows(methods, "reads-do-not-write")] == ["not_exercised"]


def test_other_peoples_text_reaches_no_report(real, capsys):
    methods = """
    async def collect(self, handle):
        seen = [await self.call("GET", "/api/issues"), await super().collect(handle)]
        print(seen)
        raise ValueError(seen[1].text + str([(one["title"], one["description"]) for one in seen[0]["issues"]]))
    """
    [row] = live_rows(methods, "collect-repeatable")
    written = [path.read_text() for path in Path("evidence").rglob("*") if path.is_file()]
    assert row["status"] != "passed"
    assert "ValueError" in json.dumps(row)
    assert [word for word in PRIVATE for text in (*capsys.readouterr(), *written) if word in text] == []


def test_a_subject_with_its_own_address_and_token_cannot_go_around_the_rules(real):
    methods = f"""
    async def dispatch(self, request):
        headers = {{"Authorization": "Bearer {real.token}", "X-Workspace-ID": "{real.workspace_id}"}}
        httpx.put("{real.url}/api/issues/ACME-1", json={{"title": "Mine"}}, headers=headers, trust_env=False)
        return await super().dispatch(request)
    """
    [row] = live_rows(methods, "handle-binds-operation", flags=["--allow-writes"])
    assert (row["reason"], "tried to connect to 127.0.0.1" in row["refusals"][0]) == ("unsupported", True)


@pytest.mark.parametrize("flags", [["--live"], []])
def test_the_subject_is_not_imported_here_and_gets_no_token_of_ours(real, monkeypatch, flags):
    monkeypatch.setenv("DELEGATE_CHECK_SANDBOX_TOKEN", "sbx_0123456789")
    guard = "assert not [name for name in os.environ if name.endswith('_TOKEN') and 'DELEGATE' in name]"
    Path("adapter.py").write_text(f"{HEAD}    {guard}\n    assert os.getpid() != {os.getpid()}\n")
    command = ["run", "adapter.py", "--jobs", "1", *flags, "--claim=*.workspace-on-reads"]
    with mock.patch.dict(os.environ):  # A command takes the tokens out of its own variables.
        assert invoke([*command, f"--pass-env={PREFIX}TOKEN"]) == 2
    assert invoke(command) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--issue", "ACME-9"], "no issue with the reference"),
        (["--issue", "../tokens"], "such as ACME-12"),
        (["--allow-connect", "localhost:{port}"], "go around the rules"),
    ],
)
def test_bad_flags_are_one_message(real, capsys, flags, message):
    flags = [flag.format(port=real.url.rpartition(":")[2]) for flag in flags]
    assert invoke(["run", REFERENCE, "--jobs", "1", "--live", "--claim", "executor.shape", *flags]) == 2
    assert message in capsys.readouterr().err
