"""The list of issues: its filters, orders and pages."""

import re
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import NamedTuple

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import ACTOR_TYPES, Issue
from ..table import SORTS
from ..wire import (
    Refusal,
    Unsupported,
    count,
    decode_object,
    parse_integer,
    parse_uuid,
    reply,
    require_time,
    require_uuid,
)
from . import metadata

Filter = Callable[[Issue], bool]

PAGE_LIMIT = 100
_MAX_QUERY_BODY_BYTES = 2**20
_NUMBER_QUERY = re.compile(r"[A-Za-z]+-([0-9]+)")
_OPEN_ONLY_PARAMETERS = (
    *("open_only", "priority", "assignee_id", "assignee_ids", "creator_id", "project_id", "involves_user_id"),
    *("metadata", "properties"),
)
_PARAMETERS = (
    *_OPEN_ONLY_PARAMETERS,
    *("limit", "offset", "sort", "direction", "q", "date_field", "date_start", "date_end", "ids", "label_ids"),
    *("status", "statuses", "status_category", "status_categories", "priorities", "top_level_only", "scheduled"),
    *("project_ids", "include_no_project", "assignee_types", "assignee_filters", "include_no_assignee"),
    "creator_filters",
)
_USE_SEARCH = "To find text in a description, use GET /api/issues/search?q=TEXT&include_closed=true."
_ADVICE = {
    **dict.fromkeys(("query", "search", "text", "title", "description", "filter"), _USE_SEARCH),
    **dict.fromkeys(
        ("updated_after", "updated_since", "since", "after", "updated_before", "created_after", "created_before"),
        "The time filter is `date_field=updated_at` (or `created_at`) with both `date_start` and `date_end`.",
    ),
    **dict.fromkeys(
        ("page", "per_page", "page_size", "cursor"), f"Page with `limit` (at most {PAGE_LIMIT}) and `offset`."
    ),
    **dict.fromkeys(
        ("order", "order_by", "sort_by"), "Order with `sort` and `direction`, as in `sort=updated_at&direction=desc`."
    ),
    "assignee": "Filter with `assignee_id` and a UUID.",
    "include_closed": "The list includes closed issues anyway; only search hides them.",
}


class _Period(NamedTuple):
    field: str
    start_micros: int
    end_micros: int

    def holds(self, issue: Issue) -> bool:
        return bool(self.start_micros <= SORTS[self.field](issue) < self.end_micros)


def queried_number(text: str) -> int | None:
    """`7` and `any-7` both ask for issue number 7, whatever the workspace's prefix is."""
    match = _NUMBER_QUERY.fullmatch(text.strip())
    return parse_integer(match[1] if match else text.strip())


def query_issues(call: EndpointCall) -> Response:
    call.reads((), dict.fromkeys(_PARAMETERS, "This endpoint takes it in the JSON body."))
    text = call.request.body[:_MAX_QUERY_BODY_BYTES].decode(errors="replace")
    body = decode_object(text, "invalid request body", trailing_data=True)
    if not all(isinstance(value, str | None) for value in body.values()):
        raise Refusal(400, "invalid request body", "Every value in this body must be a string, numbers included.")
    call.query = {name: value or "" for name, value in body.items()}
    return list_issues(call)


def list_issues(call: EndpointCall) -> Response:
    call.reads(_PARAMETERS, _ADVICE)
    filters = _shared_filters(call)
    period = _period(call)
    if call.flag("open_only"):
        return _open_issues(call, filters)
    offset, limit = call.page(PAGE_LIMIT, PAGE_LIMIT)
    sort, descending = _order(call)
    filters += _status_filters(call) + _relation_filters(call) + _title_filters(call)
    table = call.workspace.table
    places = range(len(table.by_id))
    if period and period.field == sort:
        places = table.span(sort, descending, period.start_micros, period.end_micros)
    elif period:
        filters.append(period.holds)
    if filters:
        matches = _matches(call, sort, descending, places, filters)
        page, total = matches[offset : offset + limit], len(matches)
    else:
        page, total = table.in_order(sort, descending, places[offset : offset + limit]), len(places)
    call.note_next_page(offset, len(page), total)
    if len(page) < total and sort == "position":
        call.note(
            "The default order is the position on the board, which people change, so a new issue can be on any page. "
            "For the most recently changed first, send `sort=updated_at&direction=desc`."
        )
    return _reply(call, page, total)


