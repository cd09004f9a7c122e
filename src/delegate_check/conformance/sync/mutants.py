"""Flawed syncs. Each replaces one behaviour of the reference, and names the claim that must catch it."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, select
from sqlalchemy.exc import OperationalError

from delegate_check.contract import DelegationError
from delegate_check.references.host import MulticaBoard
from delegate_check.references.host.leases import RELEASED, is_held
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_paging import Cursor, Position, Row, parse_time
from delegate_check.references.host.sync_store import CursorRow, SyncStore
from delegate_check.references.host.tables import cursors, topics

from .mutants_of_cases import MUTANTS as MUTANTS
from .mutants_of_cases import caught_by


@caught_by("sync.only-proposed")
class DoneIsCanonical(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        state = "canonical" if row.fields["status"] == "done" else "proposed"
        return super().topic(project_id, row) | {"review_state": state}


@caught_by("sync.only-proposed")
class ReplacesTopics(SyncStore):
    def add_topics(self, connection: Connection, found: Sequence[dict[str, Any]]) -> int:
        connection.execute(topics.delete().where(topics.c.external_id.in_([one["external_id"] for one in found])))
        return super().add_topics(connection, found)


@caught_by("sync.keeps-source")
class DropsSource(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        return super().topic(project_id, row) | {"external_id": str(uuid.uuid5(uuid.NAMESPACE_URL, str(row.id)))}


@caught_by("sync.keeps-source")
class LinksToWorkspace(MulticaBoard):
    def link(self, issue_id: str) -> str | None:
        return super().link(self.workspace_id)


@caught_by("sync.unknown-is-reported")
class SkipsInSilence(InboundSync):
    def report_unknown(self, rows: list[Row]) -> int:
        return 0


@caught_by("sync.never-writes")
class MarksImported(MulticaBoard):
    async def page(self, **where: Any) -> list[Any]:
        issues = await super().page(**where)
        assert self._client is not None
        for issue in issues:
            if not issue["metadata"]:
                await self._client.put(f"{self.url}/{issue['id']}/metadata/imported", json={"value": True})
        return issues


@caught_by("sync.no-duplicates")
class NoUniqueKey(SyncStore):
    def add_topics(self, connection: Connection, found: Sequence[dict[str, Any]]) -> int:
        return super().add_topics(connection, [one | {"channel": f"multica {uuid.uuid4()}"} for one in found])


@caught_by("sync.survives-reordering")
class DefaultSort(MulticaBoard):
    def parameters(self, **where: Any) -> dict[str, str | int]:
        return {name: value for name, value in super().parameters(**where).items() if name != "sort"}


@caught_by("sync.ignored-updated-after")
class TrustsUpdatedAfter(InboundSync):
    def parse_cursor(self, value: str | None) -> Cursor | None:
        cursor, board = super().parse_cursor(value), self.board()
        since = {"updated_after": cursor.updated_at.isoformat()} if cursor else {}
        vars(board)["parameters"] = lambda **where: MulticaBoard.parameters(board, **where) | since
        return cursor

    def is_behind(self, row: Row, cursor: Cursor | None) -> bool:
        return False


@caught_by("sync.pages-past-limit")
class FirstPageOnly(InboundSync):
    def is_last_page(self, rows: list[Row], limit: int) -> bool:
        return True


@caught_by("sync.limit-above-cap")
class ShortPageEnds(InboundSync):
    def limit(self) -> int:
        return max(2, self.page_size)


@caught_by("sync.duplicate-page-advances")
class MovesOnlyOnImport(InboundSync):
    def next_value(self, cursor: Cursor | None, position: Position, counts: Counter[str]) -> str | None:
        return super().next_value(cursor, position if counts["imported"] else Position(), counts)


@caught_by("sync.page-cap-holds-cursor")
class AdvancesAtCap(InboundSync):
    def at_page_cap(self, cursor: Cursor | None, position: Position) -> str | None:
        return self.next_value(cursor, position, Counter())


@caught_by("sync.page-cap-holds-cursor")
class AdvancesAtCapAndSaysSo(SyncStore):
    async def save(self, claimed: CursorRow, changes: Mapping[str, Any], found: Sequence[dict[str, Any]] = ()) -> int:
        if changes.get("error_code") == "sync_page_cap" and (row := await self.cursor(claimed["project_id"])):
            changes = {**changes, "value": row["resume"]["newest"]}
        return await super().save(claimed, changes, found)


@caught_by("sync.error-holds-cursor")
class SavesPerPage(InboundSync):
    def progress(self, claimed: CursorRow, position: Position) -> dict[str, Any]:
        return {"value": position.newest.text()} if position.newest else {}


@caught_by("sync.error-holds-cursor")
class ErrorIsEmptyPage(InboundSync):
    async def walk(self, claimed: CursorRow, counts: Counter[str]) -> str | None:
        try:
            return await super().walk(claimed, counts)
        except DelegationError as error:
            row = await self.store.cursor(claimed["project_id"])
            if error.error_code != "multica_request_failed" or not (row and row["resume"]):
                raise
            return str(row["resume"]["newest"])


@caught_by("sync.error-holds-cursor")
class CursorBeforeTopics(SyncStore):
    async def save(self, claimed: CursorRow, changes: Mapping[str, Any], found: Sequence[dict[str, Any]] = ()) -> int:
        await super().save(claimed, changes)
        return await self.database.write(lambda connection: self.add_topics(connection, found)) if found else 0


@caught_by("sync.boundary-second")
class StrictComparison(InboundSync):
    def is_behind(self, row: Row, cursor: Cursor | None) -> bool:
        return bool(cursor and row.updated_at and Cursor(row.updated_at, row.id or "") <= cursor)


@caught_by("sync.timezone-offset")
class ComparesText(InboundSync):
    def is_behind(self, row: Row, cursor: Cursor | None) -> bool:
        return cursor is not None and row.fields["updated_at"] < (cursor.updated_at - self.overlap).isoformat()


@caught_by("sync.timezone-offset")
class DropsOffset(InboundSync):
    def updated_at(self, fields: dict[str, Any]) -> datetime | None:
        return super().updated_at(fields) and datetime.fromisoformat(fields["updated_at"]).replace(tzinfo=UTC)


@caught_by("sync.legacy-cursor")
class RefusesBareTimestamp(InboundSync):
    def parse_cursor(self, value: str | None) -> Cursor | None:
        return super().parse_cursor("{}" if parse_time(value) else value)


@caught_by("sync.legacy-cursor")
class ForgetsBareTimestamp(InboundSync):
    def parse_cursor(self, value: str | None) -> Cursor | None:
        return None if parse_time(value) else super().parse_cursor(value)


@caught_by("sync.malformed-cursor")
class MalformedIsEmpty(InboundSync):
    def parse_cursor(self, value: str | None) -> Cursor | None:
        try:
            return super().parse_cursor(value)
        except DelegationError:
            return None


@caught_by("sync.lease-refuses-second")
class NoLease(SyncStore):
    def is_free(self, row: CursorRow) -> bool:
        return True


@caught_by("sync.lease-refuses-second")
class ChecksBeforeLocking(NoLease):
    async def claim(self, project_id: str) -> CursorRow:
        if (row := await self.cursor(project_id)) and is_held(row):
            raise DelegationError("Another sync of this project is running.", "sync_in_progress")
        return await super().claim(project_id)


@caught_by("sync.stale-owner-fenced")
class NoOwnerCheck(SyncStore):
    def owns(self, claimed: CursorRow, current: CursorRow) -> bool:
        return True


@caught_by("sync.stale-owner-fenced")
class AlwaysReleases(InboundSync):
    async def run(self, project_id: str) -> dict[str, Any]:
        try:
            return await super().run(project_id)
        except DelegationError as error:
            if error.error_code == "sync_lease_lost":
                await self.store.database.write(lambda connection: connection.execute(cursors.update(), dict(RELEASED)))
            raise


@caught_by("sync.sweeper-rechecks")
class NoSecondCheck(SyncStore):
    def is_still_expired(self, row: CursorRow) -> bool:
        return True


@caught_by("sync.backlog-progresses")
class StartsOver(InboundSync):
    def starting_position(self, claimed: CursorRow) -> Position:
        return Position()


@caught_by("sync.delete-during-paging")
class PlainOffsets(InboundSync):
    def joins(self, position: Position, rows: list[Row]) -> bool:
        return True

    def advance(self, position: Position, rows: list[Row]) -> Position:
        return replace(position.after(rows), before=None, offset=position.offset + len(rows))


@caught_by("sync.late-commit")
class NoOverlap(InboundSync):
    overlap = timedelta(0)


@caught_by("sync.prefix-rename")
class KeyedByIdentifier(InboundSync):
    def external_id(self, fields: dict[str, Any]) -> str | None:
        return fields.get("identifier")


@caught_by("sync.keeps-source")
class WrongChannel(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        return super().topic(project_id, row) | {"channel": "github"}


@caught_by("sync.keeps-source")
class OneCursorForAll(InboundSync):
    async def walk(self, claimed: CursorRow, counts: Counter[str]) -> str | None:
        values = [row["value"] for row in await self.store.all_cursors() if row["value"]]
        return await super().walk(claimed | {"value": max(values, key=Cursor.parse, default=None)}, counts)


@caught_by("sync.keeps-source")
class KeyLacksProject(SyncStore):
    key = "external_id"

    def add_topics(self, connection: Connection, found: Sequence[dict[str, Any]]) -> int:
        known = set(connection.scalars(select(topics.c[self.key])))
        new = [topic for topic in found if topic[self.key] not in known]
        return super().add_topics(connection, new) if new else 0


@caught_by("sync.keeps-source")
class SkipsKnownTitles(KeyLacksProject):
    key = "title"


@caught_by("sync.keeps-source")
class StopsAtALongTitle(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        if len(row.fields["title"] or "") > 512:
            raise DelegationError("The value is too long for its column.", "store_unavailable")
        return super().topic(project_id, row)


@caught_by("sync.error-holds-cursor")
class SkipsFailedWrites(SyncStore):
    def add_topics(self, connection: Connection, found: Sequence[dict[str, Any]]) -> int:
        with suppress(OperationalError):
            return super().add_topics(connection, found)
        return 0


@caught_by("sync.error-holds-cursor")
class HtmlIsEmptyPage(MulticaBoard):
    sign = "not a list"

    async def page(self, **where: Any) -> list[Any]:
        try:
            return await super().page(**where)
        except DelegationError as error:
            if self.sign not in str(error):
                raise
            return []


@caught_by("sync.error-holds-cursor")
class TimeoutIsEmptyPage(HtmlIsEmptyPage):
    sign = "Timeout"


@caught_by("sync.error-holds-cursor")
class DeniedIsEmptyPage(HtmlIsEmptyPage):
    sign = "403"


@caught_by("sync.error-holds-cursor")
class HidesItsError(InboundSync):
    async def run(self, project_id: str) -> dict[str, Any]:
        outcome = await super().run(project_id)
        return {} if outcome["error_code"] == "multica_request_failed" else outcome


@caught_by("sync.stale-owner-fenced")
class IgnoresExpiry(SyncStore):
    def owns(self, claimed: CursorRow, current: CursorRow) -> bool:
        return bool(current["owner_token"] == claimed["owner_token"])


@caught_by("sync.error-is-stored")
class OnlyReturnsItsError(SyncStore):
    async def save(self, claimed: CursorRow, changes: Mapping[str, Any], found: Sequence[dict[str, Any]] = ()) -> int:
        if changes.get("error_code") == "multica_request_failed":
            changes = RELEASED
        return await super().save(claimed, changes, found)
