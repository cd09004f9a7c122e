"""A Node subject runs in virtual time under every command, and on loopback where its Node cannot be simulated."""

import json
import os
import shutil
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")]

_IGNORES_THE_ENDING = """\
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async ({ cli }, task) => {
  const child = spawn("claude", ["--print"], { cwd: cli.workdir, stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.end(task);
  return `${await text(child.stdout)} (${crypto.randomUUID()} at ${Date.now()})`;
});
"""
CLAIM = "executor.remote-failure-is-not-success"


@pytest.fixture
def subject(tmp_path):
    (tmp_path / "subject.mjs").write_text(_IGNORES_THE_ENDING)
    return "subject.mjs"


def evidence(folder="evidence"):
    found = json.loads(Path(folder, "evidence.json").read_text())
    return found["subjects"][0], next(row for row in found["claims"] if row.get("reason") != "deselected")


def test_a_failure_has_the_same_bytes_twice_and_replays(command_line, subject):
    outputs = []
    for _ in range(2):
        assert command_line("run", subject, "--claim", CLAIM, "--jobs", "1")[0] == 1
        outputs.append(Path("evidence/evidence.json").read_bytes())
    _, row = evidence()
    assert outputs[0] == outputs[1]
    assert (row["status"], row["against"]) == ("failed", "simulated")
    assert " at 1800000" in row["message"]

    code, printed = command_line("replay", f"evidence/replays/{CLAIM}.yaml")
    assert code == 1
    assert row["message"] in printed


def test_a_node_without_the_bindings_runs_on_loopback_and_the_evidence_says_so(
    command_line, subject, tmp_path, monkeypatch
):
    (tmp_path / "bin").mkdir()
    hides_internals = f'#!/bin/sh\n[ "$1" = --expose-internals ] && shift\nexec "{shutil.which("node")}" "$@"\n'
    (tmp_path / "bin/node").write_text(hides_internals)
    (tmp_path / "bin/node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    code, printed = command_line("run", subject, "--claim", "one_call.starts-the-work")
    assert code == 0, printed
    provenance, row = evidence()
    assert (row["status"], row["against"]) == ("passed", "loopback")
    assert "cannot be simulated" in provenance["fallback"]
    assert provenance["fallback"] in printed


@pytest.mark.parametrize(("fields", "status"), [("{ output }", "passed"), ("{}", "failed")])
def test_the_reason_may_be_in_a_field_of_the_error(command_line, tmp_path, fields, status):
    start = _IGNORES_THE_ENDING.partition("  return")[0]
    end = f"""
      const [output, code] = await Promise.all([text(child.stdout), new Promise((done) => child.on("exit", done))]);
      if (code) throw Object.assign(new Error("It failed."), {fields});
      return output;
    }});"""
    (tmp_path / "subject.mjs").write_text(start + end)
    command_line("run", "subject.mjs", "--claim", "executor.reason-*", "--jobs", "1")
    assert evidence()[1]["status"] == status


def test_the_tools_for_python_are_refused(command_line, subject):
    code, printed = command_line("run", subject, "--coverage")
    assert code == 2
    assert "needs a Python subject" in printed
