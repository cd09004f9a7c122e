"""The one way to a real Multica: it applies the rules, counts requests, and cancels what was made."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from delegate_check.fakes.multica import FakeMultica
from delegate_check.fakes.multica.wire import count, parse_uuid
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput

from .connection import STAND_IN_TOKEN, NoAnswer
from .rules import HeldBack, OwnIssue, Rules
from .settings import PROJECT_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE, WORKSPACE_VARIABLE, LiveSettings

Send = Callable[[Request], Response]

_TROUBLE_STATUSES = (429, 502, 503, 504)
_CANCEL_ATTEMPTS = 3
_MAX_SILENCES_IN_A_ROW = 3


def json_of(body: bytes) -> Any:
    """None where the body is not JSON."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def text_field(body: bytes, name: str) -> str:
    value = json_of(body)
    return value[name] if isinstance(value, dict) and isinstance(value.get(name), str) else ""


class Gateway:
    """Requests go one at a time through a thread of their own.

    Ctrl-C reaches only the main thread, so it cannot come between a create and our record of the new issue.
    """

    def __init__(self, settings: LiveSettings, send: Send) -> None:
        self.settings, self._send = settings, send
        self.request_count = 0
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="live-multica")
        self._closed = self._abandoned = False
        self.rules = Rules(settings.workspace_id, self._find_slug(), settings.allow_writes, settings.agent_id)
        if settings.agent_id and self._greet(f"/api/agents/{settings.agent_id}").status != 200:
            raise BadInput("The workspace has no agent with the id given to --agent. GET /api/agents lists them.")
        if settings.project_id and self._greet(f"/api/projects/{settings.project_id}").status != 200:
            raise BadInput(f"The workspace has no project with the id in {PROJECT_VARIABLE}.")

    def request(self, method: str, target: str, body: Any = None) -> Request:
        """A request of our own, with the token and the workspace."""
        headers = {"authorization": f"Bearer {STAND_IN_TOKEN}", "x-workspace-id": self.settings.workspace_id}
        return Request(method, target, headers, b"" if body is None else json.dumps(body).encode())

    def submit(self, request: Request) -> Future[Response]:
        """The answer is marked `unsupported` if the request was held back or the server was in trouble."""
        return self._thread.submit(self._forward, request)

    def wait_until_idle(self) -> None:
        self._thread.submit(lambda: None).result()

    def cancel_issues(self) -> None:
        """Cancel every issue made so far, and its runs. The limit on requests does not hold here."""
        self._thread.submit(self._cancel_issues).result()

    def close(self) -> list[str]:
        """Cancel the issues, and return a line for each that is left. A further Ctrl-C gives up on the rest."""
        self._closed = True
        try:
            self.cancel_issues()
        except KeyboardInterrupt:
            self._abandoned = True
        self._thread.shutdown(wait=not self._abandoned)
        lines = [f"{each.identifier} ({each.id}) was not cancelled." for each in self.rules.issues if not each.settled]
        return lines + [
            f"The create of {json.dumps(title[:100])} got no clear answer, so that issue may exist."
            for title in self.rules.unanswered_creates
        ]

    def _greet(self, path: str) -> Response:
        self.request_count += 1
        try:
            # This also starts the thread while an interruption can still do no harm.
            return self._thread.submit(self._send, self.request("GET", path)).result()
        except NoAnswer as error:
            raise BadInput(f"The server at {URL_VARIABLE} did not answer ({error}).") from None

    def _find_slug(self) -> str:
        response = self._greet(f"/api/workspaces/{self.settings.workspace_id}")
        if response.status == 401:
            raise BadInput(f"The server refused the token in {TOKEN_VARIABLE}.")
        if response.status == 404 and text_field(response.body, "error"):
            raise BadInput(f"The token's user has no workspace with the id in {WORKSPACE_VARIABLE}.")
        if response.status != 200 or not (slug := text_field(response.body, "slug")):
            raise BadInput(
                f"The server at {URL_VARIABLE} answered {response.status}, and not with a workspace. "
                "Give the address of Multica's API, without /api. Redirects are not followed."
            )
        return slug

    def _forward(self, request: Request) -> Response:
        try:
            if self._closed:
                raise HeldBack("the run is over")
            if self.request_count >= self.settings.max_requests:
                raise HeldBack(f"this run has used the {self.settings.max_requests} that --max-requests allows")
            admitted, withheld = self.rules.admit(request)
        except HeldBack as reason:
            return _no_verdict(501, "held back", f"The request was not sent to the real Multica, because {reason}.")
        self.request_count += 1
        try:
            response = self._create(admitted) if FakeMultica.label(request) == "create" else self._pass_on(admitted)
        except NoAnswer as error:
            return _no_verdict(502, "no answer", f"The real Multica did not answer ({error}).")
        if response.status in _TROUBLE_STATUSES:
            response.unsupported = f"The real Multica, or a proxy in front of it, answered {response.status}."
        if withheld and (issue := self.rules.own(text_field(response.body, "id"))):
            issue.withheld_assignee = withheld
            response.notes.append("The assignee was taken out of this request, as no agent was named with --agent.")
        response.changed = FakeMultica.label(request) != "read" and response.status < 300
        response.summary = _summary(response.body)
        return response

    def _create(self, request: Request) -> Response:
        """The create counts as unanswered until the answer says otherwise."""
        unanswered = self.rules.unanswered_creates
        unanswered.append(text_field(request.body, "title"))
        try:
            response = self._send(request)
        except NoAnswer as error:
            if not error.may_have_arrived:
                unanswered.pop()
            raise
        if response.status == 201 and (issue_id := parse_uuid(text_field(response.body, "id"))):
            identifier = text_field(response.body, "identifier").upper()
            self.rules.issues.append(OwnIssue(issue_id, identifier if identifier.isprintable() else issue_id))
            unanswered.pop()
        elif 300 <= response.status < 500:
            unanswered.pop()
        return response

    def _pass_on(self, request: Request) -> Response:
        issue = self.rules.written_issue(request)
        if issue:
            issue.settled = False
        response = self._send(request)
        if issue and response.status == 201 and request.path.endswith("/comments"):
            self.rules.comment_ids.add(text_field(response.body, "id"))
        return response

    def _cancel_issues(self) -> None:
        silences = 0
        for issue in self.rules.issues:
            for _ in range(_CANCEL_ATTEMPTS):
                if issue.settled or self._abandoned or silences >= _MAX_SILENCES_IN_A_ROW:
                    break
                silences += 1
                with suppress(NoAnswer):
                    issue.settled = self._cancel(f"/api/issues/{issue.id}")
                    silences = 0

    def _cancel(self, path: str) -> bool:
        response = self._send(self.request("PUT", path, {"status": "cancelled"}))
        if response.status == 404:
            return text_field(response.body, "error") == "issue not found"
        if text_field(response.body, "status") != "cancelled":
            return False
        if not self.settings.agent_id:
            return True
        # Cancelling an issue does not stop its agent.
        match json_of(self._send(self.request("GET", f"{path}/active-task")).body):
            case {"tasks": [*runs]} if all(isinstance(run, dict) for run in runs):
                stops = [self.request("POST", f"{path}/tasks/{parse_uuid(str(run.get('id')))}/cancel") for run in runs]
                return {self._send(stop).status for stop in stops} <= {200}
        return False


def _summary(body: bytes) -> str:
    match json_of(body):
        case {"issues": [*rows], "total": int(total)} if total > len(rows):
            return f"{len(rows)} of {count(total, 'issue')}"
        case {"issues": [*rows]}:
            return count(len(rows), "issue")
        case {"identifier": str(text)} | {"error": str(text)}:
            return text[:100]
    return ""


def _no_verdict(status: int, summary: str, sentence: str) -> Response:
    return Response.json(status, {"error": sentence}, summary=summary, unsupported=sentence)
