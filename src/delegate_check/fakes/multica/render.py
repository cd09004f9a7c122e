"""Renders records as JSON values, with their keys in the order in which Multica sends them."""

import base64
import hashlib
from collections.abc import Mapping
from posixpath import splitext
from typing import Any

from .agent import Agent
from .records import CATEGORIES, MICROS_PER_SECOND, AgentRun, Attachment, Comment, Issue, Project, Status
from .wire import encode, format_time, go_number
from .workspace import Workspace

Json = dict[str, Any]

_STORAGE = "https://files.multica.example"
_SIGNATURE_SECONDS = 30 * 60
_CONTENT_TYPES = {".json": "application/json", ".pdf": "application/pdf", ".png": "image/png"}


class Renderer:
    def __init__(self, workspace: Workspace, request_headers: Mapping[str, str] | None = None) -> None:
        self._workspace, self._site = workspace, workspace.site
        self._headers = request_headers or {}

    def _time(self, micros: int | None) -> str | None:
        return None if micros is None else format_time(micros, self._site.utc_offset_minutes)

    def _times(self, created_micros: int, updated_micros: int) -> Json:
        return {"created_at": self._time(created_micros), "updated_at": self._time(updated_micros)}

    def record(self, **fields: Any) -> Json:
        if self._site.later_release:
            fields["added_in_later_release"] = {"enabled": True, "items": [1, "two", None]}
        return fields

    def issue(self, issue: Issue, **extra: Any) -> Json:
        creator_type, creator_id = self._workspace.creator(issue)
        fields = self.record(
            id=issue.id,
            workspace_id=self._workspace.id,
            number=issue.number,
            identifier=self._workspace.identifier(issue),
            title=issue.title,
            description=issue.description,
            status=issue.status,
            status_category=self._workspace.category(issue.status),
            priority=issue.priority,
            assignee_type=issue.assignee_type,
            assignee_id=issue.assignee_id,
            creator_type=creator_type,
            creator_id=creator_id,
            parent_issue_id=issue.parent_issue_id,
            project_id=issue.project_id,
            position=go_number(issue.position),
            stage=issue.stage,
            start_date=issue.start_date,
            due_date=issue.due_date,
            **self._times(issue.created_micros, issue.updated_micros),
            revision=issue.revision,
            last_activity_at=format_time(issue.activity_micros, self._site.utc_offset_minutes, fraction=True),
            metadata=dict(sorted(issue.metadata.items())),
            properties={},
        )
        return fields | extra | issue.garbled

    def labels(self, issue: Issue) -> list[Json]:
        workspace = self._workspace
        times = self._times(workspace.created_micros, workspace.created_micros) if issue.labels else {}
        return [
            self.record(id=workspace.label_id(name), workspace_id=workspace.id, name=name, color="#6b7280", **times)
            for name in issue.labels
        ]

    def comment(self, comment: Comment, *, written: bool = False) -> Json:
        return self.record(
            id=comment.id,
            issue_id=comment.issue_id,
            author_type=comment.author_type,
            author_id=comment.author_id,
            content=comment.content,
            type=comment.type,
            parent_id=comment.parent_id,
            **self._times(comment.created_micros, comment.updated_micros),
            revision=comment.revision,
            **_optional(issue_revision=self._workspace.issues[comment.issue_id].revision if written else None),
            resolved_at=None,
            resolved_by_type=None,
            resolved_by_id=None,
            **_optional(source_task_id=comment.source_task_id),
            reactions=[],
            attachments=[self._attachment(comment, attachment) for attachment in comment.attachments],
        )

    def attachments(self, issue: Issue) -> list[Json]:
        """The files of an issue's comments count as the issue's too."""
        return [self._attachment(comment, file) for comment in issue.comments for file in comment.attachments]

    def _attachment(self, comment: Comment, attachment: Attachment) -> Json:
        """Render it as a deployment with private storage and signed downloads does."""
        extension = splitext(attachment.filename)[1]
        url = f"{_STORAGE}/workspaces/{self._workspace.id}/{attachment.id}{extension}"
        stable = "stable_attachment_urls" in self._headers.get("x-client-capabilities", "")
        origin = f"http://{self._headers['host']}" if "host" in self._headers else ""
        return self.record(
            id=attachment.id,
            workspace_id=self._workspace.id,
            issue_id=comment.issue_id,
            comment_id=comment.id,
            chat_session_id=None,
            chat_message_id=None,
            uploader_type=comment.author_type,
            uploader_id=comment.author_id,
            filename=attachment.filename,
            url=url,
            download_url=attachment.path if stable else self._signed(url),
            markdown_url=origin + attachment.path,
            content_type=_CONTENT_TYPES.get(extension.lower(), "text/plain; charset=utf-8"),
            size_bytes=2048,
            created_at=self._time(comment.created_micros),
        )

    def _signed(self, url: str) -> str:
        expiry = self._site.now_micros() // MICROS_PER_SECOND + _SIGNATURE_SECONDS
        policy = encode({"Statement": [{"Resource": url, "Condition": {"DateLessThan": {"AWS:EpochTime": expiry}}}]})
        text = base64.b64encode(policy, b"-~").decode().replace("=", "_")
        return f"{url}?Policy={text}&Signature={hashlib.sha256(policy).hexdigest()}&Key-Pair-Id=KFAKE"

    def run(self, issue: Issue, run: AgentRun) -> Json:
        agent = self._workspace.agent
        assert agent, "only an agent has runs"
        user = self.record(id=self._site.user_id, name="dev", email="dev@example.test")
        trigger = run.trigger_comment_id
        evidence = self.record(kind="comment" if trigger else "issue_assignment", ref_id=trigger or issue.id)
        result = self.record(output=run.output, pr_url="", session_id="", work_dir="")
        return self.record(
            id=run.id,
            agent_id=agent.id,
            runtime_id=agent.runtime_id,
            issue_id=issue.id,
            workspace_id=self._workspace.id,
            status=run.shown_status,
            priority=0,
            dispatched_at=self._time(run.started_micros),
            started_at=None if run.preparing else self._time(run.started_micros),
            completed_at=self._time(run.completed_micros),
            result=None if run.output is None else result,
            error=run.error,
            **_optional(failure_reason=run.failure_reason),
            attempt=run.attempt,
            max_attempts=run.max_attempts,
            **_optional(parent_task_id=run.retry_of),
            created_at=self._time(run.created_micros),
            **_optional(trigger_comment_id=trigger, coalesced_comment_ids=run.coalesced_comment_ids or None),
            delivered_comment_ids=[*run.coalesced_comment_ids, trigger] if trigger and run.started_micros else [],
            kind="comment" if trigger else "direct",
            attribution=self.record(
                source="direct_human",
                precise=True,
                initiator=user,
                originator=user,
                evidence=evidence,
                **_optional(retry_of_task_id=run.retry_of, rerun_of_task_id=run.rerun_of),
            ),
        )

    def workspace(self) -> Json:
        workspace, details = self._workspace, self._workspace.details
        return self.record(
            id=workspace.id,
            name=details["name"],
            slug=workspace.slug,
            description=details.get("description"),
            context=details.get("context"),
            settings=details.get("settings", {}),
            repos=details.get("repos", []),
            issue_prefix=workspace.prefix,
            avatar_url=details.get("avatar_url"),
            **self._times(workspace.created_micros, workspace.updated_micros),
        )

    def project(self, project: Project, issues: list[Issue]) -> Json:
        fields = self.record(
            id=project.id,
            workspace_id=self._workspace.id,
            title="",
            description=None,
            icon=None,
            status="planned",
            priority="none",
            lead_type=None,
            lead_id=None,
            start_date=None,
            due_date=None,
            **self._times(project.created_micros, project.created_micros),
            issue_count=len(issues),
            done_count=sum(map(self._workspace.is_closed, issues)),
            resource_count=0,
        )
        return fields | project.fields

    def status(self, status: Status) -> Json:
        return self.record(
            id=status.id,
            workspace_id=self._workspace.id,
            key=status.key,
            name=status.name,
            description=status.description,
            category=status.category,
            color=status.color,
            is_system=status.key in CATEGORIES,
            position=status.position,
            archived_at=self._time(status.archived_micros),
            **self._times(status.created_micros, status.archived_micros or status.created_micros),
        )

    def agent(self, agent: Agent) -> Json:
        bound, archived = agent.obstacle != "no_runtime", agent.obstacle == "archived"
        return self.record(
            id=agent.id,
            workspace_id=self._workspace.id,
            runtime_id=agent.runtime_id if bound else "",
            runtime_bound=bound,
            name="Worker",
            description="",
            instructions="",
            avatar_url="emoji:🤖",
            runtime_mode="local",
            runtime_config={},
            custom_args=[],
            mcp_config=None,
            has_custom_env=False,
            custom_env_key_count=0,
            mcp_config_redacted=False,
            visibility="workspace",
            permission_mode="public_to",
            invocation_targets=[{"target_type": "workspace", "target_id": self._workspace.id}],
            status="working" if agent.running_count else "idle",
            max_concurrent_tasks=6,
            model="",
            thinking_level="",
            service_tier="",
            owner_id=self._site.user_id,
            skills=[],
            disabled_runtime_skills=[],
            **self._times(self._workspace.created_micros, self._workspace.created_micros),
            archived_at=self._time(self._workspace.created_micros) if archived else None,
            archived_by=self._site.user_id if archived else None,
        )


def _optional(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
