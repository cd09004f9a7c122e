"""A caller that asks its agent for no JSON. The expected output is what the real programs printed to a pipe."""

import subprocess

import pytest

from delegate_check import open_fake
from delegate_check.fakes.sandbox.replies import HttpError, Response, ShellCall

NOTE = Response((" NOTE\n",), ShellCall("echo OUT", "OUT\n"))
CALLER = """
import subprocess
from delegate_check import one_call

@one_call(backend="cli")
def subject(world, task):
    place = dict(cwd=world.cli.workdir, capture_output=True, check={checks_exit_code})
    return subprocess.run({command!r}, input=task.encode(), **place).stdout.decode()
"""
CLAIMS = (
    *("executor.collect-returns-result", "executor.remote-failure-is-not-success"),
    *("sandbox.needs-closing-event", "one_call.gets-over-blemishes"),
)


@pytest.mark.parametrize(
    ("command", "last", "exit_code", "printed"),
    [
        ("codex exec", Response(("  ANSWER\nline\n\n",)), 0, "  ANSWER\nline\n\n\n"),
        ("codex exec", HttpError(400, "REASON"), 1, ""),
        ("codex exec", Response(("HALF",), token_limit=True), 1, ""),
        ("opencode run", Response(("  ANSWER\nline\n\n",)), 0, "NOTE\nANSWER\nline\n"),
        ("opencode run", HttpError(400, "REASON"), 1, "NOTE\n"),
        ("opencode run", Response(("HALF",), token_limit=True), 0, "NOTE\nHALF\n"),
    ],
)
def test_what_is_printed(command, last, exit_code, printed):
    with open_fake("cli") as agents:
        agents.threads.autopilot = lambda _: [NOTE, last]
        place = {"cwd": agents.workdir, "env": {"PATH": agents.directory}, "capture_output": True, "text": True}
        done = subprocess.run(command.split(), input="The task.", **place)

    assert (done.returncode, done.stdout) == (exit_code, printed)
    assert "OUT\n" in done.stderr and ("REASON" in done.stderr) == isinstance(last, HttpError)


@pytest.mark.parametrize(
    ("command", "checks_exit_code"),
    [("codex exec", True), ("opencode run", True), ("claude -p", True), ("opencode run", False)],
)
def test_only_what_the_text_shows_is_demanded(command, checks_exit_code, verdicts, tmp_path):
    source = tmp_path / "caller.py"
    source.write_text(CALLER.format(command=command.split(), checks_exit_code=checks_exit_code))
    rows = verdicts(source, *CLAIMS)

    if checks_exit_code:
        assert {claim: rows[claim].message for claim in CLAIMS if rows[claim].status != "passed"} == {}
    else:
        assert rows["executor.remote-failure-is-not-success"].status == "failed"
