"""The same subject code starts fake programs in a simulation, and from PATH in real life."""

import asyncio
import inspect
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from delegate_check.fakes.mounts.path import PathMount
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.subprocesses import Children
from delegate_check.harness.workers import Launch

PIPE = subprocess.PIPE


async def copy(invocation):
    invocation.write_stdout(await invocation.read_stdin())
    invocation.write_stderr(f"{invocation.argv[1:]} {invocation.env.get('NAME')} {invocation.cwd}".encode())
    return 3


async def tick(invocation):
    for number in range(3):
        invocation.write_stdout(b"%d\n" % number)
        await asyncio.sleep(float(invocation.argv[1]))
    return 0


async def prompt(invocation):
    invocation.write_stdout(b">")
    invocation.write_stdout(await invocation.read_stdin())
    return 0


PROGRAMS = {"copy": copy, "tick": tick, "prompt": prompt}


def simulated(function):
    runtime = SimulatedRuntime(0)

    class Guest:
        async def go(self):
            return await as_coroutine(function)

    async def main():
        Children(runtime.kernel, PROGRAMS, runtime.kernel.end)
        return await (await runtime.launch("main", Launch(Guest))).call("go", {}, within_seconds=86400)

    reply = runtime.run(main)
    assert reply.returned, str(reply)
    return reply.value


def on_path(function):
    defects = []

    async def main():
        mounts.append(PathMount(PROGRAMS, defects.append))
        patch.setenv("PATH", f"{mounts[0].directory}{os.pathsep}{os.environ['PATH']}")
        return await as_coroutine(function)

    mounts = []
    with pytest.MonkeyPatch.context() as patch:
        result = asyncio.run(main())
    mounts[0].close()
    assert not defects
    return result


def as_coroutine(function):
    return function() if inspect.iscoroutinefunction(function) else asyncio.to_thread(function)


both = pytest.mark.parametrize("run", [simulated, on_path])


@both
def test_arguments_variables_streams_and_exit_code_arrive(run, tmp_path):
    text = "é\u2028" * 100_000

    def subject():
        options = {"env": {**os.environ, "NAME": "n"}, "cwd": tmp_path, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([shutil.which("copy"), "a b", ""], input=text, **options)

    result = run(subject)
    assert (result.stdout, result.stderr, result.returncode) == (text, f"['a b', ''] n {tmp_path}", 3)


@both
def test_the_program_that_which_names_can_be_looked_at(run):
    assert run(lambda: os.path.isfile(path := shutil.which("copy")) and os.access(path, os.X_OK))


@both
def test_psutil_knows_who_lives(run):
    def subject():
        with subprocess.Popen(["copy"], stdin=subprocess.PIPE) as child:
            seen = [psutil.pid_exists(os.getpid()), psutil.pid_exists(child.pid)]
        return [*seen, psutil.pid_exists(child.pid)]

    assert run(subject) == [True, True, False]


@both
def test_asyncio_pipes_carry_more_than_they_hold(run):
    async def subject():
        child = await asyncio.create_subprocess_exec("copy", stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT)
        return (await child.communicate(b"x" * 300_000))[0].count(b"x" * 1000), child.returncode

    assert run(subject) == (300, 3)


@both
def test_files_and_blocking_pipes_work_as_streams(run, tmp_path):
    def subject():
        with (
            open(tmp_path / "out", "wb") as out,
            subprocess.Popen(["copy"], stdin=PIPE, stdout=out, stderr=PIPE) as child,
        ):
            child.stdin.write(b"x" * 300_000)
            child.stdin.close()
            return child.stderr.read()[:2]

    assert run(subject) == b"[]"
    assert (tmp_path / "out").stat().st_size == 300_000


@both
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_group_ends_a_child(run, number):
    async def subject():
        child = await asyncio.create_subprocess_exec("tick", "600", stdout=PIPE, start_new_session=True)
        first = await child.stdout.readline()
        os.killpg(os.getpgid(child.pid), number)
        return first, await child.stdout.read(), await child.wait()

    assert run(subject) == (b"0\n", b"", -number)


def test_lines_arrive_as_they_are_printed_in_virtual_time():
    def subject():
        started = time.monotonic()
        with subprocess.Popen(["tick", "600"], stdout=PIPE, text=True) as child:
            return [(line, time.monotonic() - started) for line in child.stdout], child.wait()

    assert simulated(subject) == ([("0\n", 0), ("1\n", 600), ("2\n", 1200)], 0)


def test_a_timeout_kills_the_child_in_virtual_time():
    def subject():
        started = time.monotonic()
        with pytest.raises(subprocess.TimeoutExpired) as expired:
            subprocess.run(["tick", "600"], capture_output=True, timeout=900)
        return expired.value.stdout, round(time.monotonic() - started)

    assert simulated(subject) == (b"0\n1\n", 900)


def test_a_child_waits_for_an_open_input_and_for_an_unread_output():
    def subject():
        child = subprocess.Popen(["copy"], stdin=PIPE, stdout=PIPE)
        child.stdin.write(b"x" * 300_000)
        for release in (child.stdin.close, child.stdout.read):
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(60)
            release()
        return child.wait(60)

    assert simulated(subject) == 3


@pytest.mark.parametrize(
    ("argv", "message"), [(["copy", "x" * 131_072], "Argument list too long"), (["true"], "tried to start")]
)
def test_what_cannot_start_raises(argv, message):
    async def subject():
        with pytest.raises(OSError) as raised:
            await asyncio.create_subprocess_exec(*argv)
        return str(raised.value)

    assert message in simulated(subject)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_a_child_that_outlives_the_run_leaves_no_descriptor():
    async def subject():
        await asyncio.create_subprocess_exec("copy", stdin=PIPE, stdout=PIPE, stderr=PIPE)
        await asyncio.sleep(1)

    simulated(subject)
    before = len(os.listdir("/proc/self/fd"))
    simulated(subject)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_input_does_not_overtake_an_earlier_signal():
    def subject():
        with subprocess.Popen(["prompt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
            child.stdout.read(1)
            child.send_signal(signal.SIGSTOP)  # As on a busy machine, the stub is slow to report the next signal.
            child.terminate()
            child.stdin.write(b"too late")
            child.stdin.close()
            time.sleep(0.2)
            child.send_signal(signal.SIGCONT)
            return child.stdout.read(), child.wait()

    assert on_path(subject) == (b"", -signal.SIGTERM)