def _matches(call: EndpointCall, sort: str, descending: bool, places: range, filters: list[Filter]) -> list[Issue]:
    table = call.workspace.table
    query = {name: value for name, value in call.query.items() if name not in ("offset", "limit")}
    if not table.last_listing or table.last_listing[0] != query:
        table.last_listing = query, _passing(table.in_order(sort, descending, places), filters)
    return table.last_listing[1]


def _reply(call: EndpointCall, page: list[Issue], total: int) -> Response:
    render = call.render
    body = render.record(issues=[render.issue(issue, labels=render.labels(issue)) for issue in page], total=total)
    return reply(200, body, count(total, "issue") if len(page) == total else f"{len(page)} of {count(total, 'issue')}")


def _passing(issues: list[Issue], filters: list[Filter]) -> list[Issue]:
    for matches_filter in filters:
        issues = list(filter(matches_filter, issues))
    return issues


def _open_issues(call: EndpointCall, filters: list[Filter]) -> Response:
    for name in call.query:
        if name in _PARAMETERS and name not in _OPEN_ONLY_PARAMETERS:
            call.note(f"Multica ignored `{name}`: `open_only=true` returns all open issues at once, by position.")
    if priority := call.text("priority"):
        filters.append(_one_of("priority", [priority]))
    filters.append(lambda issue: not call.workspace.is_closed(issue))
    issues = _passing(call.workspace.table.in_order("position", False), filters)
    call.note("`open_only=true` leaves out issues that are done or cancelled.")
    return _reply(call, issues, len(issues))


def _order(call: EndpointCall) -> tuple[str, bool]:
    sort, direction = call.text("sort") or "position", call.text("direction").lower()
    if sort.startswith("property:") and parse_uuid(sort.removeprefix("property:")):
        call.note("The workspace has no such custom property, so Multica sorted by position.")
        sort = "position"
    if sort not in SORTS:
        raise Refusal(400, "invalid sort value", f"`sort` is one of {', '.join(SORTS)}; `direction` is asc or desc.")
    if sort == "position":
        if direction:
            call.note("Multica ignored `direction`, as it does when sorting by position, the default. Send `sort` too.")
        return sort, False
    if direction not in ("", "asc", "desc"):
        raise Refusal(400, "invalid direction value", "`direction` is asc or desc.")
    if not direction and sort in ("created_at", "updated_at"):
        call.note(f"`sort={sort}` puts the oldest first unless you add `direction=desc`.")
    return sort, direction == "desc" if direction else sort == "last_activity"


def _one_of(name: str, values: Collection[object]) -> Filter:
    read, allowed = attrgetter(name), set(values)
    return lambda issue: read(issue) in allowed


def _never(issue: Issue) -> bool:
    return False


def _uuids(call: EndpointCall, name: str) -> list[str]:
    return [require_uuid(item, name) for item in call.items(name)]


def _uuid(call: EndpointCall, name: str) -> str | None:
    return require_uuid(call.text(name), name) if call.text(name) else None


def _shared_filters(call: EndpointCall) -> list[Filter]:
    """Return the filters that also apply with `open_only`."""
    filters = []
    if assignee_id := _uuid(call, "assignee_id"):
        filters.append(_one_of("assignee_id", [assignee_id]))
    if assignee_ids := _uuids(call, "assignee_ids"):
        filters.append(_one_of("assignee_id", assignee_ids))
    if creator_id := _uuid(call, "creator_id"):
        filters.append(lambda issue: call.workspace.creator(issue)[1] == creator_id)
    if project_id := _uuid(call, "project_id"):
        filters.append(_one_of("project_id", [project_id]))
    if user_id := _uuid(call, "involves_user_id"):
        filters.append(_one_of("assignee_type", ["agent"]) if user_id == call.site.user_id else _never)
    if call.text("metadata") and (wanted := metadata.parse_filter(call.text("metadata"))):
        filters.append(lambda issue: all(metadata.holds(issue, key, value) for key, value in wanted.items()))
    if call.text("properties"):
        raise Unsupported("the `properties` filter of the issue list")
    return filters


