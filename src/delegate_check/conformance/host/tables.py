"""Reads the scenario's database directly, for what the port does not show."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from delegate_check.harness.transactions import outside_simulation

from .postgres import Server
from .service import Service

_POSTGRES_TABLES = "SELECT relid::regclass::text FROM pg_stat_user_tables"
_SQLITE_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"


@contextmanager
def connected(service: Service) -> Iterator[Any]:
    url = service.database_url
    with outside_simulation():
        if url.startswith("sqlite:"):
            # In virtual time, whoever holds a lock cannot run while we wait, so do not wait.
            wait_seconds = 0 if service.stage.runtime.can.virtual_time else 5
            connection = sqlite3.connect(url.removeprefix("sqlite:///"), wait_seconds, isolation_level=None)
            connection.text_factory = lambda stored: stored.decode(errors="replace")
        else:
            connection = Server(url).connect()
        with closing(connection):
            yield connection


def table_names(connection: Any) -> set[str]:
    query = _SQLITE_TABLES if isinstance(connection, sqlite3.Connection) else _POSTGRES_TABLES
    return {name for (name,) in connection.execute(query)}


def columns(service: Service) -> dict[str, str] | None:
    """Return all committed data as text, by `table.column`. If it cannot be read, count that and return None."""
    found = {}
    try:
        with connected(service) as connection:
            for table in sorted(table_names(connection)):
                name = '"' + table.replace('"', '""') + '"' if isinstance(connection, sqlite3.Connection) else table
                cursor = connection.execute(f"SELECT * FROM {name}")
                for column, values in zip(cursor.description, zip(*cursor.fetchall(), strict=True), strict=False):
                    found[f"{table}.{column[0]}"] = "\n".join(map(str, values))
    except sqlite3.OperationalError as error:
        service.stage.unjudged[f"the tables could not be searched ({error.sqlite_errorname})"] += 1
        return None
    return found
