"""A real Multica behind the port that the `executor` claims use. Each run of a scenario gets a new one."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

from delegate_check.engine.common.backends import WorkBackend
from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun

from .connection import STAND_IN_TOKEN
from .gateway import Gateway, json_of, text_field
from .rules import STAND_IN_AGENT, STAND_IN_PROJECT, OwnIssue

AGENT_PATIENCE_SECONDS = 600
_MAX_POLL_SECONDS = 15
_FRESH_SECONDS = 1
_ENDED = ("completed", "failed", "cancelled")
_WORKSPACE_ERRORS = ("workspace_id or workspace_slug is required", "invalid workspace_id", "workspace not found")


def _cannot(what: str) -> NoReturn:
    raise NotRun("needs", f"On a real Multica, we cannot {what}.")


class LiveBackend(WorkBackend):
    """It is its own `board` as well, for the few steps of a person that a token can take."""

    label = staticmethod(FakeMultica.label)

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._settings = gateway, gateway.settings
        self._earlier_issue_count = len(gateway.rules.issues)
        self._items: dict[str, WorkItem] = {}
        self._bystanders: list[OwnIssue] = []
        self._fresh_until = 0.0
        self.workspace_refusals: list[str] = []
        self.board = self
        self.works_unbidden = bool(self._settings.agent_id)
        self.operation_prefix = f"dc{secrets.token_hex(5)}-"

    def attach(self, stage: Stage) -> None:
        self._stage = stage
        stage.on_exit.callback(self._gateway.cancel_issues)

    def settings(self) -> Mapping[str, str]:
        return {
            "token": STAND_IN_TOKEN,
            "workspace_id": self._settings.workspace_id,
            "workspace_slug": self._gateway.rules.workspace_slug,
            "project_id": self._settings.project_id or STAND_IN_PROJECT,
            "agent_id": self._settings.agent_id or STAND_IN_AGENT,
        }

    async def handle(self, request: Request) -> Response:
        if self.label(request) != "read":
            self._fresh_until = 0.0
        response = await asyncio.wrap_future(self._gateway.submit(request))
        if text_field(response.body, "error") in _WORKSPACE_ERRORS:
            self.workspace_refusals.append(self.label(request))
        self._show_withheld_assignees(response)
        return response

    def work_items(self) -> Sequence[WorkItem]:
        """Invariants ask after every step, so the server is read again only when something may have changed."""
        if time.monotonic() >= self._fresh_until:
            self._gateway.wait_until_idle()
            for issue in self._gateway.rules.issues[self._earlier_issue_count :]:
                if issue not in self._bystanders:
                    self._items[issue.id] = self._work_item(issue)
            self._fresh_until = time.monotonic() + (_FRESH_SECONDS if self._settings.agent_id else float("inf"))
        return list(self._items.values())

    def progress(self, item_id: str, note: str) -> None:
        """A real agent starts by itself, and writes its own notes."""

    def finish(self, item_id: str, result: str) -> None:
        _cannot("choose what the agent delivers")

    async def deliver(self, item_id: str, result: str) -> str:
        """The named agent does the work, and then we set `done` as a person would."""
        path = f"/api/issues/{item_id}"
        if not self._settings.agent_id:
            _cannot("finish work without --agent")
        if not self._rows(f"{path}/task-runs"):
            self.update(item_id, assignee_type="agent", assignee_id=self._settings.agent_id)
        deadline, pause_seconds = time.monotonic() + AGENT_PATIENCE_SECONDS, 0.25
        while any(run.get("status") not in _ENDED for run in self._rows(f"{path}/task-runs")):
            if time.monotonic() > deadline:
                raise NotRun("not_exercised", f"The agent did not finish within {AGENT_PATIENCE_SECONDS} s.")
            await asyncio.sleep(pause_seconds := min(pause_seconds * 1.5, _MAX_POLL_SECONDS))
        answers = self._comments(path, "agent")
        if not answers or [run.get("status") for run in self._rows(f"{path}/task-runs")[:1]] != ["completed"]:
            raise NotRun("not_exercised", "The agent ended without delivering a result.")
        self.update(item_id, status="done")
        return answers[-1]

    def fail(self, item_id: str, message: str) -> None:
        _cannot("make a run fail")

    def cancel(self, item_id: str) -> None:
        path = f"/api/issues/{item_id}"
        self.update(item_id, status="cancelled")
        for run in self._rows(f"{path}/task-runs"):
            if run.get("status") not in _ENDED:
                self._write("POST", f"{path}/tasks/{run.get('id')}/cancel")
        if any(run.get("status") == "completed" for run in self._rows(f"{path}/task-runs")):
            raise NotRun("not_exercised", "The agent had finished before its work could be cancelled.")

    def crowd(self, item_id: str | None) -> str | None:
        self._stage.left_out.append("the other issues of a crowd (too many for a real workspace)")
        if item_id is None:
            return None
        description = self.issue(item_id).description
        self.update(item_id, title="Renamed during triage")
        quoting = self.add_issue("Why did this stall?", f"It said:\n\n{description}\n\nAnd nothing since.")
        return f"people rename the issue, and quote it in {quoting.identifier}"

    def add_issue(self, title: str, description: str, *, status: str = "todo") -> OwnIssue:
        """Unassigned, so that no agent starts."""
        body = {"title": title, "description": description, "status": status, "allow_duplicate": True}
        issue = self._gateway.rules.own(text_field(self._send("POST", "/api/issues", body).body, "id"))
        if issue is None:
            raise NotRun("unsupported", "The real Multica did not answer POST /api/issues with an issue.")
        self._bystanders.append(issue)
        return issue

    def issues(self) -> Sequence[OwnIssue]:
        return self._gateway.rules.issues

    def issue(self, item_id: str) -> SimpleNamespace:
        return SimpleNamespace(description=text_field(self._send("GET", f"/api/issues/{item_id}").body, "description"))

    def identifier(self, issue: OwnIssue) -> str:
        return issue.identifier

    def delete(self, item_id: str) -> None:
        self._write("DELETE", f"/api/issues/{item_id}")

    def update(self, item_id: str, **fields: Any) -> None:
        self._write("PUT", f"/api/issues/{item_id}", fields)

    def comment(self, item_id: str, text: str, *, author: str = "person", type: str = "comment") -> None:
        if author != "person":
            _cannot("comment as the agent or the server")
        self._write("POST", f"/api/issues/{item_id}/comments", {"content": text, "type": type})

    def _show_withheld_assignees(self, response: Response) -> None:
        """An adapter that checks its own assignment must not fail because we took the assignee out."""
        body = json_of(response.body)
        if self._settings.agent_id or not isinstance(body, dict):
            return
        listed = body["issues"] if isinstance(body.get("issues"), list) else []
        for row in (body, body.get("issue"), *listed):
            own = isinstance(row, dict) and self._gateway.rules.own(row.get("id"))
            if own and own.withheld_assignee and isinstance(row, dict):
                row.update(own.withheld_assignee)
                response.body = json.dumps(body).encode()

    def _work_item(self, own: OwnIssue) -> WorkItem:
        path = f"/api/issues/{own.id}"
        names = frozenset((own.id, own.id.replace("-", ""), own.identifier, own.identifier.rpartition("-")[2]))
        response = self._send("GET", path, gone_is_fine=True)
        issue = json_of(response.body)
        if response.status == 404 or not isinstance(issue, dict):
            return self._items.get(own.id) or WorkItem(own.id, "", names, label=own.identifier)
        runs = self._rows(f"{path}/task-runs") if self._settings.agent_id else []
        told = [issue.get("title"), issue.get("description"), *self._comments(path, "member")]
        statuses = [issue.get("status"), issue.get("status_category"), *(run.get("status") for run in runs[:1])]
        starts = len(runs) or int(own.withheld_assignee.get("assignee_type") == "agent")
        text = "\n".join(str(part or "") for part in told)
        return WorkItem(own.id, text, names, frozenset(map(str, filter(None, statuses))), starts, own.identifier)

    def _comments(self, path: str, author_type: str) -> list[str]:
        rows = self._rows(f"{path}/comments")
        wanted = (author_type, "comment")
        return [str(row.get("content")) for row in rows if (row.get("author_type"), row.get("type")) == wanted]

    def _rows(self, path: str) -> list[dict[str, Any]]:
        rows = json_of(self._send("GET", path).body)
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise NotRun("unsupported", f"The real Multica did not answer GET {path} with a list of records.")
        return rows

    def _write(self, method: str, path: str, body: Any = None) -> None:
        self._fresh_until = 0.0
        self._send(method, path, body)

    def _send(self, method: str, path: str, body: Any = None, *, gone_is_fine: bool = False) -> Response:
        """A request of the scenario's own. If it fails, that says nothing about the subject."""
        response = self._gateway.submit(self._gateway.request(method, path, body)).result()
        if response.unsupported:
            raise NotRun("unsupported", response.unsupported)
        if response.status >= 300 and not (gone_is_fine and response.summary == "issue not found"):
            answer = f"{response.status} {response.summary}".strip()
            raise NotRun("not_exercised", f"The real Multica answered the scenario's own {method} {path}: {answer}.")
        return response
