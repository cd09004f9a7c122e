"""Transactions on SQLite or PostgreSQL. Each is one plain function, run whole in a thread.

So no transaction is ever open across an `await`, and none can hold a lock while a remote party is slow.
"""

import asyncio
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Insert, Table, create_engine, make_url
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from delegate_check.contract import DelegationError

LOCK_WAIT_SECONDS = 30

T = TypeVar("T")


class Database:
    def __init__(self, url: str) -> None:
        parsed = make_url(url)
        if parsed.drivername == "postgresql":
            parsed = parsed.set(drivername="postgresql+psycopg")
        backend = parsed.get_backend_name()
        if backend not in ("sqlite", "postgresql"):
            raise ValueError(f"The host runs on SQLite or PostgreSQL, not on {backend}.")
        self.is_sqlite = backend == "sqlite"
        if self.is_sqlite and parsed.database in (None, "", ":memory:"):
            raise ValueError("The host needs a database file, such as sqlite:///host.db: its records must outlive it.")
        # sqlite3 would begin lazily, after our first read, and leave schema changes outside the transaction.
        arguments = {"isolation_level": None, "timeout": LOCK_WAIT_SECONDS} if self.is_sqlite else {}
        self.engine = create_engine(parsed, connect_args=arguments, hide_parameters=True)

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work`, which takes no lock and changes nothing."""
        return await asyncio.to_thread(self._run, work, writing=False)

    async def rows(self, query: Executable, **values: Any) -> list[dict[str, Any]]:
        return await self.read(lambda connection: [dict(row) for row in connection.execute(query, values).mappings()])

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` and commit. Rows that it selects for update stay as they are until then."""
        return await asyncio.to_thread(self._run, work, writing=True)

    def _run(self, work: Callable[[Connection], T], *, writing: bool) -> T:
        try:
            with self.engine.connect() as connection:
                if not writing:
                    return work(connection)
                # SQLite has no row locks, so a writer takes the whole file before it reads.
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE" if self.is_sqlite else f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'"
                )
                value = work(connection)
                connection.commit()
                return value
        except (OperationalError, PoolTimeoutError) as error:
            cause = getattr(error, "orig", "no connection came free")
            raise DelegationError(f"The database failed: {cause}", "store_unavailable") from error

    def insert_if_new(self, table: Table, returning: Any = None) -> Insert:
        """An insert that skips rows whose key is taken."""
        return _insert_if_new(self.engine.name, table, returning)

    def close(self) -> None:
        self.engine.dispose()


@cache
def _insert_if_new(dialect: str, table: Table, returning: Any) -> Insert:
    statement: Insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table).on_conflict_do_nothing()
    return statement if returning is None else statement.returning(returning)
