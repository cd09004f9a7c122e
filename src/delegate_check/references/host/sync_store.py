"""Stores cursors and topics. A sync writes them only under the cursor's lock, while it holds an unexpired lease."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select

from delegate_check.contract import DelegationError
from delegate_check.references.host.database import Database
from delegate_check.references.host.leases import RELEASED, is_held, new_lease
from delegate_check.references.host.tables import cursors, topics

CHANNEL = "multica"
REVIEW_STATES = ("proposed", "canonical", "rejected")

CursorRow = dict[str, Any]

_THIS_CURSOR = (cursors.c.channel == CHANNEL) & (cursors.c.project_id == bindparam("project"))
_CURSOR, _UPDATE = select(cursors).where(_THIS_CURSOR), cursors.update().where(_THIS_CURSOR)
_LOCK = _CURSOR.with_for_update()
_ALL_CURSORS = select(cursors).where(cursors.c.channel == CHANNEL).order_by(cursors.c.project_id)
_TOPICS = select(topics).filter_by(project_id=bindparam("project")).order_by(topics.c.channel, topics.c.external_id)


class SyncStore:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.database = database
        self.lease_seconds = lease_seconds

    async def cursor(self, project_id: str) -> CursorRow | None:
        return next(iter(await self.database.rows(_CURSOR, project=project_id)), None)

    async def all_cursors(self) -> list[CursorRow]:
        return await self.database.rows(_ALL_CURSORS)

    async def set_cursor(self, project_id: str, value: str | None) -> None:
        """For an operator: start the next sync from `value`. A sync that is running loses its lease."""

        def work(connection: Connection) -> None:
            self._create_and_lock(connection, project_id)
            changes = {"value": value, "resume": None, "error_code": None, "error": None, **RELEASED}
            _update(connection, project_id, changes)

        await self.database.write(work)

    async def claim(self, project_id: str) -> CursorRow:
        def work(connection: Connection) -> CursorRow:
            row = self._create_and_lock(connection, project_id)
            if not self.is_free(row):
                raise DelegationError("Another sync of this project is running.", "sync_in_progress")
            lease = new_lease(self.lease_seconds)
            _update(connection, project_id, lease)
            return row | lease

        return await self.database.write(work)

    async def save(self, claimed: CursorRow, changes: Mapping[str, Any], found: Sequence[dict[str, Any]] = ()) -> int:
        """Import `found`, renew the lease and apply `changes`, all or nothing. Returns how many topics were new."""

        def work(connection: Connection) -> int:
            if not self.owns(claimed, _lock(connection, claimed["project_id"])):
                raise DelegationError("The sync outlasted its lease.", "sync_lease_lost")
            renewed = {"lease_expires_at": time.time() + self.lease_seconds}
            _update(connection, claimed["project_id"], {**renewed, **changes})
            return self.add_topics(connection, found) if found else 0

        return await self.database.write(work)

    def add_topics(self, connection: Connection, found: Sequence[dict[str, Any]]) -> int:
        statement = self.database.insert_if_new(topics, returning=topics.c.external_id)
        return len(connection.execute(statement, found).all())

    async def free_if_expired(self, project_id: str) -> None:
        def work(connection: Connection) -> None:
            if self.is_still_expired(_lock(connection, project_id)):
                _update(connection, project_id, RELEASED)

        await self.database.write(work)

    def is_free(self, row: CursorRow) -> bool:
        return not is_held(row)

    def is_still_expired(self, row: CursorRow) -> bool:
        return not is_held(row)

    def owns(self, claimed: CursorRow, current: CursorRow) -> bool:
        return current["owner_token"] == claimed["owner_token"] and is_held(current)

    async def topics(self, project_id: str) -> list[dict[str, Any]]:
        return await self.database.rows(_TOPICS, project=project_id)

    async def review(self, project_id: str, external_id: str, review_state: str) -> None:
        """A person's decision on a topic. Nothing else changes a review state."""
        if review_state not in REVIEW_STATES:
            raise DelegationError(f"A review state is one of {', '.join(REVIEW_STATES)}.", "review_state_invalid")
        statement = topics.update().filter_by(project_id=project_id, channel=CHANNEL, external_id=external_id)
        statement = statement.values(review_state=review_state)
        if not await self.database.write(lambda connection: connection.execute(statement).rowcount):
            raise DelegationError("This project has no such topic.", "topic_not_found")

    def _create_and_lock(self, connection: Connection, project_id: str) -> CursorRow:
        connection.execute(self.database.insert_if_new(cursors), {"channel": CHANNEL, "project_id": project_id})
        return _lock(connection, project_id)


def _lock(connection: Connection, project_id: str) -> CursorRow:
    return dict(connection.execute(_LOCK, {"project": project_id}).mappings().one())


def _update(connection: Connection, project_id: str, changes: Mapping[str, Any]) -> None:
    connection.execute(_UPDATE, {**changes, "project": project_id})
