"""Decides which requests may reach a real Multica. Anything that is not known to be harmless is held back."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl

from delegate_check.engine.common.live.gateway import HeldBack
from delegate_check.fakes.multica import FakeMultica
from delegate_check.fakes.multica.wire import Refusal, decode_object, parse_uuid
from delegate_check.harness.service import Request

from .settings import PROJECT_VARIABLE

MAX_ISSUES = 200
# The ids that a subject gets if the user named no agent or project.
STAND_IN_AGENT = "00000000-0000-4000-8000-0000000a6e27"
STAND_IN_PROJECT = "00000000-0000-4000-8000-000000940ec7"

# Allow no `.` or `..` segment and no escapes, so that we and the server cannot read a path differently.
_SEGMENT = r"[\w-][\w.-]*"
_READ = re.compile(
    rf"/health|/api/(?:v\d+/)?(?:issues|projects|issue-statuses|agents|workspaces|labels|me)(?:/{_SEGMENT})*/?",
    re.ASCII,
)
_ISSUE_WRITE = re.compile(
    rf"/api/issues/([\w-]+)(?:/?|/move|/comments|/metadata/{_SEGMENT}|/rerun|/tasks/[\w-]+/cancel)", re.ASCII
)
_COMMENT_WRITE = re.compile(r"/api/comments/([\w-]+)/?", re.ASCII)
_MENTION = re.compile(r"mention://(?!issue/)", re.IGNORECASE)
_ASSIGNEE_KEYS = ("assignee_type", "assignee_id")


def changes_issues(request: Request) -> bool:
    """Whether the request is a known write. An unknown route may not be one."""
    label, path = FakeMultica.label(request), request.path
    return label == "create" or (
        label == "write" and any(one.fullmatch(path) for one in (_ISSUE_WRITE, _COMMENT_WRITE))
    )


@dataclass
class OwnIssue:
    id: str
    identifier: str
    settled: bool = False
    """Whether it has been cancelled or deleted, and not written to since."""
    withheld_assignee: dict[str, Any] = field(default_factory=dict)


@dataclass
class Rules:
    workspace_id: str
    workspace_slug: str
    allow_writes: bool
    agent_id: str | None
    issues: list[OwnIssue] = field(default_factory=list)
    comment_ids: set[str] = field(default_factory=set)
    unanswered_creates: list[str] = field(default_factory=list)
    """The title of each create that may or may not have made an issue."""

    def admit(self, request: Request) -> tuple[Request, dict[str, Any]]:
        """Return the request as it may be sent, and the assignee that was removed from it. Raises HeldBack."""
        path, label = request.target.partition("?")[0], FakeMultica.label(request)
        if "#" in request.target:
            raise HeldBack("its URL has a fragment")
        sent = request.target.encode() + request.body
        if STAND_IN_PROJECT.encode() in sent:
            raise HeldBack(f"it uses `project_id`, and {PROJECT_VARIABLE} is not set")
        if label == "read":
            if STAND_IN_AGENT.encode() in sent:
                raise HeldBack("it asks about the agent, and none was named with --agent")
            if not _READ.fullmatch(path):
                raise HeldBack("it reads something other than issues and what they are filed under")
            return request, {}
        if not self.allow_writes:
            raise HeldBack("it writes, and --allow-writes was not given")
        self._check_workspace(request)
        if label != "create":
            self._check_target(path)
        elif len(self.issues) + len(self.unanswered_creates) >= MAX_ISSUES:
            raise HeldBack(f"this run has made its {MAX_ISSUES} issues")
        return self._with_safe_body(request) if request.body else (request, {})

    def own(self, reference: object) -> OwnIssue | None:
        """Return this run's issue with this UUID or identifier, if there is one."""
        text = str(reference)
        issue_id = parse_uuid(text)
        return next((each for each in self.issues if each.id == issue_id or each.identifier == text.upper()), None)

    def written_issue(self, request: Request) -> OwnIssue | None:
        match = _ISSUE_WRITE.fullmatch(request.path)
        return self.own(match[1]) if match and FakeMultica.label(request) == "write" else None

    def _check_workspace(self, request: Request) -> None:
        """A write that names no workspace may be sent, since the server will refuse it."""
        for name, value in (*parse_qsl(request.target.partition("?")[2]), *request.headers.items()):
            other_id = name in ("workspace_id", "x-workspace-id") and parse_uuid(value) != self.workspace_id
            other_slug = name in ("workspace_slug", "x-workspace-slug") and value != self.workspace_slug
            if value and (other_id or other_slug):
                raise HeldBack("it writes to another workspace")

    def _check_target(self, path: str) -> None:
        issue, comment = _ISSUE_WRITE.fullmatch(path), _COMMENT_WRITE.fullmatch(path)
        if not (issue and self.own(issue[1])) and not (comment and parse_uuid(comment[1]) in self.comment_ids):
            raise HeldBack("it changes something that this run did not make")
        if path.endswith("/rerun") and not self.agent_id:
            raise HeldBack("it would start an agent, and none was named with --agent")

    def _with_safe_body(self, request: Request) -> tuple[Request, dict[str, Any]]:
        try:
            body = decode_object(request.body.decode(errors="replace"), "", trailing_data=True)
        except Refusal:
            raise HeldBack("its body is not a JSON object, so its effect is unknown") from None
        # Multica reads keys in any letter case.
        pairs = [(name.casefold(), value) for name, value in body.items() if value]
        for name, value in pairs:
            self._check_field(name, value)
        assignee = {name: value for name, value in pairs if name in _ASSIGNEE_KEYS}
        if self.agent_id or not assignee:
            return request, {}
        unassigned = {name: value for name, value in body.items() if name.casefold() not in _ASSIGNEE_KEYS}
        return replace(request, body=json.dumps(unassigned).encode()), assignee

    def _check_field(self, name: str, value: Any) -> None:
        if isinstance(value, str) and _MENTION.search(value):
            raise HeldBack("it mentions someone, which would notify a person or start an agent")
        if name == "parent_issue_id" and not self.own(value):
            raise HeldBack("its parent is an issue that this run did not make")
        if name in ("attachment_ids", "origin_id", "task_id"):
            raise HeldBack(f"its `{name}` names something that this run did not make")
        if name == "assignee_id" and self.agent_id and parse_uuid(str(value)) != self.agent_id:
            raise HeldBack("it assigns an issue to someone other than the agent named with --agent")
