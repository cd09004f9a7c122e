"""What a subject that starts a coding agent finds on its own machine: processes, /proc, a shell and git."""

import asyncio
import os
import pty
import signal
import subprocess
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace

import anyio
import psutil
import pytest

from delegate_check.fakes.mounts.path import PathMount
from delegate_check.fakes.sandbox.local_shell import HELPERS, LAUNCHERS, LocalShell
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness import program_io
from delegate_check.harness.agent_redirect import redirect_agents
from delegate_check.harness.programs import FAKES_VARIABLE
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.subprocesses import Children
from delegate_check.harness.workers import Launch

CODEX = "codex exec --json --skip-git-repo-check task"
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
VERSION = "2.1.358 (Claude Code)\n"


def new_sandbox():
    return FakeSandbox(SimpleNamespace(now=time.time), Random(0))


def simulated(subject):
    """What `subject` returns, the state of each turn then, and what the fakes lacked."""
    runtime, sandbox = SimulatedRuntime(0), new_sandbox()

    class Guest:
        async def go(self):
            return await asyncio.to_thread(subject)

    async def main():
        shell = dict.fromkeys(LAUNCHERS | HELPERS, LocalShell(sandbox.machine))
        Children(runtime.kernel, sandbox.machine.programs | shell, runtime.kernel.end)
        reply = await (await runtime.launch("main", Launch(Guest))).call("go", {}, within_seconds=600)
        assert reply.returned, str(reply)
        await asyncio.sleep(1)
        return reply.value, [turn.state for turn in sandbox.threads.turns], sandbox.machine.gaps

    return runtime.run(main)


def on_loopback(subject):
    async def main():
        mounts.append(PathMount(new_sandbox().machine.programs, defects.append))
        patch.setenv("PATH", f"{mounts[0].directory}{os.pathsep}{os.environ['PATH']}")
        patch.setenv(FAKES_VARIABLE, str(mounts[0].directory))
        patch.setattr(subprocess.Popen, "_execute_child", subprocess.Popen._execute_child)
        redirect_agents()
        return await asyncio.to_thread(subject)

    mounts, defects = [], []
    with pytest.MonkeyPatch.context() as patch:
        value = asyncio.run(main())
    mounts[0].close()
    return value, [], defects


