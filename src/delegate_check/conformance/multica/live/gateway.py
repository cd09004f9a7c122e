"""The gateway to a real Multica. It applies the rules, records each issue created, and cancels it afterwards."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from delegate_check.engine.common.live.connection import NoAnswer
from delegate_check.engine.common.live.gateway import TIDY_ATTEMPTS, TIMEOUT_SECONDS, Gateway, Send, json_of, text_field
from delegate_check.fakes.multica import FakeMultica
from delegate_check.fakes.multica.wire import count, parse_uuid
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput

from .replies import Placeholders, show_as_stored
from .rules import STAND_IN_AGENT, STAND_IN_PROJECT, OwnIssue, Rules
from .settings import PROJECT_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE, WIRE, WORKSPACE_VARIABLE, MulticaSettings

_MAX_SILENCES_IN_A_ROW = 3


class MulticaGateway(Gateway):
    name = "Multica"

    def __init__(self, send: Send, settings: MulticaSettings) -> None:
        super().__init__(send, settings.max_requests)
        self.settings = settings
        self.rules = Rules(settings.workspace_id, self._find_slug(), settings.allow_writes, settings.agent_id)
        self._placeholders = Placeholders(self.rules)
        if settings.agent_id and self._look_up(f"/api/agents/{settings.agent_id}").status != 200:
            raise BadInput("The workspace has no agent with the id given to --agent. GET /api/agents lists them.")
        if settings.project_id and self._look_up(f"/api/projects/{settings.project_id}").status != 200:
            raise BadInput(f"The workspace has no project with the id in {PROJECT_VARIABLE}.")
        if settings.issue and self._look_up(f"/api/issues/{settings.issue}").status != 200:
            raise BadInput("The workspace has no issue with the reference given to --issue.")

    def request(self, method: str, target: str, body: Any = None) -> Request:
        """Build a request of our own, with the token and the workspace."""
        headers = {"authorization": f"Bearer {WIRE.stand_in_token}", "x-workspace-id": self.settings.workspace_id}
        return Request(method, target, headers, b"" if body is None else json.dumps(body).encode())

    def world(self) -> dict[str, str]:
        return {
            "token": WIRE.stand_in_token,
            "workspace_id": self.settings.workspace_id,
            "workspace_slug": self.rules.workspace_slug,
            "project_id": self.settings.project_id or STAND_IN_PROJECT,
            "agent_id": self.settings.agent_id or STAND_IN_AGENT,
        }

    def own_issues(self) -> list[OwnIssue]:
        """Return the issues that this run created, after waiting for any create that is still in flight."""
        self.wait_until_idle()
        return self.rules.issues

    def summary(self) -> str:
        issues = self.rules.issues
        made = f"{count(len(issues), 'issue')} made, {sum(issue.settled for issue in issues)} cancelled or deleted"
        return made if self.settings.allow_writes else "read-only"

    def _leftovers(self) -> list[str]:
        lines = [f"{each.identifier} ({each.id}) was not cancelled." for each in self.rules.issues if not each.settled]
        return lines + [
            f"The create of {json.dumps(title[:100])} got no clear answer, so that issue may exist."
            for title in self.rules.unanswered_creates
        ]

    def _look_up(self, path: str) -> Response:
        return self._greet(self.request("GET", path), URL_VARIABLE)

    def _find_slug(self) -> str:
        response = self._look_up(f"/api/workspaces/{self.settings.workspace_id}")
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

    def _pass_on(self, request: Request) -> Response:
        admitted, withheld = self.rules.admit(request)
        self._count_request()
        response = self._create(admitted) if FakeMultica.label(request) == "create" else self._change_or_read(admitted)
        if withheld and (issue := self.rules.own(text_field(response.body, "id"))):
            issue.withheld_assignee = withheld
            response.notes.append("The assignee was taken out of this request, as no agent was named with --agent.")
        response.changed = FakeMultica.label(request) != "read" and response.status < 300
        response.summary = _summary(response.body)
        return response

    def _for_subject(self, request: Request, response: Response) -> Response:
        """Hide other people's text, and restore any assignee that we removed, so an adapter that checks it passes."""
        body = response.body
        if FakeMultica.label(request) == "read" and response.status < 300:
            body = self._placeholders.hide(request.path, body)
        return replace(
            response, body=show_as_stored(body, {one.id: one.withheld_assignee for one in self.rules.issues})
        )

    def _create(self, request: Request) -> Response:
        """Send a create. It counts as unanswered until the reply shows whether an issue was made."""
        unanswered = self.rules.unanswered_creates
        unanswered.append(text_field(request.body, "title"))
        try:
            response = self._send(request, TIMEOUT_SECONDS)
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

    def _change_or_read(self, request: Request) -> Response:
        issue = self.rules.written_issue(request)
        if issue:
            issue.settled = False
        response = self._send(request, TIMEOUT_SECONDS)
        if issue and response.status == 201 and request.path.endswith("/comments"):
            self.rules.comment_ids.add(text_field(response.body, "id"))
        return response

    def _tidy(self) -> None:
        silences = 0
        for issue in self.rules.issues:
            for _ in range(TIDY_ATTEMPTS):
                if issue.settled or self._abandoned or silences >= _MAX_SILENCES_IN_A_ROW:
                    break
                silences += 1
                with suppress(NoAnswer):
                    issue.settled = self._cancel(f"/api/issues/{issue.id}")
                    silences = 0

    def _cancel(self, path: str) -> bool:
        response = self._send_own("PUT", path, {"status": "cancelled"})
        if response.status == 404:
            return text_field(response.body, "error") == "issue not found"
        if text_field(response.body, "status") != "cancelled":
            return False
        if not self.settings.agent_id:
            return True
        # Cancelling an issue does not stop its agent.
        match json_of(self._send_own("GET", f"{path}/active-task").body):
            case {"tasks": [*runs]} if all(isinstance(run, dict) for run in runs):
                stops = [f"{path}/tasks/{parse_uuid(str(run.get('id')))}/cancel" for run in runs]
                return {self._send_own("POST", stop).status for stop in stops} <= {200}
        return False

    def _send_own(self, method: str, path: str, body: Any = None) -> Response:
        return self._send(self.request(method, path, body), TIMEOUT_SECONDS)


def _summary(body: bytes) -> str:
    match json_of(body):
        case {"issues": [*rows], "total": int(total)} if total > len(rows):
            return f"{len(rows)} of {count(total, 'issue')}"
        case {"issues": [*rows]}:
            return count(len(rows), "issue")
        case {"identifier": str(text)} | {"error": str(text)}:
            return text[:100]
    return ""
