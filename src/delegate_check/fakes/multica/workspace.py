"""One workspace, and what each kind of write does to its issues' times, revisions and runs."""

from functools import cached_property
from typing import Any
from uuid import UUID, uuid5

from .agent import Agent
from .records import CATEGORIES, CLOSED, AgentRun, Comment, Issue, Project, Status
from .site import Site
from .table import IssueTable

SYSTEM_ID = "00000000-0000-0000-0000-000000000000"


class Workspace:
    def __init__(self, site: Site, name: str, slug: str, prefix: str) -> None:
        self.site = site
        self.id = site.random_id()
        self.slug, self.prefix = slug, prefix
        self.former_prefixes: list[str] = []
        self.details: dict[str, Any] = {"name": name}
        self.created_micros = self.updated_micros = site.now_micros()
        self.table = IssueTable()
        self.issues: dict[str, Issue] = {}
        """Every issue ever created, including deleted ones and those not yet visible."""
        self.requested: list[Issue] = []
        self.comments: dict[str, Comment] = {}
        self.projects: dict[str, Project] = {}
        self.agent: Agent | None = None

    @cached_property
    def statuses(self) -> dict[str, Status]:
        return {
            key: Status(
                self.site.random_id(), key, key.replace("_", " ").title(), key, "#6b7280", 0, self.created_micros
            )
            for key in CATEGORIES
        }

    def ordered_statuses(self, *, archived: bool = False) -> list[Status]:
        statuses = [status for status in self.statuses.values() if archived or status.archived_micros is None]
        return sorted(statuses, key=lambda status: (CATEGORIES.index(status.category), status.position, status.key))

    def accepts_status(self, key: str) -> bool:
        return key in CATEGORIES or (key in self.statuses and self.statuses[key].archived_micros is None)

    def add_status(self, key: str, name: str, category: str, color: str, description: str = "") -> Status:
        position = 1 + max(status.position for status in self.statuses.values() if status.category == category)
        status = Status(self.site.random_id(), key, name, category, color, position, self.site.stamp(), description)
        self.statuses[key] = status
        return status

    def category(self, key: str) -> str:
        return key if key in CATEGORIES else self.statuses[key].category

    def is_closed(self, issue: Issue) -> bool:
        return self.category(issue.status) in CLOSED

    def identifier(self, issue: Issue) -> str:
        return f"{self.prefix}-{issue.number}"

    def creator(self, issue: Issue) -> tuple[str, str]:
        return ("agent", issue.creator_agent_id) if issue.creator_agent_id else ("member", self.site.user_id)

    def label_id(self, name: str) -> str:
        return str(uuid5(UUID(self.id), name))

    def rename_prefix(self, prefix: str) -> None:
        if prefix != self.prefix:
            self.former_prefixes.append(self.prefix)
            self.prefix, self.updated_micros = prefix, self.site.stamp()

    def add_project(self, fields: dict[str, Any], micros: int) -> Project:
        project = Project(self.site.random_id(), micros, fields)
        self.projects[project.id] = project
        return project

    def create(self, fields: dict[str, Any], *, visible_after_seconds: float = 0.0) -> Issue:
        now = self.site.stamp()
        defaults: dict[str, Any] = {
            "id": self.site.ordered_id(now),
            "number": len(self.issues) + 1,
            "position": self.table.top_position(fields["status"]),
            "created_micros": now,
            "updated_micros": now,
            "activity_micros": now,
        }
        issue = Issue(**defaults | fields)
        self.issues[issue.id] = issue
        if visible_after_seconds > 0:
            self.site.schedule(visible_after_seconds, lambda: self._commit(issue))
        else:
            self._commit(issue)
        return issue

    def _commit(self, issue: Issue) -> None:
        if not issue.deleted:
            self.table.add(issue)
            if self.agent and issue.assignee_type == "agent" and self.category(issue.status) != "backlog":
                self.agent.request_run(issue)

    def update(
        self, issue: Issue, fields: dict[str, Any], *, suppress_run: bool = False, micros: int | None = None
    ) -> list[str]:
        """Apply the fields, and return the names of those that changed."""
        changes = {name: value for name, value in fields.items() if getattr(issue, name) != value}
        if not changes:
            return []
        was_parked = self.category(issue.status) == "backlog"
        self.touch(issue, changes, activity=list(changes) != ["position"], micros=micros)
        category = self.category(issue.status)
        starts = category != "backlog" and ("assignee_id" in changes or (was_parked and category not in CLOSED))
        if starts and self.agent and issue.assignee_type == "agent" and not suppress_run:
            self.agent.request_run(issue)
        return list(changes)

    def touch(
        self,
        issue: Issue,
        changes: dict[str, Any] | None = None,
        *,
        updated: bool = True,
        revision: bool = True,
        activity: bool = True,
        micros: int | None = None,
    ) -> int:
        """Record one write to an issue, and return its time."""
        now = self.site.stamp() if micros is None else micros
        with self.table.editing(issue):
            for name, value in (changes or {}).items():
                setattr(issue, name, value)
            issue.revision += revision
            if updated:
                issue.updated_micros = now
            if activity:
                issue.activity_micros = max(issue.activity_micros, now)
        return now

    def delete(self, issue: Issue) -> None:
        self.site.stamp()
        issue.deleted = True
        self.table.remove(issue)
        for child in self.table.children(issue):
            with self.table.editing(child):
                child.parent_issue_id = None
        for comment in issue.comments:
            del self.comments[comment.id]
        issue.comments = []
        for run in issue.runs:
            if self.agent:
                self.agent.cancel(issue, run)

    def add_comment(
        self,
        issue: Issue,
        author_type: str,
        content: str,
        comment_type: str = "comment",
        *,
        parent: Comment | None = None,
        run: AgentRun | None = None,
    ) -> Comment:
        now = self.touch(issue)
        comment_id = self.site.ordered_id(now)
        authors = {"member": self.site.user_id, "agent": self.agent.id if self.agent else SYSTEM_ID}
        comment = Comment(
            id=comment_id,
            issue_id=issue.id,
            author_type=author_type,
            author_id=authors.get(author_type, SYSTEM_ID),
            content=content.replace("\0", ""),
            type=comment_type,
            parent_id=parent.id if parent else None,
            root_id=parent.root_id if parent else comment_id,
            source_task_id=run.id if run else None,
            created_micros=now,
            updated_micros=now,
        )
        issue.comments.append(comment)
        self.comments[comment.id] = comment
        return comment

    def delete_comment(self, comment: Comment) -> None:
        issue = self.issues[comment.issue_id]
        for other in issue.comments:  # One pass is enough, since a reply always comes after its parent.
            if other is comment or (other.parent_id and other.parent_id not in self.comments):
                del self.comments[other.id]
        issue.comments = [other for other in issue.comments if other.id in self.comments]
        self.touch(issue, updated=False)
