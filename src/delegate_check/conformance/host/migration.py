"""Steps for migrations. They plant and read only our own tables, and ask the database for no more than table names."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from delegate_check.harness.transactions import outside_simulation
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from .postgres import Server
from .service import HostStep, Service

PLANTED = ("neighbour_invoices", "delegation_neighbour_notes")
_ROWS = [(1, "kept"), (2, "also kept")]


@contextmanager
def _connected(service: Service) -> Iterator[Any]:
    url = service.database_url
    with outside_simulation():
        if url.startswith("sqlite:"):
            connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            connection = Server(url).connect()
        with closing(connection):
            yield connection


def _table_names(connection: Any) -> set[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if not isinstance(connection, sqlite3.Connection):
        query = "SELECT relname FROM pg_stat_user_tables"
    return {name for (name,) in connection.execute(query)}


class PlantTables(HostStep):
    """Another application's tables are already in the database."""

    step = "host.plant-tables"

    async def run(self, stage: Stage) -> None:
        with _connected(stage.part(Service)) as connection:
            for table in sorted(set(PLANTED) - _table_names(connection)):
                connection.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, note TEXT)")
                connection.execute(f"INSERT INTO {table} VALUES {', '.join(map(repr, _ROWS))}")
        stage.remote(f"the database has another application's tables: {', '.join(PLANTED)}")


class Migrate(HostStep):
    """Run the migrations again. They must succeed."""

    step = "host.migrate"

    async def run(self, stage: Stage) -> None:
        call = await stage.part(Service).hook("migrate")
        if not call.reply.returned:
            raise Violation(f"On a database that is up to date, {call.label} {call.reply}")


class ExpectTablesKept(HostStep):
    """The planted tables have their columns and their rows."""

    step = "host.expect-tables-kept"

    async def run(self, stage: Stage) -> None:
        with _connected(stage.part(Service)) as connection:
            names = _table_names(connection)
            for table in PLANTED:
                if table not in names:
                    raise Violation(f"The table {table}, which is not the service's, is gone.")
                if sorted(connection.execute(f"SELECT * FROM {table}").fetchall(), key=repr) != _ROWS:
                    raise Violation(f"The table {table}, which is not the service's, was changed.")
        if names <= set(PLANTED):
            raise NotRun("needs", "It needs the service to keep its tables in `world.host.database_url`.")
