"""Wraps sqlite3 so that lock waits take virtual time and commits are crash points. aiosqlite and SQLAlchemy use it."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal, Self, TypeVar
from weakref import WeakSet

from ..kernel import SimulatedThread
from ..transactions import WRITE, after_commit, before_begin, before_commit, lock_waits, write_fails
from .registry import simulates

_BEGIN = re.compile(r"\s*begin\b", re.IGNORECASE)
_COMMIT = re.compile(r"\s*(commit|end)\b", re.IGNORECASE)
_BUSY_TIMEOUT = re.compile(r"\s*pragma\s+busy_timeout\s*[=(]\s*(\d+)", re.IGNORECASE)
_PARAMETERS = ("database", "timeout", "detect_types", "isolation_level", "check_same_thread", "factory")

_real_connect = sqlite3.connect
_Result = TypeVar("_Result")


class _Cursor(sqlite3.Cursor):
    connection: "_Connection"

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        if setting := _BUSY_TIMEOUT.match(sql):
            self.connection.patience_seconds = int(setting[1]) / 1000
            sql = f"SELECT {setting[1]}"
        return self.connection.run(sql, partial(super().execute, sql, parameters))

    def executemany(self, sql: str, rows: Iterable[Any], /) -> Self:
        return self.connection.run(sql, partial(super().executemany, sql, list(rows)))

    def executescript(self, script: str, /) -> Any:
        return self.connection.run("", partial(super().executescript, script))


class _Connection(sqlite3.Connection):
    def watch(self, patience_seconds: float) -> None:
        self.patience_seconds = patience_seconds
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._has_read = False
        # For speed only: a simulation crashes processes, never the machine. Skip it if the database is locked.
        with suppress(sqlite3.OperationalError):
            super().execute("PRAGMA synchronous = OFF")
            if super().execute("PRAGMA journal_mode").fetchone()[0] == "delete":
                super().execute("PRAGMA journal_mode = MEMORY").fetchone()

    def cursor(self, factory: Any = _Cursor) -> Any:
        cursor = super().cursor(factory)
        self._cursors.add(cursor)
        return cursor

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Any], /) -> Any:
        return self.cursor().executemany(sql, rows)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        self.run("COMMIT", super().commit)

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> Literal[False]:
        # The built-in `__exit__` commits without calling `commit`.
        try:
            if kind is None:
                self.commit()
        finally:
            self.rollback()
        return False

    def run(self, sql: str, statement: Callable[[], _Result]) -> _Result:
        was_open, is_commit, is_begin = self.in_transaction, _COMMIT.match(sql), _BEGIN.match(sql)
        is_write = WRITE.match(sql)
        begins = not was_open and (is_begin or is_write)
        if begins:
            before_begin()
        elif was_open and is_commit:
            before_commit()
        if (is_write or (was_open and is_commit)) and write_fails(sql):
            if is_commit:
                self.rollback()
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode, error.sqlite_errorname = sqlite3.SQLITE_FULL, "SQLITE_FULL"
            raise error
        # SQLite refuses a reader that wants to write at once, since waiting could only end in a deadlock.
        may_wait = is_commit or not (was_open and self._has_read)
        result = self._when_unlocked(statement, self.patience_seconds if may_wait else 0)
        self._has_read = self.in_transaction and not is_begin
        if (begins or (was_open and is_commit)) and not self.in_transaction:
            after_commit()
        return result

    def _when_unlocked(self, statement: Callable[[], _Result], patience_seconds: float) -> _Result:
        waits = lock_waits()
        while True:
            try:
                return statement()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or patience_seconds <= 0:
                    raise
            seconds = min(next(waits), patience_seconds)
            patience_seconds -= seconds
            time.sleep(seconds)

    def abandon(self) -> None:
        """Close the cursors first. Closing the connection rolls back, but an open statement would keep its lock."""
        with suppress(sqlite3.ProgrammingError):  # Already closed.
            for cursor in list(self._cursors):
                cursor.close()
        sqlite3.Connection.close(self)


@cache
def _watched(factory: type[sqlite3.Connection]) -> type[_Connection]:
    return _Connection if factory is sqlite3.Connection else type(factory.__name__, (factory, _Connection), {})


@simulates(sqlite3, "connect", everywhere=True)
def _connect(thread: SimulatedThread, *arguments: Any, **options: Any) -> sqlite3.Connection:
    if len(arguments) > len(_PARAMETERS):
        return _real_connect(*arguments, **options)  # type: ignore[no-any-return]
    options |= zip(_PARAMETERS, arguments, strict=False)
    # Disable SQLite's own wait for a lock: it is in real time, during which the holder could not run.
    factory = _watched(options.get("factory", sqlite3.Connection))
    ours: dict[str, Any] = {"timeout": 0, "check_same_thread": False, "factory": factory}
    connection: _Connection = _real_connect(**options | ours)
    connection.watch(options.get("timeout", 5.0))
    thread.process.on_crash(connection.abandon)
    return connection


@simulates(os, "fsync")
def _fsync(thread: SimulatedThread, file: Any) -> None:
    """Does nothing, for speed. The crash of a process never loses what it has written."""
