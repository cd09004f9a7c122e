"""The endpoints for workspaces, projects and statuses."""

import re
from collections import defaultdict
from typing import Any

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import CATEGORIES, PRIORITIES, Issue
from ..render import Renderer
from ..wire import Refusal, Shape, Unsupported, count, reply, require_date, require_uuid
from ..workspace import Workspace
from .issues import invalid_choice

_WORKSPACE: Shape = dict.fromkeys(("name", "description", "context", "issue_prefix"), str)
_PROJECT_TEXTS = (
    "title",
    "description",
    "icon",
    "status",
    "priority",
    "lead_type",
    "lead_id",
    "start_date",
    "due_date",
)
_PROJECT_STATUSES = ("planned", "in_progress", "paused", "completed", "cancelled")


def _given(body: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if value is not None}


def _prefix(body: dict[str, Any]) -> str:
    prefix: str = body.pop("issue_prefix", "").strip().upper()
    if not re.fullmatch(r"[A-Z0-9]{0,10}", prefix):
        raise Refusal(400, "issue prefix must be 1-10 uppercase letters or digits")
    return prefix


def list_workspaces(call: EndpointCall) -> Response:
    rows = [Renderer(workspace).workspace() for workspace in call.workspaces.values()]
    return reply(200, rows, count(len(rows), "workspace"))


def create_workspace(call: EndpointCall) -> Response:
    body = _given(call.body({**_WORKSPACE, "slug": str}))
    name, slug = body.pop("name", "").strip(), body.pop("slug", "").strip().lower()
    if not name or not slug:
        raise Refusal(400, "name and slug are required")
    if not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", slug):
        raise Refusal(400, "slug must contain only lowercase letters, numbers, and hyphens")
    prefix = _prefix(body) or slug.replace("-", "")[:4].upper()
    if any(workspace.slug == slug for workspace in call.workspaces.values()):
        raise Refusal(409, "workspace slug already exists")
    call.site.stamp()
    workspace = Workspace(call.site, name, slug, prefix)
    workspace.details |= body
    call.workspaces[workspace.id] = workspace
    return reply(201, Renderer(workspace).workspace(), f"workspace {slug}")


def fetch_workspace(call: EndpointCall) -> Response:
    return reply(200, call.render.workspace(), f"workspace {call.workspace.slug}")


def update_workspace(call: EndpointCall) -> Response:
    body = _given(call.body({**_WORKSPACE, "avatar_url": str} | {"settings": object, "repos": object}))
    if "settings" in body or "repos" in body:
        raise Unsupported("a workspace's settings and repositories")
    if "name" in body:
        body["name"] = body["name"].strip()
        if not body["name"]:
            raise Refusal(400, "name is required")
    workspace = call.workspace
    workspace.rename_prefix(_prefix(body) or workspace.prefix)
    workspace.details |= body
    workspace.updated_micros = call.site.stamp()
    return fetch_workspace(call)


def _issues_by_project(call: EndpointCall) -> dict[str | None, list[Issue]]:
    groups = defaultdict(list)
    for issue in call.workspace.table.by_id.values():
        groups[issue.project_id].append(issue)
    return groups


def list_projects(call: EndpointCall) -> Response:
    call.reads(("status", "priority"))
    issues = _issues_by_project(call)
    rows = [call.render.project(project, issues[project.id]) for project in reversed(call.workspace.projects.values())]
    rows = [row for row in rows if all(call.text(name) in ("", row[name]) for name in ("status", "priority"))]
    return reply(200, call.render.record(projects=rows, total=len(rows)), count(len(rows), "project"))


def create_project(call: EndpointCall) -> Response:
    fields = _given(call.body({**dict.fromkeys(_PROJECT_TEXTS, str), "resources": object}))
    if fields.pop("resources", None):
        raise Unsupported("a project's resources")
    if not fields.get("title"):
        raise Refusal(400, "title is required")
    for name, default, choices in (("status", "planned", _PROJECT_STATUSES), ("priority", "none", PRIORITIES)):
        fields[name] = fields.get(name) or default
        if fields[name] not in choices:
            raise invalid_choice(name, fields[name], choices)
    if "lead_id" in fields:
        fields["lead_id"] = require_uuid(fields["lead_id"], "lead_id")
    for name in ("start_date", "due_date"):
        fields[name] = require_date(fields.get(name), name)
    project = call.workspace.add_project(fields, call.site.stamp())
    return reply(201, call.render.project(project, []), "project created")


def fetch_project(call: EndpointCall) -> Response:
    project = call.workspace.projects.get(require_uuid(call.path["project"], "project id"))
    if not project:
        raise Refusal(404, "project not found")
    return reply(200, call.render.project(project, _issues_by_project(call)[project.id]), "the project")


def list_statuses(call: EndpointCall) -> Response:
    call.reads(("include_archived",))
    rows = list(map(call.render.status, call.workspace.ordered_statuses(archived=call.flag("include_archived"))))
    body = call.render.record(categories=CATEGORIES, statuses=rows, total=len(rows))
    return reply(200, body, count(len(rows), "status", "statuses"))


def create_status(call: EndpointCall) -> Response:
    body = _given(call.body(dict.fromkeys(("name", "category", "color", "key", "description"), str)))
    name, category, color = (body.get(key, "").strip() for key in ("name", "category", "color"))
    if not 1 <= len(name) <= 64:
        raise Refusal(400, "name must be 1-64 characters")
    if category not in CATEGORIES:
        raise Refusal(400, f"category must be one of: {', '.join(CATEGORIES)}")
    if not re.fullmatch(r"#?[0-9a-fA-F]{6}", color):
        raise Refusal(400, "color must be a 6-digit hex value like #3b82f6")
    key = body.get("key", "").strip().lower() or re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:32]
    if not re.fullmatch(r"[a-z0-9][a-z0-9_]{0,31}", key):
        raise Refusal(400, "status key must be 1-32 characters of lowercase letters, digits or underscore")
    if key in CATEGORIES:
        raise Refusal(400, f'"{key}" is a built-in status key and cannot be reused')
    if key in call.workspace.statuses:
        raise Refusal(409, "a status with this key or name already exists")
    status = call.workspace.add_status(key, name, category, f"#{color[-6:].lower()}", body.get("description", ""))
    return reply(201, call.render.status(status), f"status {key}")
