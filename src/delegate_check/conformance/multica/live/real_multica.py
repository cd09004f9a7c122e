"""Adapts a real Multica to the backend interface that the `executor` claims use."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NoReturn

from delegate_check.engine.common.live.gateway import held_back, json_of, text_field
from delegate_check.engine.common.live.service import LiveBackend, ask, exchange
from delegate_check.engine.common.live.settings import LiveFlags
from delegate_check.fakes.multica import FakeMultica
from delegate_check.fakes.multica.wire import parse_uuid
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Steps
from delegate_check.scenarios.verdicts import NotRun

from ...executor.dispatching import Dispatch
from ...executor.habits import Habits
from ...executor.learning import LearnsHabits
from ...executor.operations import Operations
from ...executor.reading import Status
from ..backend import MULTICA
from .client import comments, rows, send
from .existing_issue import ExistingIssue
from .gateway import MulticaGateway
from .replies import show_as_stored
from .rules import OwnIssue, changes_issues

AGENT_PATIENCE_SECONDS = 600
_MAX_POLL_SECONDS = 15
_FRESH_SECONDS = 1
_ENDED = ("completed", "failed", "cancelled")
_WORKSPACE_ERRORS = ("workspace_id or workspace_slug is required", "invalid workspace_id", "workspace not found")
_SHOWN_AS_STORED = ("title", "description", "assignee_type", "assignee_id")
_habits: dict[str, Habits] = {}


def _cannot(what: str) -> NoReturn:
    raise NotRun("needs", f"On a real Multica, we cannot {what}.")


def _habits_of(stage: Stage) -> Habits:
    """Learn the subject's style and status words on the fake, which can play every ending."""
    if stage.subject.source not in _habits:
        subject, options = replace(stage.subject, backends=(MULTICA,)), replace(stage.options, slow=False)
        steps: Steps = [Dispatch(operation="a", outcome="any"), Status(operation="a", outcome="any")]
        run = run_steps(steps, subject, [LearnsHabits()], 0, options)
        _habits[subject.source] = run.stage.part(Operations).habits
    return _habits[stage.subject.source]


def _names(issue: OwnIssue | ExistingIssue) -> frozenset[str]:
    return frozenset((issue.id, issue.id.replace("-", ""), issue.identifier, issue.identifier.rpartition("-")[2]))


