"""The routing table: which function answers each path, and which of Multica's paths the fake does not model."""

import re
from collections.abc import Callable, Mapping

from delegate_check.harness.service import Response

from .call import EndpointCall
from .endpoints import catalog, comments, issues, listing, metadata, runs, search, threads

Endpoint = Callable[[EndpointCall], Response]
Methods = Mapping[str, Endpoint | None]
"""None stands for a method that Multica has and the fake lacks."""

_ABSENT: Methods = dict.fromkeys(("GET", "POST", "PUT", "PATCH", "DELETE"))
_ISSUE = "issues/(?P<issue>[^/]+)"
_BELOW = "(?:/.*)?"

MODELLED_AREAS = ("issues", "comments", "projects", "issue-statuses", "agents", "workspaces")
"""Below these parts of /api, the token and the workspace are checked before the route."""

ABSENT_AREAS = re.compile(
    "/(?:auth|ws|uploads|healthz|readyz|health/realtime|api/(?:agent-(?:activity-30d|builder|run-counts|task-snapshot)"
    "|assignee-frequency|attachments|autopilots|avatars|chat|cli-token|client-usage|config|contact-sales|daemon"
    "|cloud-(?:billing|runtime|subscriptions)|dashboard|feedback|github|inbox|integrations|invitations|labels|me"
    "|issue-view(?:s|-preferences)|notification-preferences|pins|properties|quick-actions|runtimes|share-links|skills"
    "|squads|tasks|tokens|upload-file|v1/plugin|webhooks|working-agents"
    f"|(?:dingtalk|lark|slack|telegram|wecom)/binding)){_BELOW}",
    re.DOTALL,
)

_ROUTES: dict[str, Methods] = {
    "issues/?": {"GET": listing.list_issues, "POST": issues.create},
    "issues/search": {"GET": search.search},
    "issues/query": {"POST": listing.query_issues},
    "issues/(?:batch-(?:update|delete)|children|child-progress|grouped|quick-create|preview-trigger|window-usage"
    "|table/.*)": _ABSENT,
    f"{_ISSUE}/?": {"GET": issues.fetch, "PUT": issues.update, "DELETE": issues.delete},
    f"{_ISSUE}/move": {"POST": issues.move},
    f"{_ISSUE}/comments": {"GET": threads.list_comments, "POST": comments.create},
    f"{_ISSUE}/metadata": {"GET": metadata.read},
    f"{_ISSUE}/metadata/(?P<key>[^/]+)": {"PUT": metadata.put, "DELETE": metadata.delete},
    f"{_ISSUE}/task-runs": {"GET": runs.list_runs},
    f"{_ISSUE}/active-task": {"GET": runs.active_runs},
    f"{_ISSUE}/rerun": {"POST": runs.rerun},
    f"{_ISSUE}/tasks/(?P<run>[^/]+)/cancel": {"POST": runs.cancel},
    f"{_ISSUE}/attachments": {"GET": issues.list_attachments},
    f"{_ISSUE}/(?:timeline|children|labels|reactions|properties|subscribers|subscribe|unsubscribe|usage"
    f"|pull-requests|quick-actions|squad-evaluated|comments/trigger-preview){_BELOW}": _ABSENT,
    "comments/(?P<comment>[^/]+)/?": {"PUT": comments.edit, "DELETE": comments.delete},
    "projects/?": {"GET": catalog.list_projects, "POST": catalog.create_project},
    "(?:projects/search|agents/mika)": _ABSENT,
    "projects/(?P<project>[^/]+)/?": {"GET": catalog.fetch_project, "PUT": None, "DELETE": None},
    "issue-statuses/?": {"GET": catalog.list_statuses, "POST": catalog.create_status},
    "agents/?": {"GET": runs.list_agents, "POST": None},
    "agents/(?P<agent>[^/]+)/?": {"GET": runs.fetch_agent, "PUT": None},
    "workspaces/?": {"GET": catalog.list_workspaces, "POST": catalog.create_workspace},
    "workspaces/[^/]+/?": {
        "GET": catalog.fetch_workspace,
        "PUT": catalog.update_workspace,
        "PATCH": catalog.update_workspace,
        "DELETE": None,
    },
    "workspaces/[^/]+/issues.*": {},
    "(?:comments|projects|issue-statuses|agents|workspaces)/.+": _ABSENT,
}
_PATTERNS = [(re.compile(f"/api/{pattern}", re.DOTALL), methods) for pattern, methods in _ROUTES.items()]


def find(method: str, path: str) -> tuple[Methods, dict[str, str]]:
    """Return the first route with the method, or else the first with the path. No methods means no route."""
    fallback: Methods | None = None
    for pattern, methods in _PATTERNS:
        if match := pattern.fullmatch(path):
            if method in methods and (fallback is None or methods is not _ABSENT):
                return methods, match.groupdict()
            fallback = methods if fallback is None else fallback
    return fallback or {}, {}
