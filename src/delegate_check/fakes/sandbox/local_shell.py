"""`sh` and `bash` for an adapter that starts its CLI on its own machine through a shell."""

import asyncio
import itertools
import os
from collections.abc import Callable
from typing import NoReturn

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.shell.context import Context, Streams
from delegate_check.fakes.sandbox.shell.interpreter import run_line
from delegate_check.fakes.sandbox.shell.launching import become
from delegate_check.fakes.sandbox.shell.machine import Machine
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.program_io import HostFiles
from delegate_check.harness.programs import FIRST_INNER_PID, PIECE_BYTES, Invocation


class _LocalFiles(HostFiles, MemoryFiles):
    """Enough for `cd`, `mkdir` and redirects. Nothing on the host is listed, moved or removed."""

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

    def find(self, path: str) -> NoReturn:
        raise NotModelled("a local shell that tests, lists, moves or removes files")


class LocalShell:
    """A program. What it notices goes to the same lists as in `sandbox`."""

    def __init__(self, sandbox: Machine) -> None:
        self.machine = machine = Machine(sandbox.programs)
        # Which shell `sh` is depends on the machine that the adapter will run on.
        machine.files, machine.sh_is_dash = _LocalFiles(), False
        machine.serial_numbers = itertools.count(FIRST_INNER_PID)
        machine.gaps, machine.tasks, machine.notes = sandbox.gaps, sandbox.tasks, sandbox.notes

    async def __call__(self, invocation: Invocation) -> int:
        stdin = asyncio.StreamReader()

        async def feed() -> None:
            while piece := await invocation.read_stdin(PIECE_BYTES):
                stdin.feed_data(piece)
            stdin.feed_eof()

        streams = Streams(stdin, invocation.write_stdout, invocation.write_stderr)
        context = Context(self.machine, invocation.cwd, dict(invocation.env), set(invocation.env), streams)
        argv = ["bash", *invocation.argv[1:]]
        shell = context.process = self.machine.spawn(None, lambda _: become(context, argv, run_line), invocation.pid)
        feeding = asyncio.ensure_future(feed())
        try:
            return await shell.wait()
        except asyncio.CancelledError as cancellation:
            kill = Kill.behind(cancellation)
            self.machine.kill(-shell.pid if kill.whole_group else shell.pid, kill.signal)
            raise
        finally:
            feeding.cancel()
