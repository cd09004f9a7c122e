"""The All-in-One Sandbox: its key, its routing and its coding CLIs. A route that is not here is `unsupported`."""

import asyncio
import re
from collections.abc import Mapping
from random import Random
from signal import SIGKILL
from typing import Any

from pydantic import TypeAdapter, ValidationError

from delegate_check.fakes.sandbox.api import HOME, Refusal, reply
from delegate_check.fakes.sandbox.bash_routes import BashRoutes
from delegate_check.fakes.sandbox.claude import Claude
from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.file_routes import FileRoutes
from delegate_check.fakes.sandbox.labels import label_command
from delegate_check.fakes.sandbox.opencode import Opencode
from delegate_check.fakes.sandbox.protocols.acp_claude import ClaudeAcp
from delegate_check.fakes.sandbox.protocols.acp_codex import CodexAcp
from delegate_check.fakes.sandbox.sessions import Session
from delegate_check.fakes.sandbox.shell.machine import Machine
from delegate_check.fakes.sandbox.shell_routes import ShellRoutes
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.service import Clock, Request, Response

WORKDIR = f"{HOME}/workspace"
_COMMAND_FIELDS = {"/v1/shell/exec": "command", "/v1/bash/exec": "command", "/v1/shell/write": "input"}
_READS = {"/v1/shell/view", "/v1/shell/wait", "/v1/bash/output", "/v1/file/read"}
_CLOSES = re.compile(
    r"POST /v1/shell/kill|DELETE /v1/shell/sessions/(?P<shell>.+)|POST /v1/bash/sessions/(?P<bash>.+)/close"
)
_FIELDS = TypeAdapter(dict[str, Any])


class FakeSandbox:
    def __init__(self, clock: Clock, choices: Random) -> None:
        self.choices = choices
        self.token = f"sbx_{choices.getrandbits(128):032x}"
        self.threads = Threads()
        self.codex = Codex(self.threads, clock, choices)
        self.machine = Machine({"codex": self.codex, "opencode": Opencode(self.threads, clock, choices)})
        for program in (Claude, CodexAcp, ClaudeAcp):
            self.machine.programs[program.name] = program(self.threads, clock, choices)
        self.shell = ShellRoutes(self.machine, clock, choices)
        self.bash = BashRoutes(self.machine, clock, choices)
        self._furnish()
        self._routes = self.shell.routes | self.bash.routes | FileRoutes(self.machine.files).routes

    def settings(self) -> Mapping[str, str]:
        return {"token": self.token, "workdir": WORKDIR}

    def label(self, request: Request) -> str:
        """Opening a session, or closing one in which nothing runs, changes nothing of the work."""
        if request.method == "GET" or request.path in _READS:
            return "read"
        try:
            fields = _FIELDS.validate_json(request.body or b"{}")
        except ValidationError:
            return "write"
        if isinstance(command := fields.get(_COMMAND_FIELDS.get(request.path, "")), str):
            return label_command(command, self.machine.files)
        if closing := _CLOSES.fullmatch(f"{request.method} {request.path}"):
            shell = self.shell.sessions.get(closing["shell"] or str(fields.get("id")))
            bash = self.bash.sessions.get(closing["bash"])
            return "write" if (shell and (shell.busy or shell.terminal.jobs())) or (bash and bash.current) else "read"
        return "read" if request.path.endswith(("/sessions/create", "/sessions/update")) else "write"

    async def handle(self, request: Request) -> Response:
        label, before = self.label(request), self._changes()
        try:
            response = await self._route(request)
            # A background job may have changed something meanwhile, and `mkdir -p` may have had nothing to do.
            changed = label == "create" or (label == "write" and self._changes() != before)
            response.changed |= changed and response.status == 200
        except Refusal as refusal:
            response = reply(None, refusal.message, refusal.status, success=False, notes=[refusal.rule])
        except NotModelled as gap:
            self.machine.gaps.append(str(gap))
            response = reply(None, f"delegate-check does not model {gap}", 501, success=False)
        self.add_findings(response)
        return response

    def add_findings(self, response: Response) -> None:
        """Hands over what the shell and the CLIs have noticed since the last reply."""
        response.notes += dict.fromkeys([*self.machine.notes, *self.threads.refusals])
        if self.machine.gaps:
            response.unsupported = f"The fake sandbox does not model {self.machine.gaps[0]}."
        for findings in (self.machine.notes, self.threads.refusals, self.machine.gaps):
            findings.clear()

    def sessions_waiting_for(self, task: "asyncio.Task[Any] | None") -> list[Session]:
        return [one for one in self.shell.sessions.values() if self.machine.runs_below(task, one.terminal.shell)]

    def time_out_waiting_for(self, task: "asyncio.Task[Any] | None") -> None:
        """Each command that waits for this process reaches its `hard_timeout` now."""
        for session in self.sessions_waiting_for(task):
            session.time_out()
        for command in [command for session in self.bash.sessions.values() for command in session.commands]:
            if self.machine.runs_below(task, command.process):
                self.bash.time_out(command)

    def restart(self) -> None:
        """The container stops and starts: its files are left, and no process or session."""
        for process in list(self.machine.processes.values()):
            self.machine.signal(process, SIGKILL, with_children=True)
        for shell in list(self.shell.sessions.values()):
            self.shell.close(shell)
        for bash in list(self.bash.sessions.values()):
            self.bash.close(bash)

    def start_afresh(self) -> None:
        """A new container at the same address."""
        self.restart()
        self.machine.files.clear()
        self._furnish()

    def _furnish(self) -> None:
        for directory in (WORKDIR, f"{HOME}/.codex", f"{HOME}/user-data", "/tmp", "/workspace"):
            self.machine.files.make_directories(directory)
        self.machine.files.write(f"{HOME}/.codex/config.toml", b'approval_policy = "never"\n')

    def _changes(self) -> int:
        return self.machine.files.changes + self.machine.signals_sent

    def _authenticate(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        keys = [request.headers.get("x-aio-api-key"), request.query.get("api_key"), scheme == "Bearer" and bearer]
        if self.shell.successor:
            keys.append(request.headers.get("x-api-key"))
        if next(filter(None, keys), None) != self.token:
            rule = "The sandbox takes its key from `X-AIO-API-Key`, else `?api_key=`, else `Authorization: Bearer`."
            raise Refusal(401, "Unauthorized", rule)

    async def _route(self, request: Request) -> Response:
        self._authenticate(request)
        wanted = f"{request.method} {request.path}"
        matches = (
            (route, re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route), wanted)) for route in self._routes
        )
        route, match = next((found for found in matches if found[1]), ("", None))
        if match is None:
            raise NotModelled(wanted[:90])
        if route.endswith(("shell/exec", "shell/view")) and "text/event-stream" in request.headers.get("accept", ""):
            raise NotModelled(f"{request.path} as a stream of events")
        shape, endpoint = self._routes[route]
        in_body = request.method == "POST" and not match.groupdict()
        try:
            body = shape.model_validate_json(request.body) if in_body else shape(**request.query | match.groupdict())
        except ValidationError as error:
            return _invalid("body" if in_body else "query", error)
        return await endpoint(body)


def _invalid(place: str, error: ValidationError) -> Response:
    problems: list[dict[str, Any]] = [
        {"location": [place, *problem["loc"]], "message": problem["msg"], "type": problem["type"]}
        for problem in error.errors()
    ]
    notes = [f"{'.'.join(map(str, problem['location']))}: {problem['message']}." for problem in problems]
    body = {"success": False, "message": "Request data validation failed", "data": None, "errors": problems}
    return Response.json(422, body, notes=notes)