class RealMultica(LiveBackend):
    """Also serves as its own `board`, for the few steps of a person that an API token allows."""

    label = staticmethod(FakeMultica.label)

    def __init__(self, flags: LiveFlags) -> None:
        super().__init__(flags)
        self._agent_id, self._world = parse_uuid(flags.agent), ask(MulticaGateway.world)
        self._earlier_issue_count = len(self.issues())
        self._items: dict[str, WorkItem] = {}
        self._bystanders: set[str] = set()
        self._fresh_until = 0.0
        self.workspace_refusals: list[str] = []
        self.board = self
        self.existing: ExistingIssue | None = None
        """An existing issue that stands for the operation's. While it is set, the subject's writes are not sent."""
        self.open_call = ""
        """The subject's method that is being called on that issue."""
        self.refused_writes: list[Request] = []
        self._unsent_fields: dict[str, Any] = {}

    def prepare(self, stage: Stage) -> None:
        if "dispatch" in stage.step_names:
            stage.part(Operations).adopt(replace(_habits_of(stage)))

    def attach(self, stage: Stage) -> None:
        self._stage = stage
        stage.on_exit.callback(self._tidy)

    def settings(self) -> Mapping[str, str]:
        return self._world

    async def handle(self, request: Request) -> Response:
        if self.label(request) != "read":
            if self.existing:
                return self._in_place_of_write(request, self.existing)
            self._fresh_until = 0.0
        response = await exchange(request)
        if text_field(response.body, "error") in _WORKSPACE_ERRORS:
            self.workspace_refusals.append(self.label(request))
        if self.existing:
            response.body = show_as_stored(response.body, {self.existing.id: self._unsent_fields})
        return response

    def work_items(self) -> Sequence[WorkItem]:
        """Invariants call this after every step, so read the server again only if something may have changed."""
        if not self.existing and time.monotonic() >= self._fresh_until:
            for issue in self.issues()[self._earlier_issue_count :]:
                if issue.id not in self._bystanders:
                    self._items[issue.id] = self._work_item(issue)
            self._fresh_until = time.monotonic() + (_FRESH_SECONDS if self._agent_id else float("inf"))
        return list(self._items.values())

    def progress(self, item_id: str, note: str) -> None:
        """Does nothing: a real agent starts by itself, and writes its own notes."""

    def finish(self, item_id: str, result: str) -> None:
        _cannot("choose what the agent delivers")

    async def deliver(self, item_id: str, result: str) -> str:
        """Let the agent named by `--agent` do the work, and then set `done` as a person would."""
        path = f"/api/issues/{item_id}"
        if self.existing and self.existing.answer:
            issue = send("GET", path).body
            statuses = {text_field(issue, "status"), text_field(issue, "status_category"), "completed"} - {""}
            self._items[item_id] = replace(self._items[item_id], statuses=frozenset(statuses))
            return self.existing.answer
        if not self._agent_id:
            _cannot("finish work without --agent")
        if not rows(f"{path}/task-runs"):
            self.update(item_id, assignee_type="agent", assignee_id=self._agent_id)
        deadline, pause_seconds = time.monotonic() + AGENT_PATIENCE_SECONDS, 0.25
        while any(run.get("status") not in _ENDED for run in rows(f"{path}/task-runs")):
            if time.monotonic() > deadline:
                raise NotRun("not_exercised", f"The agent did not finish within {AGENT_PATIENCE_SECONDS} s.")
            await asyncio.sleep(pause_seconds := min(pause_seconds * 1.5, _MAX_POLL_SECONDS))
        answers = comments(path, "agent")
        if not answers or [run.get("status") for run in rows(f"{path}/task-runs")[:1]] != ["completed"]:
            raise NotRun("not_exercised", "The agent ended without delivering a result.")
        self.update(item_id, status="done")
        self.tried.append("the named agent did the work")
        return answers[-1]

    def fail(self, item_id: str, message: str) -> None:
        _cannot("make a run fail")

    def cancel(self, item_id: str) -> None:
        path = f"/api/issues/{item_id}"
        self.update(item_id, status="cancelled")
        for run in rows(f"{path}/task-runs"):
            if run.get("status") not in _ENDED:
                self._write("POST", f"{path}/tasks/{run.get('id')}/cancel")
        if any(run.get("status") == "completed" for run in rows(f"{path}/task-runs")):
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
        issue_id = text_field(send("POST", "/api/issues", body).body, "id")
        if (issue := next((one for one in self.issues() if one.id == issue_id), None)) is None:
            raise NotRun("unsupported", "The real Multica did not answer POST /api/issues with an issue.")
        self._bystanders.add(issue.id)
        return issue

    def issues(self) -> Sequence[OwnIssue]:
        return ask(MulticaGateway.own_issues)

    def issue(self, item_id: str) -> SimpleNamespace:
        return SimpleNamespace(description=text_field(send("GET", f"/api/issues/{item_id}").body, "description"))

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

    def _in_place_of_write(self, request: Request, issue: ExistingIssue) -> Response:
        """Answer a create with the existing issue, since only the subject can build a handle for it."""
        if not (self.open_call and changes_issues(request)):
            return held_back("Multica", "it writes, and this claim is tried on an issue that the run did not make")
        if self.open_call != "dispatch":
            self.refused_writes.append(request)
            return Response.json(403, {"error": "this run only reads"}, summary="refused by us, and not sent")
        sent = json_of(request.body)
        sent = sent if isinstance(sent, dict) else {}
        self._unsent_fields |= {name: sent[name] for name in _SHOWN_AS_STORED if name in sent}
        text = "\n".join(str(self._unsent_fields.get(name) or "") for name in ("title", "description"))
        self._items[issue.id] = WorkItem(issue.id, text, _names(issue), starts=1, label=issue.identifier)
        status, summary = 201 if request.method == "POST" else 200, f"not sent; {issue.identifier} stands in"
        return Response.json(status, sent | issue.record | self._unsent_fields, summary=summary)

    def _work_item(self, own: OwnIssue) -> WorkItem:
        path = f"/api/issues/{own.id}"
        response = send("GET", path, gone_is_fine=True)
        issue = json_of(response.body)
        if response.status == 404 or not isinstance(issue, dict):
            return self._items.get(own.id) or WorkItem(own.id, "", _names(own), label=own.identifier)
        runs = rows(f"{path}/task-runs") if self._agent_id else []
        told = [issue.get("title"), issue.get("description"), *comments(path, "member")]
        statuses = [issue.get("status"), issue.get("status_category"), *(run.get("status") for run in runs[:1])]
        starts = len(runs) or int(own.withheld_assignee.get("assignee_type") == "agent")
        text = "\n".join(str(part or "") for part in told)
        return WorkItem(own.id, text, _names(own), frozenset(map(str, filter(None, statuses))), starts, own.identifier)

    def _write(self, method: str, path: str, body: Any = None) -> None:
        self._fresh_until = 0.0
        send(method, path, body)

    def _tidy(self) -> None:
        if len(self.issues()) > self._earlier_issue_count:
            self.tried.append("made real issues" + ("" if self._agent_id else ", and started no agent"))
            ask(MulticaGateway.tidy)
