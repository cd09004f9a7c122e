"""Create, fetch, update, move and delete an issue."""

import json
from typing import Any

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import ACTOR_TYPES, CATEGORIES, PRIORITIES, Issue
from ..wire import Refusal, Shape, count, reply, require_date, require_uuid

_NUL_ERROR = 'ERROR: invalid byte sequence for encoding "UTF8": 0x00 (SQLSTATE 22021)'
_NUL_NOTE = "Multica cannot store the character U+0000 in an issue, and every retry will fail alike. Remove it first."
_ANCESTORS_CHECKED = 10

_TEXT_KEYS = ("title", "description", "status", "priority", "assignee_type", "assignee_id", "project_id")
_COMMON: Shape = {
    **dict.fromkeys((*_TEXT_KEYS, "parent_issue_id", "start_date", "due_date"), str),
    "stage": int,
    "attachment_ids": list,
}
_CREATE: Shape = {**_COMMON, "label_ids": list, "origin_type": str, "origin_id": str, "allow_duplicate": bool}
_UPDATE: Shape = {
    **_COMMON,
    **dict.fromkeys(("title_base", "description_base", "handoff_note"), str),
    "position": float,
    "expected_revision": int,
    "suppress_run": bool,
}
_MOVE: Shape = {**_UPDATE, "before_id": str, "after_id": str}

_ASSIGN = 'Send `assignee_type: "agent"` and `assignee_id` with the agent\'s UUID.'
_NO_IDEMPOTENCY = (
    "Multica has no idempotency key: put a marker in the description, and before each create look for it with "
    "GET /api/issues/search?q=MARKER&include_closed=true."
)
_BODY_ADVICE = {
    "workspace_id": "The workspace is read only from the X-Workspace-ID header or the query string.",
    "metadata": "Metadata takes a request of its own, PUT /api/issues/{id}/metadata/{key}, so it is not atomic.",
    "labels": "Labels are given on create as `label_ids`.",
    **dict.fromkeys(("assignee", "agent", "agent_id"), _ASSIGN),
    **dict.fromkeys(("body", "content"), "An issue's text is its `description`."),
    **dict.fromkeys(("id", "idempotency_key", "external_id"), _NO_IDEMPOTENCY),
}


def create(call: EndpointCall) -> Response:
    workspace = call.workspace
    call.reads((), dict.fromkeys(_CREATE, "It belongs in the JSON body."))
    if "idempotency-key" in call.request.headers:
        call.note(f"The Idempotency-Key header was ignored. {_NO_IDEMPOTENCY}")
    body = call.body(_CREATE, _BODY_ADVICE)
    fields = _new_fields(call, body)
    if "\0" in fields["title"]:
        raise Refusal(500, f"failed to create issue: duplicate guard: {_NUL_ERROR}", _NUL_NOTE)
    if not body.get("allow_duplicate"):
        _guard_against_duplicate(call, fields)
    if _has_nul(fields):
        raise Refusal(500, f"failed to create issue: create issue: {_NUL_ERROR}", _NUL_NOTE)
    issue = workspace.create(fields)
    workspace.requested.append(issue)
    if issue.assignee_type != "agent":
        call.note(f"No run was queued, as no agent is assigned: Multica works only on assigned issues. {_ASSIGN}")
    elif workspace.agent and workspace.agent.obstacle:
        call.note("No run was queued, as the agent takes no work. The reply does not say so: `task-runs` stays empty.")
    elif not issue.runs:
        call.note("No run was queued, as the issue is in the backlog. Create it with the status `todo`.")
    return reply(201, call.render.issue(issue, labels=[]), workspace.identifier(issue))


def _new_fields(call: EndpointCall, body: dict[str, Any]) -> dict[str, Any]:
    """The order of these checks decides which error a request with several faults gets."""
    if not body.get("title"):
        raise Refusal(400, "title is required")
    fields = {
        "title": body["title"],
        "description": body.get("description"),
        "status": _status(call, body.get("status") or "todo"),
        "priority": _priority(body.get("priority") or "none"),
        "stage": _stage(body.get("stage")),
        "assignee_type": body.get("assignee_type"),
        "assignee_id": _optional_uuid(body, "assignee_id"),
    }
    _check_assignee(call, fields["assignee_type"], fields["assignee_id"])
    for name in ("project_id", "parent_issue_id"):
        fields[name] = _optional_uuid(body, name)
    check_uuids(body, "attachment_ids")
    check_uuids(body, "label_ids")
    for name in ("start_date", "due_date"):
        fields[name] = require_date(body.get(name), name)
    if (body.get("origin_type") is None) != (body.get("origin_id") is None):
        raise Refusal(400, "origin_type and origin_id must be provided together")
    if body.get("origin_type") not in (None, "quick_create"):
        raise Refusal(400, "unsupported origin_type")
    _optional_uuid(body, "origin_id")
    if fields["parent_issue_id"]:
        parent = _parent(call, fields["parent_issue_id"])
        fields["project_id"] = fields["project_id"] or parent.project_id
    _check_project(call, fields["project_id"])
    if body.get("label_ids"):
        raise Refusal(400, "one or more labels not found in this workspace")
    return fields


