import asyncio
import logging
from collections.abc import Awaitable, Callable

from sqlalchemy import select

from . import delegations, inbound, leases
from .database import Cursor, Delegation, Session
from .executors import code_of
from .settings import settings

log = logging.getLogger(__name__)


async def converge() -> None:
    await leases.free_expired(Cursor)
    await leases.free_expired(Delegation, Delegation.dispatch_state == "collecting", dispatch_state="dispatched")
    is_open = Delegation.dispatch_state.in_(["pending", "dispatched"])
    async with Session() as session:
        rows = list(await session.scalars(select(Delegation).where(is_open).order_by(Delegation.number)))
    at_once = asyncio.Semaphore(8)

    async def advance(row: Delegation) -> None:
        async with at_once:
            is_pending = row.dispatch_state == "pending"
            await _logged(delegations.send(row.operation_id) if is_pending else delegations.refresh(row))

    await asyncio.gather(*map(advance, rows))


async def sync_projects() -> None:
    async with Session() as session:
        project_ids = list(await session.scalars(select(Cursor.project_id).order_by(Cursor.project_id)))
    for project_id in project_ids if settings.has_multica else ():
        await _logged(inbound.sync(project_id))


async def repeat(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        await _logged(job())
        await asyncio.sleep(settings.worker_period_seconds)


async def _logged(job: Awaitable[object]) -> None:
    """So that one failure holds up nothing else."""
    try:
        await job
    except Exception as error:
        log.warning("%s will be tried again: %s", job.__qualname__, code_of(error))
