"""Imports Multica issues as proposed topics. The cursor moves only when a walk of the board has ended."""

import logging
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from delegate_check.contract import DelegationError
from delegate_check.references.host.board import MulticaBoard
from delegate_check.references.host.leases import RELEASED, is_held, iso_time
from delegate_check.references.host.sync_paging import Cursor, Position, Row, parse_time
from delegate_check.references.host.sync_store import CHANNEL, CursorRow, SyncStore
from delegate_check.references.host.text import Scrubber

logger = logging.getLogger(__name__)

SERVER_PAGE_LIMIT = 100
MAX_ID_LENGTH = 200


class InboundSync:
    overlap = timedelta(seconds=30)
    """How far to look back. Multica stamps a write when its transaction starts, so it can land behind the cursor."""

    def __init__(
        self, store: SyncStore, board: MulticaBoard | None, scrubber: Scrubber, page_size: int, page_cap: int
    ) -> None:
        self.store = store
        self.configured_board = board
        self.scrubber = scrubber
        self.page_size = page_size
        self.page_cap = page_cap

    def board(self) -> MulticaBoard:
        if self.configured_board is None:
            raise DelegationError("Multica is not set up on this host.", "channel_unavailable")
        return self.configured_board

    async def cursor(self, project_id: str) -> dict[str, Any]:
        self.board()
        row = await self.store.cursor(project_id) or {}
        shown = {name: row.get(name) for name in ("value", "owner_token", "error_code", "error")}
        return shown | {"lease_expires_at": iso_time(row.get("lease_expires_at"))}

    async def run(self, project_id: str) -> dict[str, Any]:
        """Read at most `page_cap` pages. If more remain, the outcome has an error, and the next run continues."""
        self.board()
        claimed = await self.store.claim(project_id)
        counts = Counter(imported=0, not_understood=0, pages=0)
        outcome: dict[str, Any] = {"value": claimed["value"], "error_code": None, "error": None}
        try:
            outcome["value"] = await self.walk(claimed, counts)
            changes = {**outcome, "resume": None}
        except DelegationError as error:
            logger.warning("The sync of %s is incomplete (%s): %s", project_id, error.error_code, error)
            changes = {"error_code": error.error_code, "error": str(error)}
            outcome |= changes
        await self.store.save(claimed, {**changes, **RELEASED})
        return outcome | counts

    async def walk(self, claimed: CursorRow, counts: Counter[str]) -> str | None:
        """Import down to the cursor, and return its next value."""
        cursor = self.parse_cursor(claimed["value"])
        position = self.starting_position(claimed)
        limit = self.limit()
        for _ in range(self.page_cap):
            entries = await self.board().page(before=position.before, offset=position.offset, limit=limit)
            counts["pages"] += 1
            rows = [self.row(entry) for entry in entries]
            fresh = [row for row in rows if not self.is_behind(row, cursor)]
            joined = self.joins(position, rows)
            position = self.advance(position, rows) if joined else position.step_back(limit)
            counts["not_understood"] += self.report_unknown(fresh)
            found = [self.topic(claimed["project_id"], row) for row in fresh if row.id]
            counts["imported"] += await self.store.save(claimed, self.progress(claimed, position), found)
            if joined and (len(fresh) < len(rows) or self.is_last_page(rows, limit)):
                return self.next_value(cursor, position, counts)
        return self.at_page_cap(cursor, position)

    async def free_expired_leases(self) -> None:
        for row in await self.store.all_cursors():
            if row["owner_token"] is not None and not is_held(row):
                await self.store.free_if_expired(row["project_id"])

    async def run_all(self) -> None:
        """Run the sync once for each project that was ever synced and is not being synced now."""
        if self.configured_board is None:
            return
        for row in await self.store.all_cursors():
            try:
                if not is_held(row):
                    await self.run(row["project_id"])
            except DelegationError as error:
                logger.warning("The sync of %s stopped (%s): %s", row["project_id"], error.error_code, error)

    def parse_cursor(self, value: str | None) -> Cursor | None:
        return None if value is None else Cursor.parse(value)

    def starting_position(self, claimed: CursorRow) -> Position:
        resume = claimed["resume"]
        # Resume only if the cursor is still the one that the walk began from. Someone may have edited it.
        return Position.from_stored(resume) if resume and resume["cursor"] == claimed["value"] else Position()

    def progress(self, claimed: CursorRow, position: Position) -> dict[str, Any]:
        return {"resume": {"cursor": claimed["value"], **position.stored()}}

    def limit(self) -> int:
        # The server cuts longer pages silently. Pages overlap by a row, so they need two to advance.
        return max(2, min(self.page_size, SERVER_PAGE_LIMIT))

    def row(self, entry: Any) -> Row:
        fields = entry if isinstance(entry, dict) else {}
        return Row(self.external_id(fields), self.updated_at(fields), fields)

    def external_id(self, fields: dict[str, Any]) -> str | None:
        # Not `identifier`, which changes with the workspace's prefix.
        value = fields.get("id")
        return self.scrubber.text(value) if isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH else None

    def updated_at(self, fields: dict[str, Any]) -> datetime | None:
        return parse_time(fields.get("updated_at"))

    def is_behind(self, row: Row, cursor: Cursor | None) -> bool:
        if cursor is None or row.updated_at is None:
            return False
        return row.updated_at < cursor.updated_at.replace(microsecond=0) - self.overlap

    def joins(self, position: Position, rows: list[Row]) -> bool:
        return position.joins(rows)

    def advance(self, position: Position, rows: list[Row]) -> Position:
        return position.after(rows)

    def is_last_page(self, rows: list[Row], limit: int) -> bool:
        return len(rows) < limit

    def report_unknown(self, rows: list[Row]) -> int:
        unknown = [row for row in rows if row.id is None or row.updated_at is None]
        for row in unknown:
            name = self.scrubber.text(repr(row.fields.get("identifier") or row.id))[:100]
            problem = "has no usable id, and is not imported" if row.id is None else "has no readable updated_at"
            logger.warning("The Multica issue %s %s.", name, problem)
        return len(unknown)

    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        return {
            "project_id": project_id,
            "channel": CHANNEL,
            "external_id": row.id,
            "title": self.scrubber.text(str(row.fields.get("title") or "")),
            "body": self.scrubber.text(str(row.fields.get("description") or "")),
            "url": self.board().link(str(row.id)),
            "review_state": "proposed",
        }

    def next_value(self, cursor: Cursor | None, position: Position, counts: Counter[str]) -> str | None:
        furthest = max(filter(None, (cursor, position.newest)), default=None)
        return None if furthest is None else furthest.text()

    def at_page_cap(self, cursor: Cursor | None, position: Position) -> str | None:
        raise DelegationError(f"Stopped after {self.page_cap} pages. The next run goes on from here.", "sync_page_cap")
