"""A workspace's agent: what triggers its runs, how they end, and how it works when no scenario drives it."""

import re
from typing import Any, Protocol

from .records import AgentRun, Comment, Issue
from .site import Site
from .wire import parse_uuid

MAX_POSTED_OUTPUT_CHARACTERS = 8000
OUTPUT_TOO_LARGE = (
    "This task completed, but its output was too large to post safely. The raw output was not posted. "
    "Review the task in this issue's Execution log."
)
UNUSABLE_NOTICE = (
    "Worker could not start: its CLI is installed but cannot be executed on that machine, "
    "so this trigger was not queued."
)
OBSTACLES = {
    "no_runtime": "agent_runtime_required",
    "runtime_unusable": "runtime_unusable",
    "archived": "target_unavailable",
}
"""The reasons why an agent may take no work, each with the code that a mention of it then gets."""
INTERRUPTIONS = {
    "timeout": "task timed out",
    "runtime_recovery": "daemon restarted while task was in flight",
    "runtime_offline": "runtime went offline",
}
"""The failures that the server detects and retries by itself, with their error messages."""

_MENTION = re.compile(r"\]\(mention://(member|agent|squad|all)/([0-9a-fA-F-]{1,36}|all)\)")
_ESCAPE = re.compile(r"\\([nrt\\])")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
_MERE_ACKNOWLEDGEMENTS = ("done", "готово", "готова", "сделано", "完成", "完了")


class AgentWorkspace(Protocol):
    """The part of a workspace that the agent uses."""

    site: Site
    comments: dict[str, Comment]

    def category(self, key: str) -> str: ...
    def is_closed(self, issue: Issue) -> bool: ...
    def update(self, issue: Issue, fields: dict[str, Any], *, suppress_run: bool = False) -> object: ...
    def add_comment(
        self,
        issue: Issue,
        author_type: str,
        content: str,
        comment_type: str,
        *,
        parent: Comment | None = None,
        run: AgentRun | None = None,
    ) -> Comment: ...