def _guard_against_duplicate(call: EndpointCall, fields: dict[str, Any]) -> None:
    workspace = call.workspace
    with_same_title = workspace.table.with_same_title(fields["project_id"], fields["parent_issue_id"], fields["title"])
    if active := [issue for issue in with_same_title if not workspace.is_closed(issue)]:
        oldest = min(active, key=lambda issue: (issue.created_micros, issue.number))
        identifier = workspace.identifier(oldest)
        raise Refusal(
            409,
            f"Active duplicate issue exists: {identifier} {oldest.title} (status: {oldest.status}). "
            "Set allow_duplicate=true or use --allow-duplicate to create another.",
            f"Multica's duplicate guard refused the create, because {identifier} is open and has the same title. "
            "It compares only titles, so that issue may belong to another operation: look for your marker in the "
            "reply's `issue.description`, and send `allow_duplicate: true` in the body to create a different task.",
            code="active_duplicate_issue",
            issue=call.render.issue(oldest),
        )


def fetch(call: EndpointCall) -> Response:
    call.reads((), dict.fromkeys(("include", "expand"), "Comments come from GET /api/issues/{id}/comments."))
    issue = call.issue()
    category = call.workspace.category(issue.status)
    if issue.status not in CATEGORIES:
        call.note(f"`{issue.status}` is a custom status. Decide on `status_category`, which is `{category}`.")
    if category == "in_review":
        call.note("Agents deliver by setting `in_review`, and leave `done` to a person, who may never set it.")
    if any(comment.author_type == "agent" and comment.type == "comment" for comment in issue.comments):
        call.note("An issue has no result field: the agent's answer is a comment, at GET /api/issues/{id}/comments.")
    if issue.runs and issue.runs[-1].status in ("failed", "cancelled"):
        call.note(
            f"The agent's last run ended as `{issue.runs[-1].status}`, which an issue's status does not show. "
            "Runs are at GET /api/issues/{id}/task-runs."
        )
    files = {"attachments": attachments} if (attachments := call.render.attachments(issue)) else {}
    summary = f"{call.workspace.identifier(issue)} {issue.status}"
    return reply(200, call.render.issue(issue, **files, labels=call.render.labels(issue)), summary)


def list_attachments(call: EndpointCall) -> Response:
    attachments = call.render.attachments(call.issue())
    return reply(200, attachments, count(len(attachments), "attachment"))


def update(call: EndpointCall) -> Response:
    issue = call.issue()
    return _apply(call, issue, call.body(_UPDATE, _BODY_ADVICE, trailing_data=False))


def move(call: EndpointCall) -> Response:
    issue = call.issue()
    body = call.body(_MOVE)
    for name in ("before_id", "after_id"):
        if name not in body:
            raise Refusal(400, f"{name} is required", "A move needs both `before_id` and `after_id`; one may be null.")
    before, after = (_anchor(call, _optional_uuid(body, name)) for name in ("before_id", "after_id"))
    if before and after:
        position = before.position / 2 + after.position / 2
    else:
        position = before.position + 1 if before else after.position - 1 if after else issue.position
    return _apply(call, issue, body | {"position": position})


def _anchor(call: EndpointCall, issue_id: str | None) -> Issue | None:
    if issue_id and issue_id not in call.workspace.table.by_id:
        raise Refusal(400, "move anchor not found in this workspace")
    return call.workspace.table.by_id.get(issue_id or "")


def _apply(call: EndpointCall, issue: Issue, body: dict[str, Any]) -> Response:
    workspace = call.workspace
    conflict = {"code": "revision_conflict", "resource_id": issue.id, "resource_type": "issue"}
    expected = body.get("expected_revision")
    if expected is not None and expected < 1:
        raise Refusal(400, "expected_revision must be a positive integer")
    if expected not in (None, issue.revision):
        raise Refusal(
            409,
            "resource changed since it was loaded",
            "Comments and metadata raise an issue's `revision` too. Fetch the issue again, then repeat the update.",
            **conflict,
            actual_revision=issue.revision,
            expected_revision=expected,
        )
    fields = _changed_fields(call, issue, body)
    for name in ("title", "description"):
        base = body.get(f"{name}_base")
        if name in fields and base is not None and (getattr(issue, name) or "") not in (base, fields[name]):
            raise Refusal(409, "resource field changed since it was loaded", **conflict)
    if _has_nul(fields):
        raise Refusal(500, f"failed to update issue: update locked issue: {_NUL_ERROR}", _NUL_NOTE)
    changed = workspace.update(issue, fields, suppress_run=bool(body.get("suppress_run")))
    unassigned = "assignee_id" in changed and issue.assignee_type != "agent"
    cancelled = "status" in changed and workspace.category(issue.status) == "cancelled"
    if (unassigned or cancelled) and any(run.active for run in issue.runs):
        call.note(
            "Neither cancelling nor unassigning an issue stops its agent. "
            "POST /api/issues/{id}/tasks/{run id}/cancel does; GET /api/issues/{id}/task-runs lists the runs."
        )
    summary = f"{workspace.identifier(issue)} {', '.join(changed) or 'nothing'} changed"
    return reply(200, call.render.issue(issue), summary)


