"""`/v1/shell`: commands in terminals, of which the sandbox has ten."""

import asyncio
import shlex
from random import Random
from typing import Any

from delegate_check.fakes.sandbox import bodies
from delegate_check.fakes.sandbox.api import (
    HOME,
    IDLE_SECONDS,
    Refusal,
    Routes,
    brief,
    existing_directory,
    new_id,
    reply,
    timestamp,
)
from delegate_check.fakes.sandbox.sessions import Command, Result, Session, SuccessorSession
from delegate_check.fakes.sandbox.shell.machine import MAX_WAIT_SECONDS, Machine, now
from delegate_check.fakes.sandbox.terminal import Terminal
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.service import Clock, Response

MAX_SESSIONS = 10
WAIT_SECONDS, LONGEST_WAIT_SECONDS = 30, 120
_UNKNOWN = (
    "The sandbox answers 404 for a session id that it does not know. `exec` opens a session only when it is given no "
    "id, and `kill`, DELETE, eviction and an idle hour each remove one."
)


class ShellRoutes:
    def __init__(self, machine: Machine, clock: Clock, choices: Random) -> None:
        self.machine, self.clock, self.choices = machine, clock, choices
        self.sessions: dict[str, Session] = {}
        self.successor = False
        """Be `aiod`, which follows the 1.x server, in the sessions that open from now on."""
        self.patient = False
        """A command that is merely silent does not reach the default `no_change_timeout`."""
        self.routes: Routes = {
            "POST /v1/shell/exec": (bodies.Exec, self._exec),
            "POST /v1/shell/view": (bodies.OfSession, self._view),
            "POST /v1/shell/wait": (bodies.Wait, self._wait),
            "POST /v1/shell/write": (bodies.Write, self._write),
            "POST /v1/shell/kill": (bodies.OfSession, self._kill),
            "POST /v1/shell/sessions/create": (bodies.NewSession, self._create),
            "POST /v1/shell/sessions/update": (bodies.Update, self._update),
            "GET /v1/shell/sessions": (bodies.Body, self._list),
            "DELETE /v1/shell/sessions": (bodies.Body, self._delete_all),
            "DELETE /v1/shell/sessions/{id}": (bodies.OfSession, self._delete),
        }

    def open(self, session_id: str | None = None, cwd: str | None = None) -> Session:
        self._expire()
        if len(self.sessions) >= MAX_SESSIONS:
            if not (idle := [session for session in self.sessions.values() if not session.busy]):
                raise Refusal(400, f"Cannot create shell session: all {MAX_SESSIONS} have active commands")
            oldest = min(idle, key=lambda session: session.use_number)
            self.machine.notes.append(
                f"The sandbox keeps {MAX_SESSIONS} sessions, so it closed the oldest idle one, {oldest.id[:60]}."
            )
            self.close(oldest)
        kind, terminal = SuccessorSession if self.successor else Session, Terminal(self.machine, cwd or HOME)
        session = kind(session_id or new_id(self.choices), terminal, self.clock.now(), patient=self.patient)
        self.sessions[session.id] = session
        return session

    def close(self, session: Session) -> None:
        del self.sessions[session.id]
        session.closed = True
        session.changed.ring()
        names = [process.argv[0] for process in session.terminal.hang_up()]
        if ended := [name for name in names if name.rpartition("/")[2] in self.machine.programs]:
            self.machine.notes.append(f"Closing a session sends SIGHUP to its jobs, and that ended `{ended[0][:60]}`.")

    def _expire(self) -> None:
        for session in list(self.sessions.values()):
            if not session.busy and now() - session.used_at > IDLE_SECONDS:
                self.close(session)

    def _session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise Refusal(404, "Session not found", _UNKNOWN)
        return self.sessions[session_id]

    async def _create(self, body: bodies.NewSession) -> Response:
        if not (session := self.sessions.get(body.id or "")):
            cwd = existing_directory(self.machine, body.exec_dir)
            if self.successor and body.exec_dir and not cwd:
                raise Refusal(400, "The working directory does not exist", "aiod refuses a missing `exec_dir`.")
            session = self.open(body.id, cwd)
            session.quiet_seconds = body.no_change_timeout
        return reply({"session_id": session.id, "working_dir": session.terminal.context.cwd})

    async def _update(self, body: bodies.Update) -> Response:
        session = self._session(body.id)
        session.touch()
        if body.no_change_timeout is not None:
            session.quiet_seconds = body.no_change_timeout
        return reply({"session_id": session.id, "no_change_timeout": session.quiet_seconds or 120})

    async def _exec(self, body: bodies.Exec) -> Response:
        cwd = existing_directory(self.machine, body.exec_dir)
        session = self._session(body.id) if body.id else self.open(None, cwd)
        if body.strict and body.exec_dir and not cwd:
            session.latest = Result("terminated", f"{body.exec_dir} No such file or directory", 1)
            return _describe(session, body.command, session.latest)
        stays = cwd in (None, session.terminal.context.cwd)
        line = body.command if stays else f"cd {shlex.quote(cwd or HOME)} && {body.command}"
        command = Command(
            body.command, line, body.truncate, body.hard_timeout, body.no_change_timeout, awaited=not body.async_mode
        )
        session.submit(command)
        if command.awaited:
            seconds = min(body.timeout, MAX_WAIT_SECONDS) if body.timeout and body.timeout > 0 else None
            await asyncio.wait([command.answer], timeout=seconds)
        return _describe(session, body.command, command.answer.result() if command.answer.done() else Result("running"))

    async def _write(self, body: bodies.Write) -> Response:
        session = self._session(body.id)
        if self.successor:
            raise NotModelled("typing into a program through aiod")
        session.submit(Command(body.input, body.input))
        return reply({"status": "running"}, notes=["`write` runs its input as a new command, after the one in hand."])

    async def _view(self, body: bodies.OfSession) -> Response:
        session = self._session(body.id)
        (output, command), latest = session.view(), session.latest
        data = {"session_id": session.id, "command": command, "status": latest.status, "exit_code": latest.exit_code}
        return reply({**data, "output": output, "console": _console(session.finished)}, summary=latest.status)

    async def _wait(self, body: bodies.Wait) -> Response:
        session = self._session(body.id)
        until = now() + min(body.seconds or WAIT_SECONDS, body.max_wait_seconds or LONGEST_WAIT_SECONDS)
        while session.busy and not session.closed and await session.changed.wait(until):
            pass
        if session.closed:
            return reply({"status": "terminated"}, "Session unavailable", success=False)
        status = "running" if session.busy else session.latest.status
        return reply({"status": status}, summary=status)

    async def _kill(self, body: bodies.OfSession) -> Response:
        session = self._session(body.id)
        self.close(session)
        exit_code = session.latest.exit_code
        return reply({"status": "terminated", "exit_code": exit_code, "returncode": exit_code})

    async def _delete(self, body: bodies.OfSession) -> Response:
        if session := self.sessions.get(body.id):
            self.close(session)
        return reply({"session_id": body.id}, "Cleaned up" if session else "Session not found", success=bool(session))

    async def _delete_all(self, _: bodies.Body) -> Response:
        sessions = list(self.sessions.values())
        for session in sessions:
            self.close(session)
        return reply({"cleaned_sessions": len(sessions)})

    async def _list(self, _: bodies.Body) -> Response:
        listed = {
            session.id: {
                "working_dir": session.terminal.context.cwd,
                "created_at": timestamp(session.created_at),
                "last_used_at": timestamp(self.clock.now() - now() + session.used_at),
                "age_seconds": int(self.clock.now() - session.created_at),
                "status": session.latest.status,
                "current_command": session.command if session.busy else None,
            }
            for session in self.sessions.values()
        }
        self._expire()
        return reply({"sessions": listed})


def _console(finished: list[tuple[str, str]]) -> list[dict[str, Any]]:
    return [{"ps1": "$ ", "command": command, "output": output} for command, output in finished]


def _describe(session: Session, command: str, result: Result) -> Response:
    console = None if result.output is None else _console([(command, result.output)])
    data = {"session_id": session.id, "command": command, "status": result.status, "exit_code": result.exit_code}
    ending = f"exit {result.exit_code}" if result.status == "completed" else result.status
    return reply({**data, "output": result.output, "console": console}, summary=f"{brief(command)}: {ending}")
