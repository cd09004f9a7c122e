"""A shell session of the sandbox: a terminal that runs one command at a time and keeps its output."""

import asyncio
from dataclasses import dataclass, field
from signal import SIGKILL

from delegate_check.fakes.sandbox.files import append
from delegate_check.fakes.sandbox.shell.context import Context, Streams
from delegate_check.fakes.sandbox.shell.interpreter import run_line
from delegate_check.fakes.sandbox.shell.machine import Machine, Process

HOME = "/home/gem"
MAX_OUTPUT_CHARACTERS = 30_000
MAX_WAIT_SECONDS = 30 * 24 * 3600
_CUT_MARK = "\n[... output truncated ...]\n"


@dataclass
class Run:
    """One command of a session."""

    command: str
    truncate: bool
    process: Process = field(init=False)
    printed: bytearray = field(default_factory=bytearray)
    last_printed_at: float = 0.0
    stopped_as: str | None = None

    def print(self, data: bytes) -> None:
        self.last_printed_at = asyncio.get_running_loop().time()
        append(self.printed, data, "terminal")

    @property
    def status(self) -> str:
        return self.stopped_as or ("completed" if self.process.task.done() else "running")

    @property
    def exit_code(self) -> int | None:
        return self.process.exit_code if self.status == "completed" else None

    def output(self) -> tuple[str, int]:
        """The output as the API gives it, and how many characters were cut from its middle."""
        text = self.printed.decode(errors="replace")
        if not self.truncate or len(text) <= MAX_OUTPUT_CHARACTERS:
            return text, 0
        half = MAX_OUTPUT_CHARACTERS // 2
        return text[:half] + _CUT_MARK + text[-half:], len(text) - MAX_OUTPUT_CHARACTERS

    async def wait(self, seconds: float | None, quiet_seconds: float | None = None) -> str:
        """The status once the command ends, `seconds` pass, or it has printed nothing for `quiet_seconds`."""
        now = asyncio.get_running_loop().time
        gives_up_at = now() + (MAX_WAIT_SECONDS if seconds is None else min(seconds, MAX_WAIT_SECONDS))
        while not self.process.task.done():
            printed_at = self.last_printed_at
            quiet_at = float("inf") if quiet_seconds is None else printed_at + quiet_seconds
            await asyncio.wait([self.process.task], timeout=min(gives_up_at, quiet_at) - now())
            if gives_up_at <= quiet_at:
                break
            if self.last_printed_at == printed_at and not self.process.task.done():
                return "no_change_timeout"
        return self.status


class Session:
    def __init__(self, machine: Machine, session_id: str, quiet_seconds: float | None) -> None:
        self.id, self.machine = session_id, machine
        self.quiet_seconds = quiet_seconds
        variables = {"HOME": HOME, "PWD": HOME, "PATH": "/usr/local/bin:/usr/bin:/bin", "USER": "gem"}
        self.context = Context(machine, HOME, variables, set(variables), interactive=True)
        self.context.shell_pid = next(machine.serial_numbers)
        self.run: Run | None = None

    def change_directory(self, path: str) -> None:
        self.context.cwd = self.context.variables["PWD"] = self.context.path(path)

    def start(self, command: str, *, truncate: bool, hard_timeout_seconds: float | None) -> Run:
        loop, context = asyncio.get_running_loop(), self.context
        run = self.run = Run(command, truncate, last_printed_at=loop.time())
        context.streams, context.leaked = Streams(None, run.print, run.print), False
        run.process = context.process = self.machine.spawn(None, lambda _: run_line(context, command))
        if hard_timeout_seconds:
            timer = loop.call_later(min(hard_timeout_seconds, MAX_WAIT_SECONDS), self.stop, "hard_timeout")
            run.process.task.add_done_callback(lambda _: timer.cancel())
        return run

    def stop(self, status: str) -> None:
        """Ends the command in the foreground, with all that it started there. Background jobs go on."""
        if self.run and self.run.status == "running":
            self.run.stopped_as = status
            self.machine.kill_foreground(self.run.process, SIGKILL)