def _changed_fields(call: EndpointCall, issue: Issue, body: dict[str, Any]) -> dict[str, Any]:
    fields = {name: body[name] for name in ("title", "description") if body.get(name) is not None}
    if body.get("status") is not None:
        fields["status"] = _status(call, body["status"])
    if body.get("priority") is not None:
        fields["priority"] = _priority(body["priority"])
    if body.get("position") is not None:
        fields["position"] = float(body["position"])
    if "assignee_type" in body:
        fields["assignee_type"] = body["assignee_type"]
    if "assignee_id" in body:
        fields["assignee_id"] = _optional_uuid(body, "assignee_id")
    for name in ("start_date", "due_date"):
        if name in body:
            fields[name] = require_date(body[name], name)
    if "parent_issue_id" in body:
        fields["parent_issue_id"] = _optional_uuid(body, "parent_issue_id")
        _check_ancestry(call, issue, fields["parent_issue_id"])
    if "project_id" in body:
        fields["project_id"] = _optional_uuid(body, "project_id")
        _check_project(call, fields["project_id"])
    if "stage" in body:
        fields["stage"] = _stage(body["stage"])
    if "assignee_type" in body or "assignee_id" in body:
        _check_assignee(
            call, fields.get("assignee_type", issue.assignee_type), fields.get("assignee_id", issue.assignee_id)
        )
    check_uuids(body, "attachment_ids")
    return fields


def delete(call: EndpointCall) -> Response:
    issue = call.issue()
    call.workspace.delete(issue)
    return Response(204, summary=f"{call.workspace.identifier(issue)} deleted")


def check_uuids(body: dict[str, Any], name: str) -> list[str]:
    return [require_uuid(item, name) for item in body.get(name) or ()]


def _optional_uuid(body: dict[str, Any], name: str) -> str | None:
    return None if body.get(name) is None else require_uuid(body[name], name)


def _has_nul(fields: dict[str, Any]) -> bool:
    return any("\0" in (fields.get(name) or "") for name in ("title", "description"))


def invalid_choice(name: str, value: str, choices: list[str] | tuple[str, ...]) -> Refusal:
    return Refusal(400, f"invalid {name} {json.dumps(value, ensure_ascii=False)}; valid values: {', '.join(choices)}")


def _status(call: EndpointCall, sent: str) -> str:
    key = sent.strip().lower()
    if not call.workspace.accepts_status(key):
        raise invalid_choice("status", sent, [status.key for status in call.workspace.ordered_statuses()])
    return key


def _priority(sent: str) -> str:
    if sent not in PRIORITIES:
        raise invalid_choice("priority", sent, PRIORITIES)
    return sent


def _stage(sent: int | None) -> int | None:
    if sent is not None and not -(2**31) <= sent < 2**31:
        raise Refusal(400, "invalid request body", "`stage` must fit in 32 bits.")
    if sent is not None and sent < 1:
        raise Refusal(400, "stage must be >= 1")
    return sent


def _check_assignee(call: EndpointCall, assignee_type: str | None, assignee_id: str | None) -> None:
    if (assignee_type is None) != (assignee_id is None):
        note = f"{_ASSIGN} To unassign, set both to null."
        raise Refusal(400, "assignee_type and assignee_id must be provided together", note)
    if assignee_type is not None and assignee_type not in ACTOR_TYPES:
        raise Refusal(400, "assignee_type must be 'member', 'agent', or 'squad'")
    agent = call.workspace.agent
    if assignee_type == "member" and assignee_id != call.site.user_id:
        raise Refusal(400, "assignee_id does not refer to a member of this workspace")
    if assignee_type == "agent" and not (agent and agent.id == assignee_id):
        raise Refusal(400, "assignee_id does not refer to an agent of this workspace", "GET /api/agents lists them.")
    if assignee_type == "agent" and agent and agent.obstacle == "archived":
        raise Refusal(400, "cannot assign to archived agent")
    if assignee_type == "squad":
        raise Refusal(400, "assignee_id does not refer to a squad in this workspace")


def _check_project(call: EndpointCall, project_id: str | None) -> None:
    if project_id and project_id not in call.workspace.projects:
        raise Refusal(400, "project not found in this workspace")


def _parent(call: EndpointCall, parent_id: str) -> Issue:
    if parent_id not in call.workspace.table.by_id:
        raise Refusal(400, "parent issue not found in this workspace")
    return call.workspace.table.by_id[parent_id]


def _check_ancestry(call: EndpointCall, issue: Issue, ancestor_id: str | None) -> None:
    if ancestor_id == issue.id:
        raise Refusal(400, "an issue cannot be its own parent")
    for _ in range(_ANCESTORS_CHECKED):
        if ancestor_id is None:
            return
        ancestor_id = _parent(call, ancestor_id).parent_issue_id
        if ancestor_id == issue.id:
            raise Refusal(400, "circular parent relationship detected")
