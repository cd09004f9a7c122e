"""The store of delegations. Every change of state is decided and made while the row is locked."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, or_, select, tuple_

from delegate_check.contract import DelegationError
from delegate_check.references.host.database import Database
from delegate_check.references.host.leases import RELEASED, is_held, new_lease
from delegate_check.references.host.tables import delegations

Record = dict[str, Any]
columns = delegations.c

# The statements are built once, since that costs SQLAlchemy more than running them.
_THIS_ROW = columns.operation_id == bindparam("id")
_FIND, _UPDATE = select(delegations).where(_THIS_ROW), delegations.update().where(_THIS_ROW)
_LOCK = _FIND.with_for_update()
_ORDER = (columns.created_at, columns.operation_id)
_OF_PROJECT = (
    select(delegations).where(columns.project_id == bindparam("id")).order_by(*_ORDER).limit(bindparam("most"))
)
_UNSETTLED = (
    select(columns.operation_id, columns.dispatch_state)
    .where(columns.dispatch_state.in_(("pending", "dispatched", "collecting")))
    .where(or_(columns.owner_token.is_(None), columns.lease_expires_at <= bindparam("now")))
    .where(or_(columns.retry_at.is_(None), columns.retry_at <= bindparam("now")))
    .order_by(*_ORDER)
)


class Records:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.database = database
        self.lease_seconds = lease_seconds

    async def add(self, intent: Record) -> Record | None:
        """Store a `pending` record, leased to the caller. None if the operation is already there."""
        values = {**intent, "dispatch_state": "pending", "attempts": 1, "created_at": time.time()}

        def work(connection: Connection) -> Record | None:
            statement = self.database.insert_if_new(delegations, returning=delegations)
            row = connection.execute(statement, values | new_lease(self.lease_seconds)).mappings().first()
            return None if row is None else dict(row)

        return await self.database.write(work)

    async def find(self, operation_id: str) -> Record | None:
        return next(iter(await self.database.rows(_FIND, id=operation_id)), None)

    async def of_project(self, project_id: str, after: Record | None, limit: int) -> list[Record]:
        query = _OF_PROJECT
        if after is not None:
            query = query.where(tuple_(*_ORDER) > (after["created_at"], after["operation_id"]))
        return await self.database.rows(query, id=project_id, most=limit)

    async def unsettled(self) -> list[tuple[str, str]]:
        """Return the id and state of each open record that has no live owner and is not waiting for a retry."""
        rows = await self.database.rows(_UNSETTLED, now=time.time())
        return [(row["operation_id"], row["dispatch_state"]) for row in rows]

    async def claim_for_dispatch(self, operation_id: str) -> Record | None:
        def decide(record: Record) -> Mapping[str, Any] | None:
            if record["dispatch_state"] != "pending" or not self.is_free(record):
                return None
            return {"attempts": record["attempts"] + 1, "retry_at": None, **new_lease(self.lease_seconds)}

        return await self.change(operation_id, decide)

    async def claim_for_collect(self, operation_id: str) -> Record | None:
        def decide(record: Record) -> Mapping[str, Any] | None:
            if not self.is_collectable(record) or not self.is_free(record):
                return None
            return {"dispatch_state": "collecting", **new_lease(self.lease_seconds)}

        return await self.change(operation_id, decide)

    async def free_abandoned_collect(self, operation_id: str) -> Record | None:
        def decide(record: Record) -> Mapping[str, Any] | None:
            abandoned = record["dispatch_state"] == "collecting" and self.is_free(record)
            return {"dispatch_state": "dispatched", **RELEASED} if abandoned else None

        return await self.change(operation_id, decide)

    async def renew(self, claimed: Record) -> None:
        await self.write_as_owner(claimed, lambda: {"lease_expires_at": time.time() + self.lease_seconds})

    async def write_as_owner(self, claimed: Record, changes: Callable[[], Mapping[str, Any]]) -> Record:
        """`changes` runs under the lock, and only while the lease is still ours, so its side effects are fenced too."""
        operation_id = claimed["operation_id"]
        written = await self.change(operation_id, lambda record: changes() if self.owns(claimed, record) else None)
        if written is None:
            raise DelegationError(f"Another worker has taken over {operation_id}.", "delegation_lease_lost")
        return written

    async def project_status(self, operation_id: str, status: str, read_at: float) -> Record | None:
        """Store the remote status, unless a later reading or a result is already there."""

        def decide(record: Record) -> Mapping[str, Any] | None:
            if record["dispatch_state"] != "dispatched" or (record["remote_status_at"] or 0) > read_at:
                return None
            return self.projection(status, read_at)

        return await self.change(operation_id, decide)

    def projection(self, status: str, read_at: float) -> Mapping[str, Any]:
        return {"remote_status": status, "remote_status_at": read_at}

    def is_free(self, record: Record) -> bool:
        return not is_held(record)

    def is_collectable(self, record: Record) -> bool:
        return record["dispatch_state"] in ("dispatched", "collecting")

    def owns(self, claimed: Record, current: Record) -> bool:
        # An owner whose lease ran out, but whom nobody replaced, may finish: dropping its handle would help no one.
        return bool(current["owner_token"] == claimed["owner_token"])

    async def change(self, operation_id: str, decide: Callable[[Record], Mapping[str, Any] | None]) -> Record | None:
        """Lock the row and apply what `decide` returns. Return the new record, or None if `decide` did."""

        def work(connection: Connection) -> Record | None:
            record = dict(connection.execute(_LOCK, {"id": operation_id}).mappings().one())
            changes = decide(record)
            if changes is None:
                return None
            connection.execute(_UPDATE, {**changes, "id": operation_id})
            return {**record, **changes}

        return await self.database.write(work)
