"""Brings real databases into a simulation, by wrapping sqlite3, psycopg 3 and asyncpg.

- A statement takes no virtual time, and nothing else runs while it is in flight.
- A wait for a lock does take virtual time, so that the holder can go on, or stay paused past its lease.
- The start of a transaction, and both sides of its commit, are places where a fault can crash or pause the process.
- A fault can fail a statement that changes rows, or a commit, as a full disk would.
- A crash rolls back the open transaction and frees its locks.
- In statements that go through SQLAlchemy, `now()` and its kin are the simulation's time.

Column defaults, triggers, `lock_timeout` and `statement_timeout` still follow the database's real clock.
"""
