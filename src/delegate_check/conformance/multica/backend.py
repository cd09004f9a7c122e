"""Adapts the fake Multica to the backend interface that the `executor` claims use."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from delegate_check.engine.common.backends import WorkBackend
from delegate_check.fakes.multica import FakeMultica
from delegate_check.fakes.multica.records import Issue
from delegate_check.harness.service import Clock, Request, Response
from delegate_check.scenarios.backend import BackendKind, WorkItem
from delegate_check.scenarios.documents import BadInput

from .stories import BLEMISHES, QUESTION, STORIES

_CROWD = 60


class MulticaBackend(FakeMultica, WorkBackend):
    is_eager = False
    """Whether each run starts as soon as it is queued."""

    _others: Sequence[Issue] = ()

    def handle(self, request: Request) -> Response:
        others = self._others if request.method != "GET" else []
        before = list(map(_written_parts, others))
        response = super().handle(request)
        for issue, was in zip(others, before, strict=True) if response.changed else ():
            if _written_parts(issue) != was and not self.damage_to_others:
                done = "deleted" if issue.deleted else "changed"
                self.damage_to_others = f"{done} {self.board.identifier(issue)}, a person's issue"
        for issue in self.board.requested if self.is_eager else ():
            if issue.run_in("queued") and not issue.deleted:
                self.board.start_run(issue.id)
        return response

    def crowd(self, item_id: str | None) -> str | None:
        told = f"people file {_CROWD} issues"
        if item_id is not None:
            issue = self.board.issue(item_id)
            self.board.update(item_id, title="Renamed during triage")
            self.board.add_issue("Why did this stall?", f"It said:\n\n{issue.description}\n\nAnd nothing since.")
            told += f", rename {self.board.identifier(issue)}, and quote it in a new issue"
        for number in range(_CROWD):
            self.board.add_issue(f"Routine chore {number}", "Filed by a person.")
        ours = {issue.id for issue in self.board.requested}
        self._others = [issue for issue in self.board.issues() if issue.id not in ours]
        return told

    def file_item(self) -> str:
        return f"{self.board.identifier(self.board.add_issue(f'Idea {len(self.board.issues()) + 1}'))} is filed"

    def settings(self) -> Mapping[str, str]:
        return {
            name: getattr(self, name) for name in ("token", "workspace_id", "workspace_slug", "project_id", "agent_id")
        }

    def work_items(self) -> Sequence[WorkItem]:
        return [self._work_item(issue) for issue in self.board.requested]

    def new_items(self, known: Collection[str]) -> Sequence[WorkItem]:
        return [self._work_item(issue) for issue in self.board.requested[len(known) :]]

    def work_item(self, item_id: str) -> WorkItem:
        return self._work_item(self.board.issue(item_id))

    def is_at_work(self, item: WorkItem) -> bool:
        issue = self.board.issue(item.id)
        return not issue.deleted and (any(run.active for run in issue.runs) or not issue.runs)

    def progress(self, item_id: str, note: str) -> None:
        self.board.start_run(item_id)
        self.board.update(item_id, status="in_progress")
        self.board.comment(item_id, note, author="agent")

    def finish(self, item_id: str, result: str) -> None:
        self.board.start_run(item_id)
        self.board.comment(item_id, result, author="agent")
        self.board.update(item_id, status="in_review")
        while any(run.active for run in self.board.runs(item_id)):  # A comment may have queued another run.
            self.board.complete_run(item_id, result)
        self.board.update(item_id, status="done")

    def fail(self, item_id: str, message: str) -> None:
        """Fail the run. As on the real server, the issue's status does not show the failure."""
        self.board.start_run(item_id)
        self.board.update(item_id, status="in_progress")
        self.board.fail_run(item_id, message)

    def cancel(self, item_id: str) -> None:
        self.board.cancel_run(item_id)
        self.board.update(item_id, status="cancelled")

    def delete(self, item_id: str) -> None:
        self.board.delete(item_id)

    def _work_item(self, issue: Issue) -> WorkItem:
        identifier = self.board.identifier(issue)
        told = [issue.title, issue.description or ""]
        told += [comment.content for comment in issue.comments if comment.author_type == "member"]
        statuses = {issue.status, self.board.category(issue.status)}
        statuses |= {word for run in issue.runs[-1:] for word in (run.status, run.shown_status)}
        names = frozenset((issue.id, issue.id.replace("-", ""), identifier, str(issue.number)))
        return WorkItem(issue.id, "\n".join(told), names, frozenset(statuses), len(issue.runs), identifier)


def _written_parts(issue: Issue) -> object:
    parts = issue.title, issue.description, issue.status, issue.priority, issue.assignee_id, issue.deleted
    return *parts, dict(issue.metadata), len(issue.comments), len(issue.runs)


AGENT_DELAY_SECONDS = 5.0


def _serve(clock: Clock, choices: Random, script: Path | None) -> MulticaBackend:
    if script is not None:
        raise BadInput("--script is not for the fake Multica. Give its starting state with --scenario.")
    return MulticaBackend(clock, choices, agent_delay_seconds=AGENT_DELAY_SECONDS)


def _reference_executor(given: Any) -> object:
    from delegate_check.references.multica import MulticaExecutor

    access = {name: getattr(given, name) for name in ("token", "workspace_id", "agent_id")}
    return MulticaExecutor(base_url=given.url, **access)


MULTICA = BACKEND = BackendKind(
    "multica",
    MulticaBackend,
    "multica",
    _serve,
    STORIES,
    question=QUESTION,
    blemishes=BLEMISHES,
    immediate=True,
    can_cancel=True,
    delivers_again=True,
    file_item=MulticaBackend.file_item,
    reference_executor=_reference_executor,
)
