"""Asks PostgreSQL whether a statement is still working or is waiting for a lock."""

import graphlib
import select
import time
from typing import Any

from delegate_check.harness.transactions import outside_simulation

FULL_DISK = "DO $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$"
"""Sent in place of a write that must fail, so that the server itself raises the error and aborts the transaction."""
_POLL_MILLISECONDS = 4
_SESSIONS = "FROM pg_stat_activity WHERE datname = %s"


class PostgresWatch:
    def __init__(self, connection: Any, database: str) -> None:
        """`connection` is our own connection, to another database on the same server."""
        self._connection, self.database = connection, database

    def wait(self, descriptor: int, events: int, backend_pid: int) -> int:
        """Block in real time until some of the poll `events` happen. Return 0 if the session waits for a lock."""
        with outside_simulation():
            poller = select.poll()
            poller.register(descriptor, events)
            while not (found := poller.poll(_POLL_MILLISECONDS)):
                if self._waits_for_lock(backend_pid):
                    return 0
            return found[0][1]

    def end_session(self, backend_pid: int) -> None:
        """Terminate the session, and wait until the server has rolled it back and freed its locks."""
        query = f"SELECT pg_terminate_backend(pid) {_SESSIONS} AND pid = %s"
        with outside_simulation():
            while self._connection.execute(query, (self.database, backend_pid)).fetchone():
                time.sleep(0.001)

    def _waits_for_lock(self, backend_pid: int) -> bool:
        query = f"SELECT pid, pg_blocking_pids(pid) {_SESSIONS} AND backend_type = 'client backend'"
        blockers = dict(self._connection.execute(query, (self.database,)).fetchall())
        try:
            graphlib.TopologicalSorter(blockers).prepare()
        except graphlib.CycleError:
            return False  # A deadlock, which the server is about to break.
        # Ignore the server's own workers, such as autovacuum: they release their locks by themselves.
        return any(pid in blockers for pid in blockers.get(backend_pid, ()))
