"""The issues that requests can see, with indexes that keep paging and creating cheap on a large board."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sortedcontainers import SortedList

from .records import CATEGORIES, PRIORITIES, Issue

SORTS: dict[str, Callable[[Issue], Any]] = {
    "position": lambda issue: issue.position,
    "created_at": lambda issue: issue.created_micros,
    "updated_at": lambda issue: issue.updated_micros,
    "last_activity": lambda issue: issue.activity_micros,
    "title": lambda issue: (issue.title.lower(), issue.title.swapcase()),
    "start_date": lambda issue: issue.start_date,
    "due_date": lambda issue: issue.due_date,
    "status": lambda issue: CATEGORIES.index(issue.status) if issue.status in CATEGORIES else len(CATEGORIES),
    "priority": lambda issue: PRIORITIES.index(issue.priority),
}

_TitleKey = tuple[str | None, str | None, str]


def _title_key(project_id: str | None, parent_id: str | None, title: str) -> _TitleKey:
    return project_id, parent_id, " ".join(title.lower().split())


def _entry(issue: Issue, sort: str, descending: bool) -> tuple[Any, ...]:
    """Return a sort key. Nulls go last and ties newest first, in both directions.
    A descending index is read backwards.
    """
    value = SORTS[sort](issue)
    sign = 1 if descending else -1
    created = 0 if sort == "last_activity" else issue.created_micros
    return (value is None) != descending, value, sign * created, sign * int(issue.id.replace("-", ""), 16), issue


class IssueTable:
    def __init__(self) -> None:
        self.by_id: dict[str, Issue] = {}
        self.by_number: dict[int, Issue] = {}
        self._positions: dict[str, SortedList[float]] = defaultdict(SortedList)
        self._titles: dict[_TitleKey, dict[str, Issue]] = defaultdict(dict)
        self._children: dict[str, dict[str, Issue]] = defaultdict(dict)
        # Built on first use, since most boards are never sorted in more than one way.
        self._orders: dict[tuple[str, bool], SortedList[tuple[Any, ...]]] = {}
        self.last_listing: tuple[object, list[Issue]] | None = None
        """The last query and its matches, kept until the next write so that paging filters only once."""

    def add(self, issue: Issue) -> None:
        self.by_id[issue.id] = self.by_number[issue.number] = issue
        self._index(issue)

    def remove(self, issue: Issue) -> None:
        if issue.id in self.by_id:
            self._unindex(issue)
            del self.by_id[issue.id], self.by_number[issue.number]

    @contextmanager
    def editing(self, issue: Issue) -> Iterator[None]:
        """Every change to a sorted or indexed field must happen inside this context."""
        visible = issue.id in self.by_id
        if visible:
            self._unindex(issue)
        try:
            yield
        finally:
            if visible:
                self._index(issue)

    def _index(self, issue: Issue) -> None:
        self.last_listing = None
        self._positions[issue.status].add(issue.position)
        self._titles[_title_key(issue.project_id, issue.parent_issue_id, issue.title)][issue.id] = issue
        if issue.parent_issue_id:
            self._children[issue.parent_issue_id][issue.id] = issue
        for order, entries in self._orders.items():
            entries.add(_entry(issue, *order))

    def _unindex(self, issue: Issue) -> None:
        self.last_listing = None
        self._positions[issue.status].remove(issue.position)
        key = _title_key(issue.project_id, issue.parent_issue_id, issue.title)
        del self._titles[key][issue.id]
        if not self._titles[key]:
            del self._titles[key]
        if issue.parent_issue_id:
            del self._children[issue.parent_issue_id][issue.id]
        for order, entries in self._orders.items():
            entries.remove(_entry(issue, *order))

    def top_position(self, status: str) -> float:
        positions = self._positions.get(status)
        return (positions[0] if positions else 0) - 1

    def with_same_title(self, project_id: str | None, parent_id: str | None, title: str) -> list[Issue]:
        key = _title_key(project_id, parent_id, title)
        return list(self._titles.get(key, {}).values()) if key[2] else []

    def children(self, issue: Issue) -> list[Issue]:
        return list(self._children.get(issue.id, {}).values())

    def _entries(self, sort: str, descending: bool) -> "SortedList[tuple[Any, ...]]":
        order = sort, descending
        if order not in self._orders:
            self._orders[order] = SortedList(_entry(issue, *order) for issue in self.by_id.values())
        return self._orders[order]

    def span(self, sort: str, descending: bool, start_micros: int, end_micros: int) -> range:
        """Return the positions, in this sort order, of the issues whose time is in [start, end)."""
        entries = self._entries(sort, descending)
        first, last = (entries.bisect_left((descending, micros)) for micros in (start_micros, end_micros))
        return range(len(entries) - last, len(entries) - first) if descending else range(first, last)

    def in_order(self, sort: str, descending: bool, places: range | None = None) -> list[Issue]:
        entries = self._entries(sort, descending)
        size = len(entries)
        start, stop = (0, size) if places is None else (places.start, places.stop)
        if descending:
            start, stop = size - stop, size - start
        return [entry[-1] for entry in entries.islice(start, stop, reverse=descending)]
