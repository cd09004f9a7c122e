"""Wraps psycopg 3, both sync and async, so that a simulated process can use it."""

import asyncio
import select
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import psycopg
from psycopg import AsyncConnection, AsyncCursor, Connection, Cursor
from psycopg.pq import TransactionStatus
from psycopg.waiting import Ready, Wait

from delegate_check.conformance.host.drivers.postgres_watch import FULL_DISK, PostgresWatch
from delegate_check.harness.kernel import Process, current_process
from delegate_check.harness.transactions import (
    WRITE,
    after_commit,
    before_begin,
    before_commit,
    lock_waits,
    outside_simulation,
    write_fails,
)

_real_connect = vars(Connection)["connect"].__func__
_real_connect_async = vars(AsyncConnection)["connect"].__func__
_real_wait, _real_wait_async = Connection.wait, AsyncConnection.wait
_real_commit, _real_commit_async = Connection.commit, AsyncConnection.commit


def _drive(watch: PostgresWatch, connection: Any, work: Any, outcome: list[Any]) -> Generator[float, None, None]:
    """Run one of psycopg's generators to its end, yielding seconds to sleep whenever it waits for a lock."""
    pgconn, waits = connection.pgconn, lock_waits()
    was_idle = pgconn.transaction_status == TransactionStatus.IDLE
    try:
        wanted = next(work)
        if was_idle and not connection.autocommit:
            before_begin()  # Only BEGIN has been sent, which takes neither a lock nor a snapshot.
        while True:
            events = bool(wanted & Wait.R) * select.POLLIN | bool(wanted & Wait.W) * select.POLLOUT
            if found := watch.wait(pgconn.socket, events, pgconn.backend_pid):
                wanted = work.send(Ready.W if found == select.POLLOUT else Ready.R)
            else:
                yield next(waits)
    except StopIteration as end:
        outcome.append(end.value)


@contextmanager
def _committing(connection: Any) -> Iterator[bool]:
    """Mark the crash points around a commit, and yield whether a fault makes it fail."""
    is_open = connection.pgconn.transaction_status == TransactionStatus.INTRANS
    if is_open:
        before_commit()
    yield is_open and write_fails("COMMIT")
    if is_open:
        after_commit()


def _failing(kind: Any, name: str) -> Any:
    """Return a patch of the cursor's method `name` that lets a fault fail its writes."""
    real, execute = getattr(kind, name), kind.execute

    def method(self: Any, query: Any, *arguments: Any, **options: Any) -> Any:
        fails = isinstance(query, str) and WRITE.match(query) and write_fails(query)
        return execute(self, FULL_DISK) if fails else real(self, query, *arguments, **options)

    return mock.patch.object(kind, name, method)


@contextmanager
def simulated_psycopg(watch: PostgresWatch) -> Iterator[None]:
    def check_database(process: Process, conninfo: str = "", *, dbname: str | None = None, **options: Any) -> None:
        if (dbname or psycopg.conninfo.conninfo_to_dict(conninfo).get("dbname")) != watch.database:
            raise process.kernel.escape("The subject tried to use another database than `world.host.database_url`.")

    def adopt(process: Process, connection: Any) -> Any:
        process.on_crash(connection.pgconn.finish)
        process.on_crash(partial(watch.end_session, connection.pgconn.backend_pid))
        return connection

    def connect(cls: Any, *arguments: Any, **options: Any) -> Any:
        if (process := current_process()) is None:
            return _real_connect(cls, *arguments, **options)
        check_database(process, *arguments, **options)
        with outside_simulation():
            return adopt(process, _real_connect(cls, *arguments, **options))

    async def connect_async(cls: Any, *arguments: Any, **options: Any) -> Any:
        if (process := current_process()) is None:
            return await _real_connect_async(cls, *arguments, **options)
        check_database(process, *arguments, **options)
        with outside_simulation(), ThreadPoolExecutor(1) as thread:
            return adopt(process, thread.submit(asyncio.run, _real_connect_async(cls, *arguments, **options)).result())

    def wait(self: Any, work: Any, *arguments: Any, **options: Any) -> Any:
        if current_process() is None:
            return _real_wait(self, work, *arguments, **options)
        outcome: list[Any] = []
        for seconds in _drive(watch, self, work, outcome):
            time.sleep(seconds)
        return outcome[0]

    async def wait_async(self: Any, work: Any, *arguments: Any, **options: Any) -> Any:
        if current_process() is None:
            return await _real_wait_async(self, work, *arguments, **options)
        outcome: list[Any] = []
        for seconds in _drive(watch, self, work, outcome):
            await asyncio.sleep(seconds)
        return outcome[0]

    def commit(self: Any) -> None:
        with _committing(self) as fails:
            if fails:
                self.execute(f"ROLLBACK; {FULL_DISK}")
            _real_commit(self)

    async def commit_async(self: Any) -> None:
        with _committing(self) as fails:
            if fails:
                await self.execute(f"ROLLBACK; {FULL_DISK}")
            await _real_commit_async(self)

    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(Connection, connect=classmethod(connect), wait=wait, commit=commit))
        stack.enter_context(mock.patch.object(psycopg, "connect", Connection.connect))
        replacements: dict[str, Any] = {
            "connect": classmethod(connect_async),
            "wait": wait_async,
            "commit": commit_async,
        }
        stack.enter_context(mock.patch.multiple(AsyncConnection, **replacements))
        for patch in [_failing(kind, name) for kind in (Cursor, AsyncCursor) for name in ("execute", "executemany")]:
            stack.enter_context(patch)
        yield
