"""What people and the agent can do in the default workspace, with the side effects that each has in Multica."""

from collections.abc import Sequence
from typing import Any

from .agent import INTERRUPTIONS, OBSTACLES, Agent
from .records import CATEGORIES, PRIORITIES, AgentRun, Attachment, Comment, Issue, to_micros
from .wire import parse_uuid
from .workspace import Workspace


class Board:
    """Issues are addressed by UUID or by identifier, and times are seconds since the Unix epoch.

    An unknown issue raises KeyError. What Multica would refuse, such as a write to a deleted issue, raises ValueError.
    """

    def __init__(self, workspace: Workspace, agent: Agent) -> None:
        self._workspace, self._agent, self._site = workspace, agent, workspace.site

    @property
    def requested(self) -> list[Issue]:
        """The issues that requests created, oldest first, including deleted ones."""
        self._site.catch_up()
        return self._workspace.requested

    def issues(self) -> list[Issue]:
        """Return the issues that are not deleted, oldest first."""
        self._site.catch_up()
        return [issue for issue in self._workspace.issues.values() if not issue.deleted]

    def issue(self, id: str) -> Issue:
        """Return an issue, even a deleted one."""
        self._site.catch_up()
        issues = self._workspace.issues
        by_identifier = (issue for issue in issues.values() if self.identifier(issue).lower() == str(id).lower())
        if found := issues.get(parse_uuid(str(id)) or id) or next(by_identifier, None):
            return found
        raise KeyError(f"No issue has the id or identifier {id!r}.")

    def identifier(self, issue: Issue) -> str:
        return self._workspace.identifier(issue)

    def add_issue(
        self,
        title: str,
        description: str | None = "",
        *,
        status: str = "todo",
        visible_after_seconds: float = 0.0,
        **fields: Any,
    ) -> Issue:
        """`visible_after_seconds` simulates a late commit: the issue is stamped now, and requests see it later."""
        self._site.catch_up()
        if "id" in fields:
            given, fields["id"] = fields["id"], parse_uuid(fields["id"])
            if fields["id"] is None or fields["id"] in self._workspace.issues:
                raise ValueError(f"The id of a new issue must be an unused UUID, and {given!r} is not.")
        created, updated = fields.pop("created_at", None), fields.pop("updated_at", None)
        if created is not None or updated is not None:
            fields["created_micros"] = to_micros(updated if created is None else created)
            fields["updated_micros"] = fields["activity_micros"] = to_micros(created if updated is None else updated)
        fields = self._checked({"title": title, "description": description, "status": status, **fields})
        return self._workspace.create(fields, visible_after_seconds=visible_after_seconds)

    def update(self, id: str, *, updated_at: float | None = None, **fields: Any) -> None:
        """`updated_at` stamps the write with that time, even if no field changes."""
        issue = self._live(id)
        micros = None if updated_at is None else to_micros(updated_at)
        if not self._workspace.update(issue, self._checked(fields), micros=micros) and micros is not None:
            self._workspace.touch(issue, revision=False, activity=False, micros=micros)

    def assign(self, id: str) -> None:
        self.update(id, assignee_id=self._agent.id)

    def delete(self, id: str) -> None:
        self._workspace.delete(self.issue(id))

    def garble(self, id: str, /, **json_fields: Any) -> None:
        """Override keys of the issue's JSON in every reply. What is stored, sorted and searched stays as it was."""
        self.issue(id).garbled.update(json_fields)

    def comment(
        self, id: str, text: str, *, author: str = "person", type: str = "comment", attachments: Sequence[str] = ()
    ) -> Comment:
        """Post a comment. The agent posts from within a run: the active one, else the last one, else a new one.

        `attachments` are file names. A person's comment may wake the agent, and so does a `mention` by anybody.
        """
        issue = self._live(id)
        if author == "agent" and type == "system":  # The server writes these, and never for a run that completed.
            comment = self._workspace.add_comment(issue, author, text, type)
        elif author == "agent":
            idle = issue.runs and not any(run.active for run in issue.runs)
            comment = self._agent.post_comment(issue, issue.runs[-1] if idle else self.start_run(id), text, type)
        elif author in ("person", "system"):
            comment = self._workspace.add_comment(issue, "member" if author == "person" else author, text, type)
        else:
            raise ValueError(f"The author of a comment is person, agent or system, not {author!r}.")
        for filename in attachments:
            comment.attachments.append(Attachment(self._site.ordered_id(self._site.stamp()), filename))
            self._workspace.touch(issue, updated=False, activity=False)
        if author != "system":
            self._agent.react_to_comment(issue, comment)
        return comment

    @property
    def mention(self) -> str:
        """The text that mentions the agent in a comment."""
        return f"[@Worker](mention://agent/{self._agent.id})"

    def block_agent(self, obstacle: str | None) -> None:
        """Stop runs from being queued, for `no_runtime`, `runtime_unusable` or `archived`. None unblocks the agent."""
        if obstacle is not None and obstacle not in OBSTACLES:
            raise ValueError(f"{obstacle!r} does not block an agent. Use one of {', '.join(OBSTACLES)}.")
        self._agent.obstacle = obstacle

    def comments(self, id: str) -> list[Comment]:
        return list(self.issue(id).comments)

    def runs(self, id: str) -> list[AgentRun]:
        """Return the issue's runs, oldest first."""
        return list(self.issue(id).runs)

    def start_run(self, id: str) -> AgentRun:
        """Return the running run, or start the queued one. With neither, a person first assigns the agent."""
        issue = self._live(id)
        if not any(run.active for run in issue.runs):
            self.assign(id)
            self._agent.request_run(issue)
        run = issue.run_in("running") or issue.run_in("queued") or issue.run_in("deferred")
        if not run:
            raise ValueError(f"The agent takes no work ({self._agent.obstacle}), so no run can start.")
        self._agent.start(issue, run)
        run.preparing = None
        return run

    def claim_run(self, id: str, *, directory_is_busy: bool = False) -> None:
        """A machine takes the run, but has not started its CLI yet."""
        self.start_run(id).preparing = "waiting_local_directory" if directory_is_busy else "dispatched"

    def rerun(self, id: str) -> AgentRun:
        """A person asks for another run, which is queued."""
        return self._agent.rerun(self._live(id))

    def complete_run(self, id: str, output: str) -> None:
        """The output becomes the run's result and, unless the agent has commented during the run, a comment."""
        self._agent.complete(self.issue(id), self.start_run(id), output)

    def fail_run(self, id: str, error: str) -> None:
        self._agent.fail(self.issue(id), self.start_run(id), error)

    def interrupt_run(self, id: str, reason: str = "timeout") -> None:
        """The server finds the run dead and, after a first attempt, queues a second."""
        if reason not in INTERRUPTIONS:
            raise ValueError(f"Multica does not retry after {reason!r}. Use one of {', '.join(INTERRUPTIONS)}.")
        self._agent.fail_dead_run(self.issue(id), self.start_run(id), reason, INTERRUPTIONS[reason])

    def lose_run(self, id: str) -> None:
        """The server finds the last attempt dead, and moves an issue that is in progress back to `todo`."""
        run = self.start_run(id)
        run.max_attempts = run.attempt
        self.interrupt_run(id, "runtime_offline")

    def expire_run(self, id: str) -> None:
        """No machine took the queued run in time. It fails without having started, and is not retried."""
        issue = self._live(id)
        run = issue.run_in("queued")
        if not run:
            raise ValueError(f"{self.identifier(issue)} has no queued run.")
        self._agent.fail_dead_run(issue, run, "queued_expired", "task expired in queue")

    def cancel_run(self, id: str) -> None:
        """Cancel whatever is queued or running."""
        issue = self.issue(id)
        for run in issue.runs:
            self._agent.cancel(issue, run)

    def add_project(self, title: str) -> str:
        """Create a project, and return its id."""
        return self._workspace.add_project({"title": title}, self._site.stamp()).id

    def add_status(self, key: str, category: str) -> None:
        if category not in CATEGORIES:
            raise ValueError(f"{category!r} is not a status category. Use one of {', '.join(CATEGORIES)}.")
        if key not in self._workspace.statuses:
            self._workspace.add_status(key, key.replace("_", " ").title(), category, "#6b7280")
        elif self.category(key) != category:
            raise ValueError(f"The status {key!r} already has the category {self.category(key)}.")

    def archive_status(self, key: str) -> None:
        if key in CATEGORIES:
            raise ValueError(f"The status {key!r} is built in, and cannot be archived.")
        self._workspace.statuses[key].archived_micros = self._site.stamp()

    def category(self, status: str) -> str:
        return self._workspace.category(status)

    def rename_prefix(self, prefix: str) -> None:
        self._workspace.rename_prefix(prefix.upper())

    def shuffle_positions(self) -> None:
        """People drag the cards into a random order, which moves `updated_at` as well."""
        issues = self.issues()
        self._site.choices.shuffle(issues)
        for place, issue in enumerate(issues, 1):
            self._workspace.update(issue, {"position": -place})

    def _live(self, id: str) -> Issue:
        issue = self.issue(id)
        if issue.deleted:
            raise ValueError(f"{self.identifier(issue)} has been deleted.")
        return issue

    def _checked(self, fields: dict[str, Any]) -> dict[str, Any]:
        if "status" in fields and not self._workspace.accepts_status(fields["status"]):
            known = ", ".join(status.key for status in self._workspace.ordered_statuses())
            raise ValueError(f"The workspace has no status {fields['status']!r}. It has {known}.")
        if fields.get("priority", "none") not in PRIORITIES:
            raise ValueError(f"{fields['priority']!r} is not a priority. Use one of {', '.join(PRIORITIES)}.")
        if "assignee_id" in fields:
            types = {None: None, self._agent.id: "agent"}
            fields.setdefault("assignee_type", types.get(fields["assignee_id"], "member"))
        return fields
