"""Removes a dead process's connections from httpcore's pools, since a library may share one client among processes.

Otherwise the next process would get a connection of a closed event loop, and its first request would fail.
"""

from typing import Any

from ..kernel import SimulatedThread
from .registry import simulates, when_imported


@when_imported("httpcore")
@when_imported("httpcore2")
def _patch_httpcore(module: Any) -> None:
    pool_class = module.AsyncConnectionPool
    create = pool_class.create_connection

    @simulates(pool_class, "create_connection")
    def create_and_drop_on_crash(thread: SimulatedThread, pool: Any, origin: Any) -> Any:
        connection = create(pool, origin)

        def drop() -> None:
            pool._connections = [other for other in pool._connections if other is not connection]

        thread.process.on_crash(drop)
        return connection
