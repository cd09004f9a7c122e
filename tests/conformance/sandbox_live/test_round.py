import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from delegate_check.cli import invoke

pytestmark = pytest.mark.slow

ARGUMENTS = ["--jobs", "1", "--live", "--claim", "sandbox.real-round"]
REFERENCES = "delegate_check.conformance.sandbox.subjects"
HEAD = """
import re
from delegate_check import DelegationHandle, DelegationResult
from delegate_check.conformance.sandbox.subjects import build, declare
from delegate_check.references.sandbox import CodexExecutor

subject = declare(lambda world: build(Adapter, world))

class Adapter(CodexExecutor):
"""


def live_rows(source, *flags):
    invoke(["run", source, *ARGUMENTS, *flags])
    return [row for row in json.loads(Path("evidence/evidence.json").read_text())["claims"] if row["against"] == "live"]


def test_each_reference_plays_a_round_and_leaves_nothing(served, capsys):
    rows = live_rows(REFERENCES, "--allow-writes")
    assert [(row["status"], row["live"]["server"]) for row in rows] == [("passed", served.url)] * 3
    assert "the answer in codex's events" in rows[0]["evidence"]
    assert ("fake" in json.dumps(rows), "--real-clis" in rows[0]["command"]) == (False, False)
    assert served.sessions() == ["delegations"]
    assert served.run(f"ls {served.workdir}; ls /home/gem/user-data/delegations") == ""
    printed = "".join(capsys.readouterr())
    assert ("Left behind" in printed, served.token in printed) == (False, False)


def test_without_allow_writes_no_round_is_played(served, capsys):
    [row] = live_rows(f"{REFERENCES}:codex")
    assert (row["reason"], "--allow-writes" in row["message"]) == ("needs", True)
    assert "Live: 1 request; read-only." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("methods", "result", "message"),
    [
        (
            "    def result(self, outcome): return DelegationResult(text='Started.')",
            "failed",
            "codex answered 'The task is done.'",
        ),
        (
            "    async def collect(self, handle): return DelegationResult(text='The task is done.')",
            "not_exercised",
            "No answer of a CLI came back",
        ),
        (
            "    async def start(self, session, turn): await self.client.post('/v1/shell/exec', {'cmd': 'codex'})",
            "failed",
            "answered POST /v1/shell/exec with 422",
        ),
    ],
)
def test_only_the_clis_own_answer_passes(served, methods, result, message):
    Path("adapter.py").write_text(HEAD + methods)
    [row] = live_rows("adapter.py", "--allow-writes")
    assert (row["reason"] or row["status"], message in row["message"]) == (result, True), row["message"]
    assert served.sessions() == ["delegations"]


def test_an_interruption_does_not_wait_for_a_command_and_closes_its_session(served):
    Path("adapter.py").write_text(HEAD + "    async def start(self, session, turn): await self.client.run('sleep 600')")
    command = [sys.executable, "-m", "delegate_check", "run", "adapter.py", *ARGUMENTS, "--allow-writes"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while "sleep 600" not in served.client.get("/v1/shell/sessions").text and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, served.sessions()) == (130, ["delegations"])
    assert "may still be running" in errors
