"""The requests that `fidelity` sends, chosen so that the answers do not depend on what else a workspace holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

_NOBODY = "00000000-0000-4000-8000-000000000001"
_FUTURE = "2999-01-01T00:00:00Z"
_NO_WORKSPACE = {"x-workspace-id": None}
_KEYS_THAT_COME_AND_GO = ("reactions", "attachments")


def _whole(body: Any) -> Any:
    return body


def _envelope(body: Any) -> Any:
    return dict.fromkeys(body, "present")


def _issue_keys(body: Any) -> Any:
    """Return None for a workspace without issues, which skips the probe."""
    keys = [key for row in body["issues"] for key in row if key not in _KEYS_THAT_COME_AND_GO]
    return dict.fromkeys(keys, "present") or None


def _capped(body: Any) -> Any:
    return {"rows are capped at 100": len(body["issues"]) == 100} if body["total"] > 100 else None


def _built_in_statuses(body: Any) -> Any:
    return [(status["key"], status["category"]) for status in body["statuses"] if status["is_system"]]


def _ids(body: Any) -> Any:
    return body | {"issues": [row["id"] for row in body["issues"]]}


@dataclass(frozen=True)
class Probe:
    """One request. In its texts, `$tag` is a word unique to the run, and `$name` an id that an earlier probe saved."""

    name: str
    send: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: Mapping[str, Any] | None = None
    headers: Mapping[str, str | None] = field(default_factory=dict)
    view: Callable[[Any], Any] = _whole
    """Picks the part of a successful reply that is compared."""
    saves: str | None = None


def _list(name: str, **query: str) -> Probe:
    return Probe(name, "GET /api/issues", {"q": "$tag"} | query, view=_ids)


def _search(name: str, q: str, **query: str) -> Probe:
    return Probe(name, "GET /api/issues/search", {"q": q} | query, view=_ids)


def _create(name: str, title: str, saves: str | None = None, **body: Any) -> Probe:
    return Probe(name, "POST /api/issues", body={"title": f"delegate-check $tag {title}", **body}, saves=saves)


READS = (
    Probe("health", "GET /health", headers={"authorization": None}, view=lambda body: body["status"]),
    Probe("no token", "GET /api/issues", headers={"authorization": None}),
    Probe("unknown token", "GET /api/issues", headers={"authorization": f"Bearer mul_{'0' * 40}"}),
    Probe("no workspace", "GET /api/issues", headers=_NO_WORKSPACE, view=_envelope),
    Probe("a project is no workspace", "GET /api/issues", {"project_id": _NOBODY}, None, _NO_WORKSPACE, _envelope),
    Probe("workspace in the query", "GET /api/issues", {"workspace_id": "$workspace"}, None, _NO_WORKSPACE, _envelope),
    Probe("workspace by slug", "GET /api/issues", {"workspace_slug": "$slug"}, None, _NO_WORKSPACE, _envelope),
    Probe("malformed workspace id", "GET /api/issues", {"workspace_id": "$tag"}, view=_envelope),
    Probe("unknown workspace", "GET /api/issues", {"workspace_id": _NOBODY}, view=_envelope),
    Probe("a slug wins over an id", "GET /api/issues", {"workspace_slug": "$tag"}, view=_envelope),
    Probe("keys of a workspace", "GET /api/workspaces/$workspace", view=_envelope),
    Probe("keys of an issue", "GET /api/issues", {"limit": "1"}, view=_issue_keys),
    Probe("the silent cap on limit", "GET /api/issues", {"limit": "500"}, view=_capped),
    Probe("built-in statuses", "GET /api/issue-statuses", view=_built_in_statuses),
    Probe("list of projects", "GET /api/projects", view=_envelope),
    Probe("unknown issue", f"GET /api/issues/{_NOBODY}"),
    Probe("comments of an unknown issue", f"GET /api/issues/{_NOBODY}/comments"),
    Probe("unknown path", "GET /api/v1/issues", view=_envelope),
    Probe("search without q", "GET /api/issues/search", view=_envelope),
    _search("search without a match", "$tag"),
    _list("list without a match"),
    _list("updated_after is not validated", updated_after="junk"),
    _list("unknown sort", sort="number"),
    _list("unknown direction", sort="updated_at", direction="down"),
    _list("half a date filter", date_field="updated_at", date_start=_FUTURE),
    _list("malformed project filter", project_id="alpha"),
    _list("malformed metadata filter", metadata="junk"),
)

WRITES = (
    _create("create", "first", "a", description="Operation: $tag-x1", metadata={"ignored": True}),
    _create("create with fields", "second", "b", description="Operation: $tag-x10", priority="high", stage=2),
    _create("duplicate guard", " FIRST "),
    _create("allow_duplicate", "first", "c", allow_duplicate=True),
    _create("unknown priority", "refused", priority="High"),
    _create("unknown project", "refused", project_id=_NOBODY),
    Probe("create without a title", "POST /api/issues", body={"description": "$tag"}),
    Probe("workspace only in the body", "POST /api/issues", {}, {"workspace_id": "$workspace"}, _NO_WORKSPACE),
    Probe("fetch", "GET /api/issues/$a"),
    Probe("an unassigned issue has no runs", "GET /api/issues/$a/task-runs"),
    Probe("no PATCH", "PATCH /api/issues/$a", body={}),
    _list("default order"),
    _list("oldest first by default", sort="created_at"),
    _list("paging", sort="created_at", limit="1", offset="1"),
    _list("query is ignored", query="nothing"),
    _list("updated_after is ignored", updated_after=_FUTURE),
    _list("the date filter", date_field="updated_at", date_start="2998-01-01T00:00:00Z", date_end=_FUTURE),
    _list("q reads titles only", q="$tag-x1"),
    Probe("comment", "POST /api/issues/$c/comments", body={"content": "/note See $tag-x1"}, saves="comment"),
    Probe("comments ignore offset", "GET /api/issues/$c/comments", {"offset": "1"}),
    Probe("set metadata", "PUT /api/issues/$a/metadata/operation", body={"value": "$tag"}),
    _list("metadata filter", metadata='{"operation":"$tag"}'),
    _list("comments and metadata move updated_at", sort="updated_at", direction="desc"),
    Probe("search matches substrings and comments", "GET /api/issues/search", {"q": "$tag-x1"}),
    Probe("move", "POST /api/issues/$a/move", body={"before_id": None, "after_id": "$c"}),
    _list("order after a move"),
    Probe("stale revision", "PUT /api/issues/$a", body={"priority": "low", "expected_revision": 1}),
    Probe("update that changes nothing", "PUT /api/issues/$b", body={"title": None}),
    Probe("close", "PUT /api/issues/$b", body={"status": "cancelled"}),
    _search("search hides closed issues", "$tag-x10"),
    _search("include_closed", "$tag-x10", include_closed="true"),
    _search("include_closed takes only `true`", "$tag-x10", include_closed="True"),
    _create("a closed issue is no duplicate", "second", "d"),
    Probe("delete", "DELETE /api/issues/$d"),
    Probe("a deleted issue leaves no trace", "GET /api/issues/$d"),
)
