"""What becomes of a CLI when its session ends or times out, on both servers and both groups of routes."""

import asyncio

import pytest

from delegate_check.fakes.sandbox.replies import Response
from delegate_check.harness.service import Request

CODEX = "codex exec --json --skip-git-repo-check hello"
OPENCODE = "opencode run --format json hello"


def states(sandbox):
    return [turn.state for turn in sandbox.threads.turns]


@pytest.mark.parametrize(
    ("line", "state"),
    [
        (f"{OPENCODE} &", "killed"),
        (f"nohup {OPENCODE} &", "running"),
        (f"nohup {CODEX} &", "killed"),
        (f"nohup bash -c '{CODEX}; echo $? > exit' &", "killed"),
        (f"cd /tmp && nohup timeout 9999 {OPENCODE} &", "running"),
        (f"setsid {CODEX} &", "running"),
        (f"({CODEX} &)", "running"),
        (f"{CODEX} & disown", "running"),
    ],
)
@pytest.mark.parametrize("ending", ["evicted", "expired"])
def test_a_session_that_ends_takes_some_jobs_along(line, state, ending, sandbox, in_virtual_time):
    async def scenario():
        await sandbox.exec(line)
        await asyncio.sleep(3601 if ending == "expired" else 1)
        notes = [
            note for _ in range(10 if ending == "evicted" else 1) for note in (await sandbox.exec(":")).response.notes
        ]
        await asyncio.sleep(1)
        return any("SIGHUP" in note for note in notes)

    assert (in_virtual_time(scenario()), states(sandbox)) == (state == "killed", [state])


@pytest.mark.parametrize("limit", ["hard_timeout", "no_change_timeout"])
@pytest.mark.parametrize("successor", [False, True])
def test_only_the_successor_stops_a_command_at_a_timeout(limit, successor, sandbox, in_virtual_time):
    sandbox.shell.successor = successor

    async def scenario():
        first = await sandbox.exec(f"{CODEX}; touch after", **{limit: 5})
        second = await sandbox.exec("ls", id=first.session_id, timeout=1)
        return first.status, first.exit_code, second.status == "completed" and second.output

    assert in_virtual_time(scenario()) == ((limit, None, "") if successor else (limit, -1, False))
    assert states(sandbox) == ["killed" if successor else "running"]


def test_the_successor_shows_the_last_command_live_and_queues_nothing(sandbox, in_virtual_time):
    sandbox.shell.successor = True

    async def scenario():
        session = (await sandbox.exec("echo first")).session_id
        await sandbox.exec("echo live; sleep 500; echo end", id=session, async_mode=True)
        await asyncio.sleep(1)
        during, refused = await sandbox.post("shell/view", id=session), await sandbox.exec("true", id=session)
        await asyncio.sleep(500)
        after = await sandbox.post("shell/view", id=session)
        return during.output, refused.response.status, after.output, after.command

    assert in_virtual_time(scenario()) == ("live", 400, "live\nend", None)


@pytest.mark.parametrize(
    ("line", "status", "turns"),
    [
        (CODEX, "timed_out", []),
        (f"{CODEX} < /dev/null", "timed_out", ["killed"]),
        (f"{CODEX} > out &", "timed_out", ["killed"]),
        (f"cd /tmp && {CODEX} > out 2>&1 &", "timed_out", ["killed"]),
        (f"{CODEX} > out 2>&1 &", "completed", ["running"]),
    ],
)
def test_a_bash_command_has_open_input_and_lasts_while_anything_holds_its_pipes(
    line, status, turns, sandbox, in_virtual_time
):
    assert (in_virtual_time(sandbox.run(line, hard_timeout=5)).status, states(sandbox)) == (status, turns)


def test_a_bash_session_that_is_only_polled_expires_under_its_command(sandbox, in_virtual_time):
    async def scenario():
        session = (await sandbox.run(f"{CODEX} < /dev/null", async_mode=True)).session_id
        for _ in range(4):
            await asyncio.sleep(1000)
            status = (await sandbox.post("bash/output", session_id=session)).response.status
        return status

    assert (in_virtual_time(scenario()), states(sandbox)) == (404, ["killed"])


def test_bash_output_loses_its_middle(sandbox, in_virtual_time):
    output = in_virtual_time(sandbox.run("echo a" + "-" * 200 + "z", max_output_length=60)).stdout
    assert output == "a--\n\n... [output truncated: 197 characters omitted] ...\n\n-z\n"


@pytest.mark.parametrize(("size", "exit_code"), [(131_071, 0), (131_072, 126)])
@pytest.mark.parametrize(
    "line", ['opencode run --format json "$(cat /tmp/task)"', f'A="$(tail -c +3 /tmp/task)" {OPENCODE}']
)
def test_linux_refuses_a_long_argument_or_variable(size, exit_code, line, sandbox, in_virtual_time):
    sandbox.machine.files.write("/tmp/task", b"x" * size)
    sandbox.threads.autopilot = lambda turn: [Response(("ok",))]
    result = in_virtual_time(sandbox.exec(line))
    assert (result.exit_code, any("E2BIG" in note for note in result.response.notes)) == (exit_code, bool(exit_code))


@pytest.mark.parametrize(("line", "label"), [("true", "read"), ("sleep 9 &", "write")])
def test_closing_a_session_is_a_write_only_if_something_runs_in_it(line, label, sandbox, in_virtual_time):
    session = in_virtual_time(sandbox.exec(line)).session_id
    assert sandbox.label(Request("DELETE", f"/v1/shell/sessions/{session}")) == label
    assert sandbox.label(Request("POST", "/v1/shell/sessions/create", body=b"{}")) == "read"
