"""Steps that check that migrations can run twice, and leave other applications' tables alone."""

from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from .service import HostStep, Service
from .tables import connected, table_names

PLANTED = ("neighbour_invoices", "delegation_neighbour_notes")
_ROWS = [(1, "kept"), (2, "also kept")]


class PlantTables(HostStep):
    """Another application's tables are already in the database."""

    step = "host.plant-tables"

    async def run(self, stage: Stage) -> None:
        with connected(stage.part(Service)) as connection:
            for table in sorted(set(PLANTED) - table_names(connection)):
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
        with connected(stage.part(Service)) as connection:
            names = table_names(connection)
            for table in PLANTED:
                if table not in names:
                    raise Violation(f"The table {table}, which is not the service's, is gone.")
                if sorted(connection.execute(f"SELECT * FROM {table}").fetchall(), key=repr) != _ROWS:
                    raise Violation(f"The table {table}, which is not the service's, was changed.")
        if names <= set(PLANTED):
            raise NotRun("needs", "It needs the service to keep its tables in `world.host.database_url`.")
