"""Assembles the host from its parts. Each part is a class attribute, so that a subclass can replace it."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from starlette.applications import Starlette

from delegate_check.contract import DelegatedExecutor
from delegate_check.references.host.board import MulticaBoard
from delegate_check.references.host.database import Database
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.directory import Directory
from delegate_check.references.host.migrations import Migrations
from delegate_check.references.host.records import Records
from delegate_check.references.host.results import ResultFiles
from delegate_check.references.host.routes import Routes
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_store import SyncStore
from delegate_check.references.host.text import Scrubber
from delegate_check.references.host.tools import AgentTools

logger = logging.getLogger(__name__)

Job = Callable[[], Awaitable[None]]


class ReferenceHost:
    """One process of the host. Any number may share a database. `async with` migrates it and closes it afterwards."""

    migrations_class = Migrations
    records_class = Records
    files_class = ResultFiles
    delegations_class = Delegations
    sync_store_class = SyncStore
    sync_class = InboundSync
    tools_class = AgentTools
    routes_class = Routes
    scrubber_class = Scrubber

    def __init__(
        self,
        *,
        database_url: str,
        workdir: str | os.PathLike[str],
        executors: Iterable[DelegatedExecutor] = (),
        board: MulticaBoard | None = None,
        secrets: Iterable[str] = (),
        lease_seconds: float = 120,
        worker_period_seconds: float = 30,
        page_size: int = 50,
        page_cap: int = 10,
    ) -> None:
        """`secrets`, and the board's token, are removed from whatever an executor or the board returns or raises."""
        if min(lease_seconds, worker_period_seconds, page_size, page_cap) <= 0:
            raise ValueError("lease_seconds, worker_period_seconds, page_size and page_cap must be above zero.")
        self.worker_period_seconds = worker_period_seconds
        self.board = board
        self.scrubber = self.scrubber_class([*secrets, *([board.token] if board else [])])
        self.database = Database(database_url)
        self.directory = Directory(self.database)
        records = self.records_class(self.database, lease_seconds)
        self.delegations = self.delegations_class(records, executors, self.files_class(Path(workdir)), self.scrubber)
        store = self.sync_store_class(self.database, lease_seconds)
        self.sync = self.sync_class(store, board, self.scrubber, page_size, page_cap)
        self.tools = self.tools_class(self.delegations)

    @cached_property
    def app(self) -> Starlette:
        """The ASGI application."""
        return self.routes_class(self.directory, self.delegations, self.sync, self.scrubber).app()

    async def migrate(self) -> None:
        await self.migrations_class(self.database).apply()

    async def converge(self) -> None:
        """Make one pass over whatever crashes and failures have left unfinished."""
        await self.sync.free_expired_leases()
        await self.delegations.converge()

    async def work(self) -> None:
        """Converge and sync now, then once a period, until cancelled. A slow executor does not hold up the sync."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self.repeat(self.delegations.converge))
            group.create_task(self.repeat(self._sync_pass))

    async def _sync_pass(self) -> None:
        await self.sync.free_expired_leases()
        await self.sync.run_all()

    async def repeat(self, job: Job) -> None:
        while True:
            try:
                await job()
            except Exception as error:
                logger.error("A worker's pass failed, and will be repeated: %s", self.scrubber.text(repr(error)))
            await asyncio.sleep(self.worker_period_seconds)

    async def close(self) -> None:
        if self.board is not None:
            await self.board.close()
        self.database.close()

    async def __aenter__(self) -> Self:
        try:
            await self.migrate()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
