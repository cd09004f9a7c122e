"""A dead process leaves no connection in a pool, also where a library keeps one client for the whole interpreter.

The next process would find a connection that belongs to a closed event loop, and its first request would fail.
"""

from typing import Any

from ..kernel import SimulatedThread
from .registry import simulates, when_imported


@when_imported("httpcore")
@when_imported("httpcore2")
def _cover(module: Any) -> None:
    pool_class = module.AsyncConnectionPool
    create = pool_class.create_connection

    @simulates(pool_class, "create_connection")
    def create_for_one_life(thread: SimulatedThread, pool: Any, origin: Any) -> Any:
        connection = create(pool, origin)

        def drop() -> None:
            pool._connections = [other for other in pool._connections if other is not connection]

        thread.process.on_crash(drop)
        return connection
