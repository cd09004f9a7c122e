"""The state of one process: what a child copies and an `exec` keeps."""

import asyncio
import errno
import posixpath
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from signal import SIGINT, SIGQUIT, SIGTERM
from typing import Self

from delegate_check.fakes.sandbox.files import os_error
from delegate_check.fakes.sandbox.shell.jobs import JobTable
from delegate_check.fakes.sandbox.shell.machine import Machine, Output, Process
from delegate_check.fakes.sandbox.shell.quoting import as_bytes
from delegate_check.harness.program_endings import NotModelled

NULL_DEVICE = "/dev/null"
IGNORED_AT_A_PROMPT = frozenset({SIGINT, SIGQUIT, SIGTERM})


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
    terminal: Output | None = None
    """The screen, by which a program tells whether an output has been redirected."""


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
    job_table: JobTable | None = None
    """Only the shell at a terminal has one. Each of its jobs gets a process group of its own."""
    sourcing: bool = False
    """That shell reads its command from a file, and so does not announce a job."""
    dash: bool = False
    line: int | None = 1
    """Where the shell is in its script. None at a prompt."""
    exit_trap: str = ""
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
            job_table=None,
            exit_trap="",
        )
        child.process = process
        return child

    def spawn(
        self, body: Callable[[Self], Awaitable[int]], streams: Streams | None = None, *, new_group: bool = False
    ) -> Process:
        child = self.fork(self.process)
        child.streams = streams or self.streams
        child.process = process = self.machine.spawn(self.process, lambda _: body(child))
        process.outputs = (child.streams.stdout, child.streams.stderr)
        if new_group:
            process.group = process.pid
        if self.job_table:
            process.ignored -= IGNORED_AT_A_PROMPT
        return process

    def keep_streams(self) -> None:
        """The redirects now in force are for good, so the process lets go of what it had before."""
        self.machine.hold(self.process, self.streams.stdout, self.streams.stderr)

    @property
    def shown_cwd(self) -> str:
        return re.sub(rf"^{re.escape(self.variables.get('HOME') or '~')}(?=/|$)", "~", self.cwd)

    def report_jobs(self) -> None:
        for line in self.job_table.report_ended(self.shown_cwd) if self.job_table else ():
            self.complain(line)

    @property
    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported}

    def export(self, name: str, value: str) -> None:
        self.variables[name] = value
        self.exported.add(name)

    def path(self, name: str) -> str:
        if not name or "\0" in name:
            raise os_error(errno.ENOENT, name)
        path = posixpath.normpath(posixpath.join(self.cwd, name))
        if f"{path}/".startswith(("/proc/", "/dev/")):
            raise NotModelled(f"the file {path[:60]}")
        return path

    def as_given(self, error: OSError, words: Iterable[str]) -> str:
        """The word that named the path of `error`."""
        named = (word for word in words if posixpath.normpath(posixpath.join(self.cwd, word)) == error.filename)
        return next(named, str(error.filename))

    def print(self, text: str) -> None:
        self.streams.stdout(as_bytes(text))

    def complain(self, message: str, status: int = 1) -> int:
        with suppress(OSError):
            self.streams.stderr(as_bytes(f"{message}\n"))
        return status

    def fail(self, message: str, status: int = 1) -> int:
        """A complaint of the shell itself."""
        place = "" if self.line is None else f"{self.line}: " if self.dash else f"line {self.line}: "
        return self.complain(f"{self.arguments[0]}: {place}{message}", status)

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

    def __init__(self, status: int, *, ends_a_terminal: bool = True) -> None:
        self.status, self.ends_a_terminal = status, ends_a_terminal


class LeaveLoop(Exception):
    def __init__(self, goes_on: bool) -> None:
        self.goes_on = goes_on
