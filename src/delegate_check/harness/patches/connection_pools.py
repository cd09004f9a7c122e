"""A dead process leaves no connection in a pool, also where a library keeps one client for the whole interpreter.

`ModuleMemory` does not reach a library's globals. The next process would find a connection that belongs to a closed
event loop, and its first request would fail.
"""

import importlib
import sys
from typing import Any

from ..kernel import Strand
from .registry import simulates

_uncovered = {"httpx": "httpcore", "httpx2": "httpcore2"}


def cover_imported_clients() -> None:
    for client in _uncovered.keys() & sys.modules.keys():
        # A client imports its pool only when it is first built, which may be in the middle of a run.
        _cover(importlib.import_module(_uncovered.pop(client)).AsyncConnectionPool)


def _cover(pool_class: Any) -> None:
    create = pool_class.create_connection

    @simulates(pool_class, "create_connection")
    def create_for_one_life(strand: Strand, pool: Any, origin: Any) -> Any:
        connection = create(pool, origin)

        def drop() -> None:
            pool._connections = [other for other in pool._connections if other is not connection]

        strand.process.on_crash(drop)
        return connection