def _period(call: EndpointCall) -> _Period | None:
    name, start_text, end_text = given = [call.text(name).strip() for name in ("date_field", "date_start", "date_end")]
    if not any(given):
        return None
    if not all(given):
        note = "For a range with no end, send a `date_end` far in the future."
        raise Refusal(400, "date_field, date_start, and date_end are required together", note)
    if name not in ("created_at", "updated_at"):
        raise Refusal(400, "invalid date_field", "`date_field` is created_at or updated_at.")
    start, end = require_time(start_text, "invalid date_start"), require_time(end_text, "invalid date_end")
    if start >= end:
        raise Refusal(400, "date_start must be before date_end")
    return _Period(name, start, end)


def _status_filters(call: EndpointCall) -> list[Filter]:
    workspace, filters = call.workspace, []
    if keys := call.items("statuses") or call.items("status"):
        filters.append(_one_of("status", keys))
        if unknown := [key for key in keys if key not in workspace.statuses]:
            call.note(f"`{unknown[0][:40]}` matches nothing. The statuses are {', '.join(workspace.statuses)}.")
        if any(status.category in keys and status.key not in keys for status in workspace.statuses.values()):
            call.note("The `status` filter compares exact keys and leaves custom statuses out. Use `status_category`.")
    if categories := set(call.items("status_categories") or call.items("status_category")):
        filters.append(lambda issue: workspace.category(issue.status) in categories)
    if priorities := call.items("priorities") or call.items("priority"):
        filters.append(_one_of("priority", priorities))
    return filters


def _actors(call: EndpointCall, name: str) -> set[tuple[str | None, str | None]]:
    parts = [item.partition(":") for item in call.items(name)]
    if any(kind not in ACTOR_TYPES for kind, _, _ in parts):
        raise Refusal(400, f"invalid {name}", f"Each item of `{name}` is member:UUID, agent:UUID or squad:UUID.")
    return {(kind, require_uuid(actor_id.strip(), name)) for kind, _, actor_id in parts}


def _relation_filters(call: EndpointCall) -> list[Filter]:
    filters = []
    if types := call.items("assignee_types"):
        if not set(types) <= set(ACTOR_TYPES):
            raise Refusal(400, "invalid assignee_types")
        filters.append(_one_of("assignee_type", types))
    assignees = _actors(call, "assignee_filters")
    if call.flag("include_no_assignee"):
        assignees.add((None, None))
    if assignees:
        filters.append(lambda issue: (issue.assignee_type, issue.assignee_id) in assignees)
    if creators := _actors(call, "creator_filters"):
        filters.append(lambda issue: call.workspace.creator(issue) in creators)
    if projects := [*_uuids(call, "project_ids"), *([None] if call.flag("include_no_project") else [])]:
        filters.append(_one_of("project_id", projects))
    if labels := set(_uuids(call, "label_ids")):
        filters.append(lambda issue: not labels.isdisjoint(map(call.workspace.label_id, issue.labels)))
    if "ids" in call.query:
        filters.append(_one_of("id", _uuids(call, "ids")))
    if call.flag("top_level_only"):
        filters.append(_one_of("parent_issue_id", [None]))
    if call.flag("scheduled"):
        filters.append(lambda issue: bool(issue.start_date or issue.due_date))
    return filters


def _title_filters(call: EndpointCall) -> list[Filter]:
    text = call.text("q")
    if "\0" in text:
        raise Refusal(500, "failed to list issues", "Multica's database refuses the character U+0000.")
    words, number = text.lower().split(), queried_number(text)
    if not words:
        return []
    call.note(f"On the list, `q` matches titles only, never descriptions or comments. {_USE_SEARCH}")
    return [lambda issue: issue.number == number or all(word in issue.title.lower() for word in words)]
