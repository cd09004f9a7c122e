"""The table of the kinds of issue that a board holds, and of what can happen while it is synced."""

from typing import Any

from delegate_check.engine.common.table import Case, Table
from delegate_check.fakes.multica.records import CATEGORIES, PRIORITIES

from ..host.disturbances import DENIALS

EVENTS = {
    "fields": ("nothing", "edits between passes", "a restart"),
    "paging": ("edits during a pass",),
    "outages": ("a stop in a pass", "a crash in a pass", *DENIALS),
}
"""The events, by group. Each group is played by one claim."""
ONE_PAGE, FULL_PAGES = "one page", "pages that are all full"

_PERSON, _SQUAD = "44444444-4444-4444-8444-444444444444", "55555555-5555-4555-8555-555555555555"
CUSTOM_STATUSES = {"triage": "todo", "shipped": "done", "parked": "backlog"}
"""Each custom status, with its category."""
TITLE_ENDINGS = {
    "a short title": "",
    "a title with symbols": ': Z\u00fcrich\'s "net" <b>5%</b> & C:\\sums_{1}, \u5408\u8a08 \U0001f4c8',
    "a title with spare spaces": "  needs  a second look ",
    "a title of 120 characters": ": reconcile the quarterly totals of each branch with the receipts that its managers "
    "handed in before the audit",
}
FIELDS: dict[str, dict[str, dict[str, Any]]] = {
    "status": {f"the status {key}": {"status": key} for key in ("todo", *CATEGORIES, *CUSTOM_STATUSES)},
    "priority": {f"priority {name}": {"priority": name} for name in reversed(PRIORITIES)},
    "assignee": {
        "no assignee": {},
        "assigned to a person": {"assignee_type": "member", "assignee_id": _PERSON},
        "assigned to the agent": {},
        "assigned to a squad": {"assignee_type": "squad", "assignee_id": _SQUAD},
    },
    "creator": {"filed by a person": {}, "filed by the agent": {}},
    "parent": {"no parent": {}, "a parent": {}, "a parent and a stage": {"stage": 2}},
    "dates": {
        "no dates": {},
        "a due date that has passed": {"due_date": "2020-02-29"},
        "dates in the future": {"start_date": "2099-01-01", "due_date": "2099-12-31"},
    },
    "description": {
        "a short description": {},
        "no description": {"description": None},
        "an empty description": {"description": ""},
        "a long description": {
            "description": "## Notes\n\n" + "- See [the 'rules'](https://wiki.example/a).\r\n" * 120
        },
    },
    "labels": {"no labels": {}, "a label": {"labels": ("bug",)}, "many labels": {"labels": ("bug", "ui", "later")}},
    "metadata": {
        "no metadata": {},
        "a key of metadata": {"metadata": {"source": "email"}},
        "many keys of metadata": {"metadata": {"id": "T-7", "points": 2.5, "reviewed": True, "title": ""}},
    },
}
"""For each value of each axis, the issue's fields. Ids of other records are filled in when it is filed."""
OWN_PROJECT, NO_PROJECT = "in the project", "in no project"


def _why_not(case: Case) -> str | None:
    if case.get("event") == "edits during a pass" and case.get("size") == ONE_PAGE:
        return "a pass of one page is over with its first reply"
    return None


TABLE = Table(
    {
        "event": [event for group in EVENTS.values() for event in group],
        "size": (ONE_PAGE, "several pages", FULL_PAGES),
        **{axis: tuple(values) for axis, values in FIELDS.items()},
        "title": tuple(TITLE_ENDINGS),
        "project": (OWN_PROJECT, NO_PROJECT, "in another project"),
    },
    _why_not,
)
ISSUES = Table({axis: values for axis, values in TABLE.axes.items() if axis not in ("event", "size")})
"""The table of only those axes that describe a single issue."""


def group_of(event: str, size: str) -> str:
    group = next(group for group, events in EVENTS.items() if event in events)
    return "paging" if group == "fields" and size != ONE_PAGE else group


def ordinary_fields(number: int) -> dict[str, Any]:
    """Return fields for the issues of all other scenarios. Every fifth issue gets some, and they vary."""
    fields: dict[str, Any] = {}
    for axis in ("priority", "assignee", "dates", "labels") if number % 5 == 0 else ():
        choices = list(FIELDS[axis].values())
        fields |= choices[number // 5 % len(choices)]
    return fields
