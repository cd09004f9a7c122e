"""`/v1/bash`: a new `bash -c` for each command, on pipes."""

import asyncio
import math
import re
from dataclasses import dataclass, field
from random import Random
from signal import SIGKILL, SIGTERM
from typing import Any

from delegate_check.fakes.sandbox import bodies
from delegate_check.fakes.sandbox.api import (
    HOME,
    IDLE_SECONDS,
    Refusal,
    Routes,
    brief,
    existing_directory,
    login,
    new_id,
    reply,
    timestamp,
)
from delegate_check.fakes.sandbox.files import append
from delegate_check.fakes.sandbox.shell.builtins import read_signal
from delegate_check.fakes.sandbox.shell.context import Streams
from delegate_check.fakes.sandbox.shell.interpreter import run_line
from delegate_check.fakes.sandbox.shell.launching import TOO_LONG, too_long
from delegate_check.fakes.sandbox.shell.machine import MAX_WAIT_SECONDS, Bell, Machine, Process, now
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.service import Clock, Response

MAX_SESSIONS = 50
_GRACE_SECONDS = 0.1
_CUT_MARK = "\n\n... [output truncated: {} characters omitted] ...\n\n"


@dataclass(eq=False)
class BashCommand:
    id: str
    text: str
    process: Process
    stdin: asyncio.StreamReader
    status: str = "running"
    exit_code: int | None = None
    ended: asyncio.Task[None] = field(init=False)

    def describe(self) -> dict[str, Any]:
        return {"command_id": self.id, "command": self.text, "status": self.status, "exit_code": self.exit_code}


@dataclass(eq=False)
class BashSession:
    id: str
    cwd: str
    created_at: float
    used_at: float
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    commands: list[BashCommand] = field(default_factory=list)
    changed: Bell = field(default_factory=Bell)
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    expiry: asyncio.TimerHandle | None = None

    @property
    def current(self) -> BashCommand | None:
        return next((command for command in self.commands[-1:] if not command.ended.done()), None)

    def read(self, offset: int, stderr_offset: int) -> dict[str, Any]:
        return {
            "session_id": self.id,
            "stdout": self.stdout[max(offset, 0) :].decode(errors="replace"),
            "stderr": self.stderr[max(stderr_offset, 0) :].decode(errors="replace"),
            "offset": len(self.stdout),
            "stderr_offset": len(self.stderr),
        }

    def describe(self) -> dict[str, Any]:
        return {
            "session_id": self.id,
            "status": "ready",
            "working_dir": self.cwd,
            "created_at": timestamp(self.created_at),
            "last_used_at": timestamp(self.used_at),
            "current_command": self.current and self.current.text,
            "command_count": len(self.commands),
        }


