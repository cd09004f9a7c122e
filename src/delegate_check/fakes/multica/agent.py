"""A workspace's agent: what wakes it, how its runs end, and how it works when left to itself."""

import re
from typing import TYPE_CHECKING

from .records import Comment, Issue, Run
from .wire import parse_uuid

if TYPE_CHECKING:
    from .workspace import Workspace

MAX_POSTED_OUTPUT_CHARACTERS = 8000
OUTPUT_TOO_LARGE = (
    "This task completed, but its output was too large to post safely. The raw output was not posted. "
    "Review the task in this issue's Execution log."
)
_MENTION = re.compile(r"\]\(mention://(member|agent|squad|all)/([0-9a-fA-F-]{1,36}|all)\)")


class Agent:
    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace
        self._site = workspace.site
        self.id = self._site.random_id()
        self.runtime_id = self._site.random_id()
        self.running_count = 0

    def queue(self, issue: Issue, trigger: Comment | None = None) -> Run:
        """An issue has at most one run waiting, which a further trigger joins."""
        if waiting := issue.run_in("queued"):
            return waiting
        run = Run(self._site.random_id(), self._site.stamp(), trigger.id if trigger else None)
        issue.runs.append(run)
        self._plan(issue)
        return run

    def hear(self, issue: Issue, comment: Comment) -> Run | None:
        """Queue a run if this comment by a person calls for one."""
        if comment.content.lower().split(maxsplit=1)[:1] == ["/note"]:
            return None
        if mentions := _MENTION.findall(comment.content):
            called = any(kind == "agent" and parse_uuid(target) == self.id for kind, target in mentions)
        elif comment.parent_id:
            called = self._workspace.comments[comment.parent_id].author_type == "agent"
        else:
            called = issue.assignee_type == "agent"
        return self.queue(issue, comment) if called else None

    def start(self, run: Run) -> None:
        if run.status == "queued":
            run.status, run.started_micros = "running", self._site.stamp()
            self.running_count += 1

    def complete(self, issue: Issue, run: Run, output: str) -> None:
        run.output = output
        self._end(issue, run, "completed")
        if output and not any(comment.source_task_id == run.id for comment in issue.comments):
            text = output if len(output) <= MAX_POSTED_OUTPUT_CHARACTERS else OUTPUT_TOO_LARGE
            self._workspace.add_comment(issue, "agent", text, run=run)

    def fail(self, issue: Issue, run: Run, error: str) -> None:
        run.error, run.failure_reason = error, "agent_error"
        self._end(issue, run, "failed")
        if error:
            self._workspace.add_comment(issue, "agent", error, "system", run=run)

    def lose(self, issue: Issue, run: Run) -> None:
        run.error, run.failure_reason = "runtime went offline", "runtime_offline"
        self._end(issue, run, "failed")
        if self._workspace.category(issue.status) == "in_progress" and not issue.run_in("queued"):
            self._workspace.update(issue, {"status": "todo"})

    def cancel(self, issue: Issue, run: Run) -> None:
        if run.active:
            self._end(issue, run, "cancelled")

    def _end(self, issue: Issue, run: Run, status: str) -> None:
        self.running_count -= run.status == "running"
        run.status, run.completed_micros = status, self._site.stamp()
        self._plan(issue)

    def _plan(self, issue: Issue) -> None:
        """Left to itself, the agent starts halfway through its delay and delivers at the end, a run at a time."""
        delay_seconds = self._site.agent_delay_seconds
        run = issue.run_in("queued")
        if delay_seconds is not None and run and not issue.run_in("running"):
            self._site.schedule(delay_seconds / 2, lambda: self._begin(issue, run))
            self._site.schedule(delay_seconds, lambda: self._deliver(issue, run))

    def _begin(self, issue: Issue, run: Run) -> None:
        if run.status == "queued":
            self.start(run)
            self._report(issue, "in_progress")

    def _deliver(self, issue: Issue, run: Run) -> None:
        if run.status == "running":
            self._workspace.add_comment(issue, "agent", f"Finished: {issue.title}", run=run)
            self._report(issue, "in_review")
            self.complete(issue, run, "The result is in my comment.")

    def _report(self, issue: Issue, status: str) -> None:
        if not self._workspace.is_closed(issue):
            self._workspace.update(issue, {"status": status}, suppress_run=True)
