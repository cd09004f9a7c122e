"""The way to a real sandbox. A subject sees only the sessions of this run, and overwrites no file through the API.

Its commands run as it gives them: no rule here can know what a command line will do.
"""

import json
import posixpath
import re
import secrets
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from delegate_check.engine.common.live.connection import HeaderRules, NoAnswer
from delegate_check.engine.common.live.gateway import TIDY_ATTEMPTS, TIMEOUT_SECONDS, Gateway, HeldBack, Send, json_of
from delegate_check.engine.common.live.settings import LiveFlags, Server, read_server
from delegate_check.fakes.sandbox import bash_routes, shell_routes
from delegate_check.fakes.sandbox.server import WORKDIR
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput

_PREFIX = "DELEGATE_CHECK_SANDBOX_"
ROUND_SECONDS = 180
WIRE = HeaderRules(
    stand_in_token="sbx_" + "5717d1f0" * 4,
    token_headers=("authorization", "x-aio-api-key", "x-api-key"),
    sent_headers=("accept", "content-type"),
    returned_headers=("content-type", "retry-after"),
)


@dataclass(frozen=True)
class _Api:
    """One of the two that have sessions."""

    id_field: str
    max_sessions: int
    """By default. Past it, the server closes somebody's session to make room."""


_APIS = {"shell": _Api("id", shell_routes.MAX_SESSIONS), "bash": _Api("session_id", bash_routes.MAX_SESSIONS)}
_ID_IN_BODY = re.compile(r"POST /v1/(shell|bash)/(exec|view|wait|output|write|kill|sessions/create|sessions/update)")
_ID_IN_PATH = re.compile(r"DELETE /v1/shell/sessions/[\w.:@-]+|POST /v1/bash/sessions/[\w.:@-]+/close", re.ASCII)
_LISTING = re.compile(r"GET /v1/(shell|bash)/sessions")
_FILE_READS = ("POST /v1/file/read", "GET /v1/file/download")
_SESSION_ID = re.compile(r"[\w.:@-]{1,200}", re.ASCII)
_OWN_SESSION = "delegate-check"


def read_sandbox(variables: Mapping[str, str]) -> Server:
    return read_server(variables, _PREFIX, "sandbox")


def data_of(response: Response) -> Any:
    body = json_of(response.body)
    return body.get("data") if response.status == 200 and isinstance(body, dict) else None


def _is_plain_path(path: object) -> bool:
    """The server and a command of ours cannot take it for two different files."""
    return isinstance(path, str) and path.startswith("/") and path.isprintable() and ".." not in path.split("/")


