"""One writer for a row at a time. All times are the database's, so the clocks of the workers need not agree."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from delegate_check.contract import DelegationError

from .database import Leased, Session
from .settings import settings

Row = TypeVar("Row", bound=Leased)
T = TypeVar("T")


def expiry(leases: float = 1) -> ColumnElement[Any]:
    return func.now() + timedelta(seconds=settings.lease_seconds * leases)


async def take(model: type[Row], *conditions: ColumnElement[bool], **changes: Any) -> Row | None:
    """The row, now ours, or None if it does not meet the conditions or is not free yet."""
    is_free = or_(model.lease_expires_at.is_(None), model.lease_expires_at <= func.now())
    async with Session.begin() as session:
        row = await session.scalar(select(model).where(is_free, *conditions).with_for_update())
        if row:
            for name, value in {"owner_token": uuid.uuid4().hex, "lease_expires_at": expiry(), **changes}.items():
                setattr(row, name, value)
    return row


@asynccontextmanager
async def as_owner(taken: Row) -> AsyncIterator[tuple[AsyncSession, Row]]:
    """A transaction with the row locked and its lease renewed, unless the lease has been lost."""
    model = type(taken)
    is_ours = model.owner_token == taken.owner_token, model.lease_expires_at > func.now()
    async with Session.begin() as session:
        row = await session.scalar(select(model).where(*is_ours).with_for_update())
        if row is None:
            raise DelegationError("The lease ran out.", "lease_lost")
        row.lease_expires_at = expiry()
        yield session, row


def release(row: Leased, error_code: str | None = None, *, rest_in_leases: float = 0) -> None:
    row.owner_token, row.error_code = None, error_code
    row.lease_expires_at = expiry(rest_in_leases) if rest_in_leases else None


async def with_heartbeat(taken: Leased, call: Awaitable[T]) -> T:
    work = asyncio.ensure_future(call)
    try:
        while True:
            await asyncio.wait([work], timeout=settings.lease_seconds / 4)
            if work.done():
                return work.result()
            async with as_owner(taken):
                pass
    finally:
        work.cancel()


async def free_expired(model: type[Leased], *conditions: ColumnElement[bool], **changes: Any) -> None:
    expired = update(model).where(model.lease_expires_at <= func.now(), *conditions)
    async with Session.begin() as session:
        await session.execute(expired.values(owner_token=None, lease_expires_at=None, **changes))
