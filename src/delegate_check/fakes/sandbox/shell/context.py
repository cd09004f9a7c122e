"""The state of one process: what a child copies and an `exec` keeps."""

import asyncio
import errno
import posixpath
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from delegate_check.fakes.sandbox.files import os_error
from delegate_check.fakes.sandbox.shell.machine import Machine, Process
from delegate_check.fakes.sandbox.shell.quoting import as_bytes

Output = Callable[[bytes], None]
NULL_DEVICE = "/dev/null"


def discard(data: bytes) -> None:
    pass


def reader_of(data: bytes) -> asyncio.StreamReader:
    reader = asyncio.StreamReader()
    reader.feed_data(data)
    reader.feed_eof()
    return reader


@dataclass(frozen=True)
class Streams:
    stdin: asyncio.StreamReader | None
    """None is the session's terminal, at which nobody types."""
    stdout: Output
    stderr: Output


@dataclass
class Context:
    machine: Machine
    cwd: str
    variables: dict[str, str]
    exported: set[str]
    streams: Streams = field(default_factory=lambda: Streams(None, discard, discard))
    process: Process = field(init=False)
    arguments: list[str] = field(default_factory=lambda: ["bash"])
    options: set[str] = field(default_factory=set)
    shell_pid: int = 0
    status: int = 0
    pipe_statuses: list[int] = field(default_factory=list)
    jobs: list[Process] = field(default_factory=list)
    interactive: bool = False
    """Background jobs get process groups of their own."""
    depth: int = 0
    """How many shells and wrappers such as `env` lead here."""
    leaked: bool = False
    """Task text became syntax here, so what cannot be run is the adapter's fault and no gap of ours."""

    def fork(self, process: Process) -> Self:
        child = replace(
            self,
            variables=dict(self.variables),
            exported=set(self.exported),
            options=set(self.options),
            jobs=[],
            interactive=False,
        )
        child.process = process
        return child

    @property
    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported}

    def export(self, name: str, value: str) -> None:
        self.variables[name] = value
        self.exported.add(name)

    def path(self, name: str) -> str:
        if not name or "\0" in name:
            raise os_error(errno.ENOENT, name)
        return posixpath.normpath(posixpath.join(self.cwd, name))

    def print(self, text: str) -> None:
        self.streams.stdout(as_bytes(text))

    def complain(self, message: str, status: int = 1) -> int:
        with suppress(OSError):
            self.streams.stderr(as_bytes(f"{message}\n"))
        return status

    def not_modelled(self, what: str) -> int:
        if not self.leaked:
            self.machine.gaps.append(what)
        return self.complain(f"bash: delegate-check does not model {what}", 127)

    def reader(self, name: str) -> asyncio.StreamReader:
        if name in ("-", "/dev/stdin"):
            return self.streams.stdin or asyncio.StreamReader()
        return reader_of(b"" if name == NULL_DEVICE else self.machine.files.read(self.path(name)))

    def writer(self, name: str, *, truncate: bool) -> Output:
        devices = {NULL_DEVICE: discard, "/dev/stdout": self.streams.stdout, "/dev/stderr": self.streams.stderr}
        if name in devices:
            return devices[name]
        return self.machine.files.appender(self.path(name), truncate=truncate)


class Leave(Exception):
    """`exit`, or a failure under `set -e`."""

    def __init__(self, status: int) -> None:
        self.status = status


class LeaveLoop(Exception):
    def __init__(self, goes_on: bool) -> None:
        self.goes_on = goes_on