class SandboxGateway(Gateway):
    name = "sandbox"

    def __init__(self, send: Send, flags: LiveFlags, variables: Mapping[str, str]) -> None:
        super().__init__(send, flags.max_requests)
        self._allow_writes, self._workdir = flags.allow_writes, variables.get(f"{_PREFIX}WORKDIR") or WORKDIR
        if not _is_plain_path(self._workdir):
            raise BadInput(f"{_PREFIX}WORKDIR must be an absolute path in the sandbox, such as {WORKDIR}.")
        self._tag = f"dc{secrets.token_hex(5)}-"
        """In front of every session id that is sent, so that a subject's fixed id cannot name another's session."""
        self._sessions: dict[tuple[str, str], bool] = {}
        """By API and id: whether it may still be open."""
        self._paths: list[str] = []
        """The files and folders that this run made, and has not removed."""
        self._open_rounds: dict[str, bool] = {}
        """By folder: whether the subject sent a command."""
        response = self._greet(self._request("GET", "/v1/shell/sessions"), f"{_PREFIX}URL")
        if response.status in (401, 403):
            raise BadInput(f"The server refused the token in {_PREFIX}TOKEN.")
        if _session_ids(response) is None:
            raise BadInput(
                f"The server at {_PREFIX}URL answered {response.status}, and not with a list of sessions. "
                "Give the address of the sandbox's API, without /v1. Redirects are not followed."
            )

    def new_folder(self) -> str:
        """The name of a round's working folder."""
        return posixpath.join(self._workdir, f"delegate-check-{secrets.token_hex(5)}")

    def begin_round(self, folder: str) -> str | None:
        """Makes its folder, or says why that failed."""

        def make() -> str | None:
            try:
                if self._closed:
                    raise HeldBack("the run is over")
                self._open_shell(self._tag + _OWN_SESSION)
                self._paths.append(folder)
                if self._run(f"mkdir -p {shlex.quote(folder)} && echo made") != "made":
                    return f"Our own `mkdir` failed in the real sandbox. Is {_PREFIX}WORKDIR writable?"
            except (HeldBack, NoAnswer) as error:
                return f"The round did not begin in the real sandbox: {error}."
            self._open_rounds[folder] = False
            return None

        return self._run_serially(make).result()

    def end_round(self, folder: str) -> None:
        """Its CLI has ended."""
        del self._open_rounds[folder]

    def summary(self) -> str:
        opened, closed = len(self._sessions), list(self._sessions.values()).count(False)
        return f"{opened} session{'s' * (opened != 1)} opened, {closed} closed" if self._allow_writes else "read-only"

    def _leftovers(self) -> list[str]:
        return [
            *(
                f"The {api} session {name} may still be open."
                for (api, name), is_open in self._sessions.items()
                if is_open
            ),
            *(f"{path} was not removed." for path in self._paths),
            *(
                f"The round in {folder} did not end, so a CLI that was detached from its session may still be running."
                for folder, has_commands in self._open_rounds.items()
                if has_commands
            ),
        ]

    def _pass_on(self, request: Request) -> Response:
        route = f"{request.method} {request.target.partition('?')[0]}"
        if not self._allow_writes:
            raise HeldBack("--allow-writes was not given")
        request = _with_key_in_header(request)
        if found := _ID_IN_BODY.fullmatch(route):
            request = self._in_own_session(request, *found.groups())
        elif _ID_IN_PATH.fullmatch(route):
            request = replace(request, target=request.target.replace("/sessions/", f"/sessions/{self._tag}", 1))
        elif route == "POST /v1/file/write":
            self._claim_file(_fields(request))
        elif route not in _FILE_READS and not _LISTING.fullmatch(route):
            raise HeldBack("it is about something other than a file or one session of this run")
        self._count_request()
        if found and found[2] in ("exec", "wait", "output"):
            # It may last as long as the CLI, and neither other requests nor tidying can wait for that.
            self._lock.release()
            try:
                response = self._send(request, ROUND_SECONDS)
            finally:
                self._lock.acquire()
        else:
            response = self._send(request, TIMEOUT_SECONDS)
        body = self._own_sessions_only(response) if _LISTING.fullmatch(route) else response.body
        return replace(response, body=body.replace(self._tag.encode(), b""))

    def _in_own_session(self, request: Request, api: str, action: str) -> Request:
        fields, id_field = _fields(request), _APIS[api].id_field
        given = fields.get(id_field)
        if given and not (isinstance(given, str) and _SESSION_ID.fullmatch(given)):
            raise HeldBack("its session id holds more than letters, digits and `_.:@-`")
        if not given and action not in ("exec", "sessions/create"):
            return request  # The server refuses it.
        # The server would name a new session only in its reply, which may never come.
        name = self._tag + (given or secrets.token_hex(8))
        if action == "sessions/create" or (action == "exec" and api == "bash" and (api, name) not in self._sessions):
            self._make_room(api, name)
        elif action == "exec" and not given:
            self._open_shell(name, fields.get("exec_dir"))
        if action in ("exec", "write") and self._open_rounds:
            self._open_rounds[list(self._open_rounds)[-1]] = True
        if (api, name) in self._sessions:
            self._sessions[api, name] = True
        return replace(request, body=json.dumps(fields | {id_field: name}).encode())

    def _make_room(self, api: str, name: str) -> None:
        """Before a request that opens the session."""
        self._count_request()
        names = _session_ids(self._send(self._request("GET", f"/v1/{api}/sessions"), TIMEOUT_SECONDS))
        if names is None:
            raise HeldBack(f"the sandbox did not list its {api} sessions, so a new one might evict somebody's")
        if name not in names and len(names) >= _APIS[api].max_sessions:
            raise HeldBack(f"the sandbox has {len(names)} {api} sessions, so a new one would evict somebody's")
        self._sessions[api, name] = True

    def _open_shell(self, name: str, folder: object = None) -> None:
        self._make_room("shell", name)
        self._count_request()
        self._post("/v1/shell/sessions/create", {"id": name, "exec_dir": folder})

    def _own_sessions_only(self, response: Response) -> bytes:
        match data_of(response):
            case {"sessions": dict(sessions)}:
                own: object = {"sessions": {name: one for name, one in sessions.items() if name.startswith(self._tag)}}
            case list(sessions):
                own = [one for one in sessions if self._tag in str(one)]
            case _:
                return response.body
        return json.dumps(json_of(response.body) | {"data": own}).encode()

    def _claim_file(self, fields: Mapping[str, Any]) -> None:
        """The file must be new. If our `mkdir` of its folder succeeds, the whole folder belongs to this run."""
        if not _is_plain_path(fields.get("file")) or fields.get("sudo"):
            raise HeldBack("it writes a file with `sudo`, or by a path that is not plain and absolute")
        path = posixpath.normpath(fields["file"])
        if any(path == own or path.startswith(f"{own}/") for own in self._paths):
            return
        folder = posixpath.dirname(path)
        above, made, file = map(shlex.quote, (posixpath.dirname(folder), folder, path))
        found = self._run(
            f"if mkdir -p {above} 2> /dev/null && mkdir {made} 2> /dev/null; then echo new-folder; "
            f"elif test -e {file}; then echo exists; else echo new-file; fi"
        )
        if found not in ("new-folder", "new-file"):
            raise HeldBack(f"it would overwrite {path}, which this run did not write")
        self._paths.append(folder if found == "new-folder" else path)

    def _run(self, command: str, *, is_tidying: bool = False) -> str | None:
        """The last line that a command of ours printed."""
        if not is_tidying:
            self._count_request()
        data = data_of(self._post("/v1/shell/exec", {"id": self._tag + _OWN_SESSION, "command": command}))
        return str(data.get("output")).strip().rpartition("\n")[2] if isinstance(data, dict) else None

    def _tidy(self) -> None:
        """The subject's sessions first, so that nothing writes to what is being removed. Ours comes last."""
        own = ("shell", self._tag + _OWN_SESSION)
        for _ in range(TIDY_ATTEMPTS):
            with suppress(NoAnswer):
                for session in [one for one in self._sessions if one != own]:
                    self._close(*session)
                for path in [] if self._abandoned else list(self._paths):
                    if self._run(f"rm -rf {shlex.quote(path)} && echo removed", is_tidying=True) == "removed":
                        self._paths.remove(path)
        with suppress(NoAnswer):
            self._close(*own)

    def _close(self, api: str, name: str) -> None:
        if self._sessions.get((api, name)) and not self._abandoned:
            path = "/v1/shell/kill" if api == "shell" else f"/v1/bash/sessions/{name}/close"
            self._sessions[api, name] = self._post(path, {"id": name}).status not in (200, 404)

    def _post(self, path: str, body: Mapping[str, Any]) -> Response:
        return self._send(self._request("POST", path, json.dumps(body).encode()), TIMEOUT_SECONDS)

    def _request(self, method: str, path: str, body: bytes = b"") -> Request:
        headers = {"authorization": f"Bearer {WIRE.stand_in_token}", "content-type": "application/json"}
        return Request(method, path, headers, body)


def _fields(request: Request) -> dict[str, Any]:
    if not isinstance(fields := json_of(request.body), dict):
        raise HeldBack("its body is not a JSON object, so its effect is unknown")
    return fields


def _with_key_in_header(request: Request) -> Request:
    """The real token never goes into a URL, where the server's log would keep it."""
    query = dict(request.query)
    if (key := query.pop("api_key", None)) is None:
        return request
    target = request.target.partition("?")[0] + (f"?{urlencode(query)}" if query else "")
    return replace(request, target=target, headers={"x-aio-api-key": key, **request.headers})


def _session_ids(response: Response) -> list[str] | None:
    match data_of(response):
        case {"sessions": dict(sessions)}:
            return list(sessions)
        case list(sessions):
            return [str(one.get("session_id")) for one in sessions if isinstance(one, dict)]
    return None
