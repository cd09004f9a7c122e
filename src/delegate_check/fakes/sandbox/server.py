"""The shell and file endpoints of the All-in-One Sandbox. Everything else that it serves is `unsupported`."""

import asyncio
import base64
import io
import json
import posixpath
import uuid
from collections.abc import Awaitable, Callable, Mapping
from random import Random
from typing import Any

from pydantic import ValidationError

from delegate_check.fakes.sandbox import bodies
from delegate_check.fakes.sandbox.claude import Claude
from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.labels import label_command
from delegate_check.fakes.sandbox.opencode import Opencode
from delegate_check.fakes.sandbox.sessions import HOME, MAX_OUTPUT_CHARACTERS, Run, Session
from delegate_check.fakes.sandbox.shell.machine import MAX_PROCESSES, Machine
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.service import Clock, Request, Response

WORKDIR = f"{HOME}/workspace"
DEFAULT_WAIT_SECONDS = 30
MAX_SESSIONS = 2 * MAX_PROCESSES
"""Past this, the oldest idle one is dropped."""
_SESSIONS = "/v1/shell/sessions/"
_READS = {"/v1/shell/view", "/v1/shell/wait", "/v1/file/read"}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class FakeSandbox:
    quiet_seconds: float | None = 120
    """The `no_change_timeout` of a session that sets none."""

    def __init__(self, clock: Clock, choices: Random) -> None:
        self.choices = choices
        self.token = f"sbx_{choices.getrandbits(128):032x}"
        self.threads = Threads()
        self.codex = Codex(self.threads, clock, choices)
        self.machine = Machine({"codex": self.codex, "opencode": Opencode(self.threads, clock, choices)})
        self.machine.programs["claude"] = Claude(self.threads, clock, choices)
        self.sessions: dict[str, Session] = {}
        for directory in (WORKDIR, f"{HOME}/.codex", f"{HOME}/user-data", "/tmp", "/workspace"):
            self.machine.files.make_directories(directory)
        self.machine.files.write(f"{HOME}/.codex/config.toml", b'approval_policy = "never"\n')
        self._routes: dict[str, tuple[type[bodies.Body], Callable[[Any], Awaitable[Response]]]] = {
            "/v1/shell/exec": (bodies.Exec, self._exec),
            "/v1/shell/view": (bodies.OfSession, self._view),
            "/v1/shell/wait": (bodies.Wait, self._wait),
            "/v1/shell/kill": (bodies.OfSession, self._kill),
            "/v1/shell/sessions/create": (bodies.NewSession, self._create_session),
            "/v1/file/read": (bodies.ReadFile, self._read),
            "/v1/file/write": (bodies.WriteFile, self._write),
        }

    def settings(self) -> Mapping[str, str]:
        return {"token": self.token, "workdir": WORKDIR}

    def label(self, request: Request) -> str:
        if request.path != "/v1/shell/exec":
            return "read" if request.method == "GET" or request.path in _READS else "write"
        try:
            return label_command(bodies.Exec.model_validate_json(request.body).command, self.machine.files)
        except ValidationError:
            return "write"

    async def handle(self, request: Request) -> Response:
        try:
            response = await self._route(request)
        except Refusal as refusal:
            response = _reply(None, refusal.message, refusal.status, notes=[f"{refusal.message}."])
        except NotModelled as gap:
            self.machine.gaps.append(str(gap))
            response = _reply(None, f"delegate-check does not model {gap}", 501)
        self.add_findings(response)
        return response

    def add_findings(self, response: Response) -> None:
        """Hands over what the shell and the CLIs have noticed since the last reply."""
        response.notes += [*self.machine.leaks, *self.threads.refusals]
        if self.machine.gaps:
            response.unsupported = f"The fake sandbox does not model {self.machine.gaps[0]}."
        for findings in (self.machine.leaks, self.threads.refusals, self.machine.gaps):
            findings.clear()

    async def _route(self, request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {self.token}":
            raise Refusal(401, "The sandbox needs its token, as `Authorization: Bearer`")
        if request.method == "DELETE" and request.path.startswith(_SESSIONS):
            session = self._session(request.path.removeprefix(_SESSIONS))
            response = await self._kill(bodies.OfSession(id=session.id))
            del self.sessions[session.id]
            return _reply(None, changed=response.changed)
        if (request.method, request.path) == ("GET", "/v1/file/download") and "path" in request.query:
            return Response(200, self._content(request.query["path"]), [("Content-Type", "application/octet-stream")])
        if request.method != "POST" or request.path not in self._routes:
            raise NotModelled(f"{request.method} {request.path[:80]}")
        if "text/event-stream" in request.headers.get("accept", ""):
            raise NotModelled(f"{request.path} as a stream of events")
        shape, endpoint = self._routes[request.path]
        try:
            body = shape.model_validate_json(request.body)
        except ValidationError as error:
            problems = json.loads(error.json(include_url=False, include_input=False, include_context=False))
            detail = [{**problem, "loc": ["body", *problem["loc"]]} for problem in problems]
            notes = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}." for problem in detail]
            return Response.json(422, {"detail": detail}, notes=notes)
        return await endpoint(body)

    def _session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise Refusal(404, "Shell session not found")
        return self.sessions[session_id]

    def _open_session(self, body: bodies.NewSession) -> Session:
        session_id = body.id or str(uuid.UUID(int=self.choices.getrandbits(128), version=4))
        if session_id not in self.sessions:
            if len(self.sessions) >= MAX_SESSIONS:
                idle = (known for known in self.sessions.values() if not known.run or known.run.status != "running")
                del self.sessions[next(idle).id]
            self.sessions[session_id] = Session(self.machine, session_id, self.quiet_seconds)
        session = self.sessions[session_id]
        if body.exec_dir and self._is_directory(body.exec_dir):
            session.change_directory(body.exec_dir)
        return session

    def _is_directory(self, path: str) -> bool:
        try:
            return path.startswith("/") and self.machine.files.is_directory(path)
        except OSError:
            return False

    async def _create_session(self, body: bodies.NewSession) -> Response:
        session = self.sessions.get(body.id or "") or self._open_session(body)
        session.quiet_seconds = body.no_change_timeout or session.quiet_seconds
        return _reply({"session_id": session.id, "working_dir": session.context.cwd})

    async def _exec(self, body: bodies.Exec) -> Response:
        if body.strict and body.exec_dir and not self._is_directory(body.exec_dir):
            raise Refusal(400, "The working directory does not exist")
        session = self._open_session(body)
        if session.run and session.run.status == "running":
            raise NotModelled("a command for a shell session that is still running another")
        label, before = label_command(body.command, self.machine.files), self._changes()
        run = session.start(body.command, truncate=body.truncate is not False, hard_timeout_seconds=body.hard_timeout)
        status = "running"
        if not body.async_mode:
            status = await run.wait(body.timeout, body.no_change_timeout or session.quiet_seconds)
        response = self._describe(session, run, status, with_output=status in ("completed", "hard_timeout"))
        response.summary = f"{_brief(body.command)}: {response.summary}"
        # A background job may have changed something meanwhile, and `mkdir -p` may have had nothing to do.
        response.changed = label == "create" or (label == "write" and self._changes() != before)
        return response

    def _changes(self) -> int:
        return self.machine.files.changes + self.machine.signals_sent

    def _describe(self, session: Session, run: Run, status: str, *, with_output: bool) -> Response:
        output, cut = run.output()
        console = [{"ps1": f"gem@sandbox:{session.context.cwd}$", "command": run.command, "output": output}]
        data: dict[str, Any] = {"session_id": session.id, "command": run.command, "status": status, "console": console}
        data |= {"output": output if with_output else None, "exit_code": run.exit_code}
        notes = []
        if cut:
            why = f"Output over {MAX_OUTPUT_CHARACTERS} characters is cut unless `truncate` is false"
            notes.append(f"{why}: {cut} characters are missing.")
        if status not in ("completed", "running"):
            notes.append(f"The command's status is `{status}`, so it has no exit code and its output is not whole.")
        return _reply(data, summary=status if run.exit_code is None else f"exit {run.exit_code}", notes=notes)

    async def _view(self, body: bodies.OfSession) -> Response:
        session = self._session(body.id)
        if session.run is None:
            return _reply({"session_id": session.id, "output": "", "status": "completed", "console": []})
        return self._describe(session, session.run, session.run.status, with_output=True)

    async def _wait(self, body: bodies.Wait) -> Response:
        run = self._session(body.id).run
        given = (seconds for seconds in (body.seconds, body.max_wait_seconds) if seconds is not None)
        status = await run.wait(min(given, default=DEFAULT_WAIT_SECONDS)) if run else "completed"
        return _reply({"status": status}, summary=status)

    async def _kill(self, body: bodies.OfSession) -> Response:
        session = self._session(body.id)
        run = session.run
        running = run is not None and run.status == "running"
        if run and running:
            session.stop("terminated")
            await asyncio.wait([run.process.task])
        exit_code = run.exit_code if run else None
        return _reply({"status": "terminated", "exit_code": exit_code, "returncode": exit_code}, changed=running)

    def _content(self, path: str) -> bytes:
        try:
            return self.machine.files.read(posixpath.join(HOME, path))
        except OSError as error:
            raise Refusal(404, f"{error.strerror}: {path[:200]}") from None

    async def _read(self, body: bodies.ReadFile) -> Response:
        lines = io.BytesIO(self._content(body.file)).readlines()[body.start_line : body.end_line]
        content = b"".join(lines).decode(errors="replace")
        return _reply({"content": content, "file": body.file}, summary=_brief(body.file))

    async def _write(self, body: bodies.WriteFile) -> Response:
        path, files = posixpath.join(HOME, body.file), self.machine.files
        if body.encoding == "raw":
            raise NotModelled("writing a file with the encoding `raw`")
        text = "\n" * bool(body.leading_newline) + body.content + "\n" * bool(body.trailing_newline)
        try:
            data = base64.b64decode(body.content) if body.encoding == "base64" else text.encode()
            files.make_directories(posixpath.dirname(path))
            files.appender(path, truncate=not body.append)(data)
        except (OSError, ValueError) as error:
            raise Refusal(400, f"The file cannot be written: {error}") from None
        return _reply({"file": body.file, "bytes_written": len(data)}, summary=_brief(body.file), changed=True)


def _reply(data: Any, message: str = "Operation successful", status: int = 200, **fields: Any) -> Response:
    return Response.json(status, {"success": status == 200, "message": message, "data": data, "hint": None}, **fields)


def _brief(text: str) -> str:
    line = " ".join(text[:400].split())
    return line if len(line) <= 60 else f"{line[:59]}…"
