"""Runs a fake program as a child of the subject: on real descriptors and the host's files, in either runtime."""

import asyncio
import os
import select
import stat
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from .confinement.inside import writable_root
from .program_endings import NotModelled
from .programs import PIECE_BYTES, Invocation, Program


class HostFiles:
    """A scenario must never change a user's own files, so only the subject's own places can be written."""

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        self.writable(path).write_bytes(data)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def size(self, path: str) -> int:
        return os.path.getsize(path) if os.path.isfile(path) else 0

    def writable(self, path: str) -> Path:
        resolved = Path(path).resolve()
        if not resolved.is_relative_to(Path(writable_root()).resolve()):
            raise NotModelled("a program that writes outside the temporary directory")
        return resolved


async def run_on_descriptors(
    program: Program, argv: Sequence[str], env: Mapping[str, str], cwd: str, descriptors: Sequence[int]
) -> int:
    """`descriptors` are standard input, output and error. The caller closes them afterwards."""
    stdin, stdout, stderr = descriptors
    output = _Output()
    write_stdout, write_stderr = partial(output.add, stdout), partial(output.add, stderr)
    files, read, terminal = HostFiles(), partial(_read, stdin), os.isatty(stdin)
    is_piped = not stat.S_ISREG(os.fstat(stdout).st_mode) and not os.path.samestat(
        os.fstat(stdout), os.stat(os.devnull)
    )
    try:
        code = await program(Invocation(argv, env, cwd, files, read, write_stdout, write_stderr, terminal, is_piped))
        # Like a real process, it cannot end while it is stuck on a pipe that nobody reads.
        await output.written.wait()
        return code
    finally:
        output.abandon()


def _is_ready(descriptor: int, event: int) -> bool:
    """Asking first avoids O_NONBLOCK, which would also change the descriptor for the subject that shares it."""
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll(0))


async def readable(descriptor: int) -> None:
    if not _is_ready(descriptor, select.POLLIN):
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)


async def _read(descriptor: int, size: int = -1) -> bytes:
    if size >= 0:
        await readable(descriptor)
        return os.read(descriptor, size)
    data = bytearray()
    while piece := await _read(descriptor, PIECE_BYTES):
        data += piece
    return bytes(data)


class _Output:
    """Both streams share one queue, since a process that is stuck on one full pipe writes to no other."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[int, bytearray]] = deque()
        self._stuck_on: int | None = None
        self._abandoned = False
        self.written = asyncio.Event()
        self.written.set()

    def add(self, descriptor: int, data: bytes) -> None:
        if data and not self._abandoned:
            self._waiting.append((descriptor, bytearray(data)))
            self._write()

    def abandon(self) -> None:
        self._abandoned = True
        self._waiting.clear()
        self._write()

    def _write(self) -> None:
        while self._waiting and _is_ready(self._waiting[0][0], select.POLLOUT):
            descriptor, data = self._waiting[0]
            try:
                del data[: os.write(descriptor, data[: select.PIPE_BUF])]
            except OSError:
                data.clear()
            if not data:
                self._waiting.popleft()
        stuck_on = self._waiting[0][0] if self._waiting else None
        if stuck_on != self._stuck_on:
            if self._stuck_on is not None:
                self._loop.remove_writer(self._stuck_on)
            if stuck_on is not None:
                self._loop.add_writer(stuck_on, self._write)
            self._stuck_on = stuck_on
            (self.written.set if stuck_on is None else self.written.clear)()
