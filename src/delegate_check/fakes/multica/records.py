"""The rows of Multica's database. Times are microseconds since the Unix epoch, as PostgreSQL keeps them."""

from dataclasses import dataclass, field
from typing import Any

CATEGORIES = ("backlog", "todo", "in_progress", "in_review", "done", "blocked", "cancelled")
CLOSED = ("done", "cancelled")
PRIORITIES = ("urgent", "high", "medium", "low", "none")
ACTOR_TYPES = ("member", "agent", "squad")
MICROS_PER_SECOND = 1_000_000


def to_micros(seconds: float) -> int:
    return round(seconds * MICROS_PER_SECOND)


@dataclass(slots=True, eq=False)
class AgentRun:
    """One attempt of the agent at an issue. Multica also calls it a task."""

    id: str
    created_micros: int
    trigger_comment_id: str | None = None
    status: str = "queued"
    preparing: str | None = None
    """The status that a `running` run shows until its CLI starts."""
    started_micros: int | None = None
    completed_micros: int | None = None
    output: str | None = None
    error: str | None = None
    failure_reason: str | None = None
    attempt: int = 1
    max_attempts: int = 2
    retry_of: str | None = None
    rerun_of: str | None = None
    coalesced_comment_ids: list[str] = field(default_factory=list)
    """The comments that triggered it earlier, and that a later one replaced while the run was waiting."""

    @property
    def shown_status(self) -> str:
        return self.preparing if self.active and self.preparing else self.status

    @property
    def active(self) -> bool:
        """A `deferred` run is a retry that waits for its machine to come back."""
        return self.status in ("deferred", "queued", "running")


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    filename: str

    @property
    def path(self) -> str:
        """The permanent path, with which `markdown_url` ends. `url` is private, and `download_url` expires."""
        return f"/api/attachments/{self.id}/download"


@dataclass(slots=True, eq=False)
class Comment:
    id: str
    issue_id: str
    author_type: str
    author_id: str
    content: str
    type: str
    parent_id: str | None
    root_id: str
    source_task_id: str | None
    created_micros: int
    updated_micros: int
    revision: int = 1
    attachments: list[Attachment] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Issue:
    id: str
    number: int
    title: str
    position: float
    created_micros: int
    updated_micros: int
    activity_micros: int
    description: str | None = None
    status: str = "todo"
    priority: str = "none"
    assignee_type: str | None = None
    assignee_id: str | None = None
    creator_agent_id: str | None = None
    """None if the user filed it."""
    parent_issue_id: str | None = None
    project_id: str | None = None
    stage: int | None = None
    start_date: str | None = None
    due_date: str | None = None
    labels: tuple[str, ...] = ()
    """The names of its labels."""
    revision: int = 1
    deleted: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    comments: list[Comment] = field(default_factory=list, repr=False)
    runs: list[AgentRun] = field(default_factory=list, repr=False)
    garbled: dict[str, Any] = field(default_factory=dict, repr=False)
    """Values that replace keys of the issue's JSON in replies."""

    @property
    def created_at(self) -> float:
        """Seconds since the Unix epoch."""
        return self.created_micros / MICROS_PER_SECOND

    @property
    def updated_at(self) -> float:
        """Seconds since the Unix epoch."""
        return self.updated_micros / MICROS_PER_SECOND

    def run_in(self, status: str) -> AgentRun | None:
        return next((run for run in reversed(self.runs) if run.status == status), None)


@dataclass(slots=True)
class Status:
    id: str
    key: str
    name: str
    category: str
    color: str
    position: int
    created_micros: int
    description: str = ""
    archived_micros: int | None = None


@dataclass(slots=True)
class Project:
    id: str
    created_micros: int
    fields: dict[str, Any]
    """The title and whatever else its creator set, under the names that they have on the wire."""
