"""Pages through a board that may change meanwhile, from its newest issue down, without missing any.

Plain offsets skip a row whenever one above it is deleted. So each page asks only for issues updated before the end of
the last second seen. But the API shows whole seconds, and one second can hold many pages. Within a second we need an
offset, so each page starts one row early and must show a row of the previous page. If it does not, rows have shifted,
and we step back.
"""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from delegate_check.contract import DelegationError

SECOND = timedelta(seconds=1)


def parse_time(value: Any) -> datetime | None:
    """Parse an ISO 8601 time, as UTC if it has no zone. Return None for anything else, or outside 1970 to 9998."""
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    if not 1970 <= moment.year <= 9998:
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True, order=True)
class Cursor:
    """Every issue updated before this time has been read."""

    updated_at: datetime
    id: str

    @classmethod
    def parse(cls, value: str) -> Self:
        if bare := parse_time(value.strip()):
            return cls(bare, "")
        try:
            stored = json.loads(value)
        except (ValueError, RecursionError):
            stored = None
        moment = parse_time(stored.get("updated_at")) if isinstance(stored, dict) else None
        if moment is None or not isinstance(stored.get("id"), str):
            raise DelegationError("The stored cursor cannot be read. Correct or clear it.", "sync_cursor_invalid")
        return cls(moment, stored["id"])

    def text(self) -> str:
        return json.dumps({"id": self.id, "updated_at": self.updated_at.isoformat(timespec="microseconds")})


@dataclass(frozen=True)
class Row:
    """One entry of a page. `id` and `updated_at` are None where they are not understood."""

    id: str | None
    updated_at: datetime | None
    fields: dict[str, Any]

    @property
    def version(self) -> str:
        return f"{self.id}:{self.fields.get('revision')}"


@dataclass(frozen=True)
class Position:
    """How far a walk has come. It is stored with each page, so a walk can span any number of runs."""

    newest: Cursor | None = None
    """What the cursor becomes when the walk ends."""
    before: datetime | None = None
    offset: int = 0
    anchors: tuple[str, ...] = ()
    stepped_back: bool = False

    def joins(self, rows: list[Row]) -> bool:
        """Whether nothing unread can lie between the last page and this one."""
        return self.offset == 0 or not set(self.anchors).isdisjoint(row.version for row in rows)

    def step_back(self, limit: int) -> Self:
        """Go back one page or, if that was already tried, to the start of the second."""
        return replace(self, offset=0 if self.stepped_back else max(0, self.offset - limit + 1), stepped_back=True)

    def after(self, rows: list[Row]) -> "Position":
        marks = [Cursor(row.updated_at, row.id or "") for row in rows if row.updated_at]
        before, read = self.before, self.offset + len(rows)
        if marks:
            second = marks[-1].updated_at.replace(microsecond=0)
            if before is None or second + SECOND < before:
                before = second + SECOND
                read = sum(mark.updated_at < before for mark in marks)
        # Only the first page sets the next cursor. Whatever is updated later in the walk lies above it, unread.
        newest = self.newest or max(marks, default=None)
        return Position(newest, before, max(0, read - 1), tuple(row.version for row in rows))

    def stored(self) -> dict[str, Any]:
        return {
            "newest": self.newest and self.newest.text(),
            "before": self.before and self.before.isoformat(),
            "offset": self.offset,
            "anchors": self.anchors,
            "stepped_back": self.stepped_back,
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        newest = Cursor.parse(stored["newest"]) if stored["newest"] else None
        before = parse_time(stored["before"])
        return cls(newest, before, stored["offset"], tuple(stored["anchors"]), stored["stepped_back"])