def output_of(command, **options):
    return subprocess.run(command, shell=isinstance(command, str), capture_output=True, text=True, **options).stdout


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The only folder that the subject may change."""
    (folder := tmp_path / "own").mkdir()
    monkeypatch.setattr(program_io, "writable_root", lambda: str(folder))
    return folder


@pytest.mark.parametrize("run", [simulated, on_loopback])
def test_every_way_to_start_an_agent_reaches_the_fake(run, tmp_path):
    bundled = tmp_path / "claude"
    bundled.write_text("#!/bin/sh\necho the real one\n")
    bundled.chmod(0o755)
    commands = [
        [str(bundled), "--version"],
        ["env", "-i", "A=1", str(bundled), "--version"],
        ["pnpm", "dlx", "@anthropic-ai/claude-code", "--version"],
        ["timeout", "60", "claude", "--version"],
        "npx -y @anthropic-ai/claude-code@latest --version",
    ]

    assert run(lambda: [output_of(command) for command in commands]) == ([VERSION] * len(commands), [], [])


def test_npx_runs_any_other_package_itself(tmp_path, monkeypatch):
    (tmp_path / "npx").write_text('#!/bin/sh\necho "really $1"\n')
    (tmp_path / "npx").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    assert on_loopback(lambda: output_of(["npx", "tsx"]))[0] == "really tsx\n"


def test_an_agent_can_be_read_through_a_terminal():
    def subject():
        ours, theirs = pty.openpty()
        with subprocess.Popen("claude --version", shell=True, stdin=theirs, stdout=theirs):
            text = os.read(ours, 100)
        os.close(ours), os.close(theirs)
        return text.decode()

    assert simulated(subject)[0] == VERSION.replace("\n", "\r\n")


@pytest.mark.parametrize("command", [CODEX.split(), ["sh", "-c", f"{CODEX}; echo $?"]])
@pytest.mark.parametrize("whole_tree", [True, False])
def test_killing_stops_the_work_only_if_psutil_takes_the_whole_tree(command, whole_tree):
    def subject():
        parent = psutil.Process(subprocess.Popen(command, **QUIET).pid)
        time.sleep(5)
        assert parent.is_running() and psutil.Process().children() == [parent]
        assert (parent.cmdline(), round(time.time() - parent.create_time())) == (command, 5)
        with pytest.raises(psutil.TimeoutExpired):
            parent.wait(1)
        victims = [parent, *(parent.children(recursive=True) if whole_tree else [])]
        for victim in victims:
            victim.kill()
        assert psutil.wait_procs(victims, timeout=3)[1] == []
        return parent.returncode, parent.is_running()

    value, states, _ = simulated(subject)

    assert (list(value), states) == ([-signal.SIGKILL, False], ["killed" if whole_tree else "running"])


@pytest.mark.parametrize("line", ["kill {pid}", "pkill -9 -f codex", "pkill -P {pid}"])
def test_the_commands_that_signal_find_the_subjects_children(line):
    def subject():
        child = subprocess.Popen(CODEX.split(), **QUIET)
        time.sleep(5)
        return subprocess.run(line.format(pid=child.pid).split()).returncode

    assert simulated(subject) == (0, ["killed"], [])


def test_a_restarted_process_can_use_anyios_threads():
    """claude-agent-sdk looks for its bundled program in one."""
    runtime = SimulatedRuntime(0)

    class Guest:
        async def go(self):
            return await anyio.to_thread.run_sync(str, 42)

    async def main():
        values = []
        for name in ("first", "second"):
            worker = await runtime.launch(name, Launch(Guest))
            values.append((await worker.call("go", {}, within_seconds=5)).value)
            worker.crash()
        return values

    assert runtime.run(main) == ["42", "42"]


def test_a_group_outlives_its_leader():
    def subject():
        child = subprocess.Popen(f"{CODEX} &", shell=True, start_new_session=True, **QUIET)
        child.wait()
        time.sleep(5)
        os.killpg(child.pid, signal.SIGKILL)

    assert simulated(subject)[1] == ["killed"]


def test_a_program_that_a_shell_has_become_traps_its_signals():
    def subject():
        child = subprocess.Popen(["bash", "-c", "claude -p task"], **QUIET)
        time.sleep(5)
        child.terminate()
        return child.wait()

    assert simulated(subject)[:2] == (128 + signal.SIGTERM, ["killed"])


def test_proc_lists_the_simulated_processes_and_no_real_one():
    def subject():
        child = subprocess.Popen(["claude", "-p", "task"], env={"A": "1"}, **QUIET)
        folder = Path("/proc", str(child.pid))
        assert sorted(os.listdir("/proc")) == [str(os.getpid()), str(child.pid)]
        assert (folder / "environ").read_bytes() == b"A=1\0"
        assert (folder / "stat").read_text().split()[1:4] == ["(claude)", "S", str(os.getpid())]
        assert os.getpgid(child.pid) == os.getpgrp()
        child.kill()
        child.wait()
        return folder.exists()

    assert simulated(subject)[0] is False


def test_the_shell_changes_files_in_the_subjects_own_folder(own):
    line = "mkdir -p a/b && echo 0 > a/new && mv a/new exit && test -s exit && ls a && rm -r a && cat exit"

    assert simulated(lambda: output_of(line, cwd=own)) == ("b\n0\n", [], [])
    assert os.listdir(own) == ["exit"]


@pytest.mark.parametrize(
    "line",
    [
        *("rm ../users/file", "rm -rf link/file", "mv link/file .", "mv mine ../users", "chmod +x link/file"),
        *("rm -rf ../own", "git -C link init", "git init ../users", "git -C link diff --output=file"),
    ],
)
def test_the_shell_changes_nothing_else(line, own):
    (users := own.parent / "users").mkdir()
    (users / "file").write_text("kept")
    (own / "mine").touch()
    (own / "link").symlink_to(users)

    assert simulated(lambda: output_of(line, cwd=own))[2]
    assert [(file.name, file.read_text(), file.stat().st_mode & 0o111) for file in users.iterdir()] == [
        ("file", "kept", 0)
    ]
    assert sorted(os.listdir(own)) == ["link", "mine"]


def test_git_answers_and_names_what_it_will_not_do(own):
    def subject():
        (own / "new.txt").touch()
        commands = ["init -q", "rev-parse --is-inside-work-tree", "status --porcelain", "push"]
        return [output_of(["git", *command.split()], cwd=own) for command in commands]

    answers, _, gaps = simulated(subject)

    assert answers == ["", "true\n", "?? new.txt\n", ""]
    assert gaps == ["`git push` in a simulation. --runtime loopback can run it"]
