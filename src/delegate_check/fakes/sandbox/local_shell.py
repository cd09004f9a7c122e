"""The shell and its commands on the subject's own machine."""

import asyncio
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from signal import SIGKILL

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.shell.context import Context, Streams, reader_of
from delegate_check.fakes.sandbox.shell.interpreter import run_line
from delegate_check.fakes.sandbox.shell.launching import COMMANDS, become
from delegate_check.fakes.sandbox.shell.machine import Machine
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.program_io import HostFiles
from delegate_check.harness.programs import FIRST_INNER_PID, PIECE_BYTES, Invocation, Program

LAUNCHERS = frozenset({"bash", "dash", "env", "nice", "nohup", "setsid", "sh", "stdbuf", "timeout"})
HELPERS = (COMMANDS | {"git"}) - LAUNCHERS - {"command"}
"""The programs that start no other."""


class _LocalFiles(HostFiles, MemoryFiles):
    """The host's files. Only those in the subject's own folders can be changed."""

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_executable(self, path: str) -> bool:
        return os.access(path, os.X_OK)

    def make_directory(self, path: str) -> None:
        self.writable(path).mkdir()

    def make_directories(self, path: str) -> None:
        self.writable(path).mkdir(parents=True, exist_ok=True)

    def appender(self, path: str, *, truncate: bool) -> Callable[[bytes], None]:
        def add(data: bytes, mode: str = "ab") -> None:
            with self.writable(path).open(mode) as file:
                file.write(data)

        add(b"", "wb" if truncate else "ab")
        return add

    def is_empty(self, path: str) -> bool:
        return not os.path.getsize(path)

    def names_in(self, path: str) -> list[str]:
        return os.listdir(path) if os.path.isdir(path) else []

    def set_executable(self, path: str, executable: bool) -> None:
        if (file := self.writable(path)).is_file():
            mode = file.stat().st_mode
            file.chmod(mode | stat.S_IXUSR if executable else mode & ~0o111)

    def remove(self, path: str) -> None:
        entry = self._entry(path)
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()

    def rename(self, source: str, target: str) -> None:
        self._entry(source).rename(self._entry(target))

    def _entry(self, path: str) -> Path:
        """Moving or removing a link changes the folder that holds it, and not what it points to."""
        folder, name = os.path.split(os.path.normpath(path))
        return self.writable(folder) / name


def _local_machine(programs: Mapping[str, Program]) -> Machine:
    machine = Machine(programs)
    # Which shell `sh` is depends on the machine that the adapter will run on.
    machine.files, machine.sh_is_dash, machine.is_local = _LocalFiles(), False, True
    machine.serial_numbers = itertools.count(FIRST_INNER_PID)
    return machine


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stdout: str
    stderr: str
    gap: str | None
    """What the command needed, and our shell lacks."""


async def run_command(parent: Invocation, line: str, variables: dict[str, str], stdin: str, seconds: float) -> Finished:
    """For a fake program that starts a shell of its own, wherever it runs. The shell is killed after `seconds`."""
    machine, stdout, stderr = _local_machine({}), bytearray(), bytearray()
    if isinstance(parent.files, MemoryFiles):
        machine.files, machine.is_local = parent.files, isinstance(parent.files, _LocalFiles)
    env, streams = {**parent.env, **variables}, Streams(reader_of(as_bytes(stdin)), stdout.extend, stderr.extend)
    context = Context(machine, parent.cwd, env, set(env), streams)
    shell = context.process = machine.spawn(None, lambda _: become(context, ["bash", "-c", line], run_line))
    try:
        await asyncio.wait([shell.task], timeout=seconds)
    finally:
        machine.kill(-shell.pid, SIGKILL)
    exit_code = await shell.wait()
    return Finished(exit_code, as_text(bytes(stdout)), as_text(bytes(stderr)), next(iter(machine.gaps), None))


class LocalShell:
    """A program. What it notices goes to the same lists as in `sandbox`."""

    def __init__(self, sandbox: Machine) -> None:
        self.machine = machine = _local_machine(sandbox.programs)
        machine.gaps, machine.tasks, machine.notes = sandbox.gaps, sandbox.tasks, sandbox.notes

    async def __call__(self, invocation: Invocation) -> int:
        stdin = asyncio.StreamReader()

        async def feed() -> None:
            while not invocation.stdin_is_terminal and (piece := await invocation.read_stdin(PIECE_BYTES)):
                stdin.feed_data(piece)
            stdin.feed_eof()

        streams = Streams(
            None if invocation.stdin_is_terminal else stdin, invocation.write_stdout, invocation.write_stderr
        )
        context = Context(self.machine, invocation.cwd, dict(invocation.env), set(invocation.env), streams)
        argv = list(invocation.argv)
        shell = context.process = self.machine.spawn(None, lambda _: become(context, argv, run_line), invocation.pid)
        feeding = asyncio.ensure_future(feed())
        try:
            while not shell.task.done():
                try:
                    await asyncio.wait([shell.task])
                except asyncio.CancelledError as cancellation:
                    kill = Kill.behind(cancellation)
                    self.machine.kill(-shell.pid if kill.whole_group else shell.pid, kill.signal)
                    # The shell may have become a program that traps the signal.
                    if kill.signal == SIGKILL:
                        raise
            return -shell.signal if shell.task.cancelled() else shell.exit_code
        finally:
            feeding.cancel()
