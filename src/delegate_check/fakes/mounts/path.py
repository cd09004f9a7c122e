"""Fake programs as real executables in a directory, for subjects in a process of their own."""

import asyncio
import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from signal import SIGKILL

from delegate_check.fakes.mounts import path_stub
from delegate_check.harness.launchers import PACKAGE_RUNNERS, find_agent
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.program_io import readable, run_on_descriptors
from delegate_check.harness.programs import Invocation, Program, Reader

_MAX_CALL_BYTES = 16 * 2**20


class PathMount:
    """Built on the loop that is to run the programs. A program that is still running when the loop ends is killed."""

    def __init__(self, programs: Mapping[str, Program], on_defect: Callable[[BaseException], None]) -> None:
        self._programs, self._on_defect = programs, on_defect
        self._scratch = tempfile.TemporaryDirectory(prefix="dc-path-")
        self.directory = Path(self._scratch.name)
        address = str(self.directory / ".socket")
        for name in [*programs, *(runner for runner in PACKAGE_RUNNERS if runner == "npx" or shutil.which(runner))]:
            command = shlex.join([sys.executable, "-I", "-S", path_stub.__file__, address, name])
            (self.directory / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            (self.directory / name).chmod(0o700)
        self._listener = socket.create_server(address, family=socket.AF_UNIX)
        self._listener.setblocking(False)
        self._runs: set[asyncio.Task[None]] = set()
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def close(self) -> None:
        """Call it once the loop has ended."""
        self._listener.close()
        self._scratch.cleanup()

    def _accept(self) -> None:
        with suppress(BlockingIOError):
            run = asyncio.ensure_future(self._serve(self._listener.accept()[0]))
            self._runs.add(run)
            run.add_done_callback(self._ended)

    def _ended(self, run: asyncio.Task[None]) -> None:
        self._runs.discard(run)
        if not run.cancelled() and (error := run.exception()) and not isinstance(error, ConnectionError):
            self._on_defect(error)

    async def _serve(self, stub: socket.socket) -> None:
        with ExitStack() as stack:
            stack.enter_context(stub)
            await readable(stub.fileno())
            descriptors = socket.recv_fds(stub, 1, 3)[1]
            for descriptor in descriptors:
                stack.callback(os.close, descriptor)
            reader, writer = await asyncio.open_unix_connection(sock=stub, limit=_MAX_CALL_BYTES)
            stack.callback(writer.close)
            if (call := await reader.readline()).endswith(b"\n"):
                argv, env, cwd = json.loads(call)
                if argv[0] in PACKAGE_RUNNERS:
                    if not (agent := find_agent(argv, env, self._programs)):
                        return writer.write(path_stub.NOT_OURS)
                    argv, env = agent
                signals = _Signals(reader, writer)

                def program(invocation: Invocation) -> Awaitable[int]:
                    fork = partial(writer.write, path_stub.FORK)
                    read = partial(signals.read_in_order, invocation.read_stdin)
                    return self._programs[argv[0]](replace(invocation, read_stdin=read, leave_grandchild=fork))

                run = asyncio.create_task(run_on_descriptors(program, argv, env, cwd, descriptors))
                writer.write(b"%d\n" % await signals.exit_code(run))
        return None


class _Signals:
    """Passes the first signal that the stub gets on to its program."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._signal: int = SIGKILL  # A stub that vanishes was killed, and one whose harness is ending has to go too.
        self._is_listening = True
        self._answered = asyncio.Event()

    async def read_in_order(self, read: Reader, size: int = -1) -> bytes:
        """Input must not overtake an earlier signal: a real program would have died before it could reply."""
        data = await read(size)
        if self._is_listening:
            self._answered.clear()
            self._writer.write(path_stub.PING)
            await self._answered.wait()
        return data

    async def exit_code(self, run: asyncio.Task[int]) -> int:
        received = asyncio.create_task(self._receive())
        try:
            await asyncio.wait([run, received], return_when=asyncio.FIRST_COMPLETED)
        finally:
            received.cancel()
            Kill(self._signal).send(run)
            self._is_listening = False
            asyncio.get_running_loop().call_soon(self._answered.set)
            await asyncio.wait([run])
        return -self._signal if run.cancelled() else run.result()

    async def _receive(self) -> None:
        with suppress(ConnectionError):
            while (line := await self._reader.readline()) == path_stub.PONG:
                self._answered.set()
            self._signal = int(line or self._signal)