class BashRoutes:
    def __init__(self, machine: Machine, clock: Clock, choices: Random) -> None:
        self.machine, self.clock, self.choices = machine, clock, choices
        self.sessions: dict[str, BashSession] = {}
        """The one used longest ago first."""
        self.routes: Routes = {
            "POST /v1/bash/exec": (bodies.BashExec, self._exec),
            "POST /v1/bash/output": (bodies.BashOutput, self._output),
            "POST /v1/bash/write": (bodies.BashWrite, self._write),
            "POST /v1/bash/kill": (bodies.BashKill, self._kill),
            "GET /v1/bash/sessions": (bodies.Body, self._list),
            "POST /v1/bash/sessions/create": (bodies.NewBashSession, self._create),
            "POST /v1/bash/sessions/{session_id}/close": (bodies.OfBashSession, self._close),
        }

    def open(self, session_id: str | None = None, cwd: str | None = None) -> BashSession:
        if session := self.sessions.get(session_id or ""):
            return session
        if len(self.sessions) >= MAX_SESSIONS:
            oldest = next(iter(self.sessions.values()))
            self.machine.notes.append(
                f"The sandbox keeps {MAX_SESSIONS} bash sessions, so it closed {oldest.id[:60]}, the one used longest "
                "ago, with whatever ran in it."
            )
            self.close(oldest)
        session = BashSession(session_id or new_id(self.choices), cwd or HOME, self.clock.now(), self.clock.now())
        self._touch(session)
        return session

    def close(self, session: BashSession) -> None:
        del self.sessions[session.id]
        if session.expiry:
            session.expiry.cancel()
        for command in session.commands:
            if not command.process.task.done():
                self.machine.kill(-command.process.pid, SIGTERM)
            if command.status == "running":
                command.status = "killed"

    def time_out(self, command: BashCommand) -> None:
        if command.status == "running":
            command.status, command.exit_code = "timed_out", -1
            self.machine.kill(-command.process.pid, SIGKILL)

    def _touch(self, session: BashSession) -> None:
        """Only `exec` and `write` count as use, so a session expires under a command that is merely polled."""
        if session.expiry:
            session.expiry.cancel()
        self.sessions[session.id] = self.sessions.pop(session.id, session)
        session.used_at = self.clock.now()
        session.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close, session)

    def _session(self, session_id: str) -> BashSession:
        if session_id not in self.sessions:
            raise Refusal(404, f"Session {session_id[:60]} not found")
        return self.sessions[session_id]

    def _directory(self, name: str | None) -> str | None:
        if (cwd := existing_directory(self.machine, name)) or not name:
            return cwd
        raise Refusal(400, f"Working directory does not exist: {name[:200]}")

    async def _create(self, body: bodies.NewBashSession) -> Response:
        if body.snapshot_path:
            raise NotModelled("a bash session from a snapshot")
        return reply(self.open(body.session_id, self._directory(body.exec_dir)).describe())

    async def _list(self, _: bodies.Body) -> Response:
        return reply([session.describe() for session in self.sessions.values()])

    async def _close(self, body: bodies.OfBashSession) -> Response:
        if session := self.sessions.get(body.session_id):
            self.close(session)
        return reply(None)

    async def _exec(self, body: bodies.BashExec) -> Response:
        cwd, env = self._directory(body.exec_dir), body.env or {}
        session = self.open(body.session_id, cwd)
        session.cwd = cwd or session.cwd
        if bad := [name for name in env if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)]:
            raise Refusal(400, f"Invalid environment variable name: {bad[0][:60]!r}")
        if too_long(["".join([body.command, *env, *env.values()])]):
            rule = f"The command and its `env` are one argument of `bash -c`. {TOO_LONG}"
            raise Refusal(500, "Internal server error: [Errno 7] Argument list too long: '/bin/bash'", rule)
        async with session.one_at_a_time:
            self._touch(session)
            offsets = len(session.stdout), len(session.stderr)
            command = self._start(session, body)
            if not body.async_mode:
                seconds = None if body.timeout is None else min(body.timeout, MAX_WAIT_SECONDS)
                await asyncio.wait([command.ended], timeout=seconds)
        data = session.read(*offsets)
        for stream in ("stdout", "stderr"):
            data[stream] = self._cut(data[stream], 0 if body.async_mode else body.max_output_length) or None
        ending = f"exit {command.exit_code}" if command.status == "completed" else command.status
        return reply(data | command.describe(), summary=f"{brief(body.command)}: {ending}")

    def _start(self, session: BashSession, body: bodies.BashExec) -> BashCommand:
        def into(buffer: bytearray, data: bytes) -> None:
            append(buffer, data, "pipe")
            session.changed.ring()

        context, stdin = login(self.machine, session.cwd), asyncio.StreamReader()
        context.streams = Streams(
            stdin, lambda data: into(session.stdout, data), lambda data: into(session.stderr, data)
        )
        for name, value in (body.env or {}).items():
            context.export(name, value)
        process = context.process = self.machine.spawn(None, lambda _: run_line(context, body.command))
        process.argv, context.arguments, context.shell_pid = (
            ["/bin/bash", "-c", body.command],
            ["/bin/bash"],
            process.pid,
        )
        context.keep_streams()
        command = BashCommand(new_id(self.choices), body.command, process, stdin)
        command.ended = asyncio.ensure_future(self._see_out(command, context.streams, body.hard_timeout))
        command.ended.add_done_callback(session.changed.ring)
        session.commands.append(command)
        return command

    async def _see_out(self, command: BashCommand, streams: Streams, hard_seconds: float | None) -> None:
        seconds = MAX_WAIT_SECONDS if hard_seconds is None else min(hard_seconds, MAX_WAIT_SECONDS)
        timer = asyncio.get_running_loop().call_later(seconds, self.time_out, command)
        process = command.process
        exit_code = await process.wait()
        await self.machine.released(streams.stdout, streams.stderr)
        timer.cancel()
        if command.status == "running":
            command.status, command.exit_code = "completed", -process.signal if process.task.cancelled() else exit_code

    def _cut(self, text: str, limit: int) -> str:
        if not 0 < limit < len(text):
            return text
        self.machine.notes.append(f"Output over `max_output_length`, {limit} characters, loses its middle.")
        kept = limit - len(_CUT_MARK.format(len(text) - limit))
        if kept <= 0:
            return text[:limit]
        return text[: kept // 2] + _CUT_MARK.format(len(text) - kept) + text[-math.ceil(kept / 2) :]

    async def _output(self, body: bodies.BashOutput) -> Response:
        session = self._session(body.session_id)
        if body.wait and (session.current or not session.commands):
            has_news = len(session.stdout) > body.offset or len(session.stderr) > body.stderr_offset
            if (has_news or await session.changed.wait(now() + body.wait_timeout)) and session.current:
                await asyncio.wait([session.current.ended], timeout=_GRACE_SECONDS)
        last = session.commands[-1] if session.commands else None
        data = session.read(body.offset, body.stderr_offset) | {"command": last and last.describe()}
        return reply(data, summary=last.status if last else "")

    async def _write(self, body: bodies.BashWrite) -> Response:
        session = self._session(body.session_id)
        command = next((known for known in session.commands if known.id == body.command_id), session.current)
        if command is None or command.process.task.done():
            raise Refusal(400, "No running process to write to")
        command.stdin.feed_data(body.input.encode())
        self._touch(session)
        return reply(None, notes=["No route of `/v1/bash` closes a command's standard input."])

    async def _kill(self, body: bodies.BashKill) -> Response:
        command = self._session(body.session_id).current
        if command and not command.process.task.done():
            signal = read_signal(body.signal) if body.signal.startswith("SIG") else SIGTERM
            self.machine.kill(-command.process.pid, signal)
        return reply(None)
