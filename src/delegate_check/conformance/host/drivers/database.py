"""An empty PostgreSQL database for one scenario, with the drivers wrapped for as long as it lasts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from delegate_check.conformance.host.postgres import Server


@contextmanager
def postgres_database(server: Server) -> Iterator[str]:
    """Yield the URL of the database. Enter this before the simulation starts."""
    from delegate_check.conformance.host.drivers.postgres_watch import PostgresWatch
    from delegate_check.conformance.host.drivers.postgres_wire import simulated_wire
    from delegate_check.conformance.host.drivers.psycopg import simulated_psycopg

    with ExitStack() as stack:
        url = stack.enter_context(server.empty_database())
        parts = urlsplit(url)
        watch = PostgresWatch(stack.enter_context(server.connect()), parts.path[1:])
        stack.enter_context(simulated_psycopg(watch))
        stack.enter_context(simulated_wire(watch, (parts.hostname or "localhost", parts.port or 5432)))
        yield url