class Agent:
    def __init__(self, workspace: AgentWorkspace) -> None:
        self._workspace = workspace
        self._site = workspace.site
        self.id = self._site.random_id()
        self.runtime_id = self._site.random_id()
        self.running_count = 0
        self.obstacle: str | None = None

    def request_run(self, issue: Issue, trigger: Comment | None = None) -> str:
        """Ask for a run. Returns `queued`, `coalesced` (it joined the run that is waiting) or `blocked`."""
        if self.obstacle:
            if self.obstacle == "runtime_unusable":
                self._workspace.add_comment(issue, "system", UNUSABLE_NOTICE, "system")
            return "blocked"
        waiting = issue.run_in("queued")
        if not waiting:
            self._queue(issue, trigger.id if trigger else None)
            return "queued"
        if trigger:
            waiting.coalesced_comment_ids += filter(None, [waiting.trigger_comment_id])
            waiting.trigger_comment_id = trigger.id
        return "coalesced"

    def rerun(self, issue: Issue, source: AgentRun | None = None) -> AgentRun:
        """Queue a run in place of a waiting one, and leave a running one alone.
        Raises ValueError with Multica's text.
        """
        if not source and issue.assignee_type != "agent":
            raise ValueError("issue is not assigned to an agent or squad")
        for run in issue.runs:
            if run.status != "running":
                self.cancel(issue, run)
        if self.obstacle in ("archived", "no_runtime"):
            raise ValueError("agent is archived" if self.obstacle == "archived" else "agent has no runtime")
        run = self._queue(issue, source.trigger_comment_id if source else None)
        run.rerun_of = source.id if source else None
        return run

    def _queue(self, issue: Issue, trigger_comment_id: str | None) -> AgentRun:
        run = AgentRun(self._site.random_id(), self._site.stamp(), trigger_comment_id)
        issue.runs.append(run)
        self._schedule_next_run(issue)
        return run

    def react_to_comment(self, issue: Issue, comment: Comment) -> list[dict[str, str]]:
        """Ask for a run if the comment calls for one. Return the outcome for each agent or squad that it mentions."""
        if comment.content.lower().split(maxsplit=1)[:1] == ["/note"]:
            return []
        mentions = dict.fromkeys(_MENTION.findall(comment.content))
        if not mentions and comment.author_type == "member" and self._is_addressed(issue, comment):
            self.request_run(issue, comment)
        outcomes = []
        for kind, target in mentions:
            if kind == "agent" and parse_uuid(target) == self.id:
                status = self.request_run(issue, comment)
                reason = OBSTACLES[self.obstacle] if self.obstacle else status
            elif kind in ("agent", "squad"):
                status = "blocked"
                reason = "invocation_not_allowed" if kind == "agent" and parse_uuid(target) else "target_unavailable"
            else:
                continue
            outcomes.append({"target_type": kind, "target_id": target, "status": status, "reason_code": reason})
        return outcomes

    def _is_addressed(self, issue: Issue, comment: Comment) -> bool:
        parent = self._workspace.comments.get(comment.parent_id or "")
        if parent and (
            parent.author_type == "agent" or any(r.trigger_comment_id == parent.root_id for r in issue.runs)
        ):
            return True
        return issue.assignee_type == "agent" and not (parent and parent.author_type == "member")

    def start(self, issue: Issue, run: AgentRun) -> None:
        if run.status in ("queued", "deferred"):
            run.status, run.started_micros = "running", self._site.stamp()
            self.running_count += 1
            if superseded := issue.run_in("deferred"):
                self.cancel(issue, superseded)

    def post_comment(self, issue: Issue, run: AgentRun, text: str, comment_type: str = "comment") -> Comment:
        """Post as the agent. A run that a comment triggered posts in reply to that comment."""
        parent = self._workspace.comments.get(run.trigger_comment_id or "")
        return self._workspace.add_comment(issue, "agent", text, comment_type, parent=parent, run=run)

    def complete(self, issue: Issue, run: AgentRun, output: str) -> None:
        run.output = output
        self._end(issue, run, "completed")
        text = _ESCAPE.sub(lambda found: _UNESCAPED[found[1]], output)
        if run.trigger_comment_id and text.lower().strip().strip(".!\uff01。… ") in _MERE_ACKNOWLEDGEMENTS:
            return
        if text and not any(comment.source_task_id == run.id for comment in issue.comments):
            self.post_comment(issue, run, text if len(text) <= MAX_POSTED_OUTPUT_CHARACTERS else OUTPUT_TOO_LARGE)

    def fail(self, issue: Issue, run: AgentRun, error: str) -> None:
        run.error, run.failure_reason = error, "agent_error"
        self._end(issue, run, "failed")
        if error:
            self.post_comment(issue, run, error, "system")

    def fail_dead_run(self, issue: Issue, run: AgentRun, reason: str, error: str) -> None:
        """Fail a run that the server has found dead. No comment is written."""
        run.error, run.failure_reason = error, reason
        self._end(issue, run, "failed")
        if issue.run_in("queued") or issue.run_in("running"):
            return
        if reason in INTERRUPTIONS and run.attempt < run.max_attempts:
            retry = self._queue(issue, run.trigger_comment_id)
            retry.attempt, retry.retry_of = run.attempt + 1, run.id
            retry.status = "deferred" if reason == "runtime_offline" else "queued"
        elif self._workspace.category(issue.status) == "in_progress":
            self._workspace.update(issue, {"status": "todo"})

    def cancel(self, issue: Issue, run: AgentRun) -> None:
        if run.active:
            self._end(issue, run, "cancelled")

    def _end(self, issue: Issue, run: AgentRun, status: str) -> None:
        self.running_count -= run.status == "running"
        run.status, run.completed_micros = status, self._site.stamp()
        self._schedule_next_run(issue)

    def _schedule_next_run(self, issue: Issue) -> None:
        """If the agent works by itself, schedule its next run: it starts halfway through the delay,
        and then delivers.
        """
        delay_seconds = self._site.agent_delay_seconds
        run = issue.run_in("queued")
        if delay_seconds is not None and run and not issue.run_in("running"):
            self._site.schedule(delay_seconds / 2, lambda: self._begin(issue, run))
            self._site.schedule(delay_seconds, lambda: self._deliver(issue, run))

    def _begin(self, issue: Issue, run: AgentRun) -> None:
        if run.status == "queued":
            self.start(issue, run)
            self._report(issue, "in_progress")

    def _deliver(self, issue: Issue, run: AgentRun) -> None:
        if run.status == "running":
            self.post_comment(issue, run, f"Finished: {issue.title}")
            self._report(issue, "in_review")
            self.complete(issue, run, "The result is in my comment.")

    def _report(self, issue: Issue, status: str) -> None:
        if not self._workspace.is_closed(issue):
            self._workspace.update(issue, {"status": status}, suppress_run=True)
