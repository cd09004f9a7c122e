"""Each driver, on a real database, in processes that crash and pause inside a transaction."""

import asyncio
import sqlite3
import time
from contextlib import nullcontext

import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine

from delegate_check.conformance.host.drivers.clock import simulated_sql_clock
from delegate_check.conformance.host.drivers.database import postgres_database
from delegate_check.harness.faults import Fault
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch

PLAIN = ["sqlite", "postgresql+psycopg"]
ASYNC = ["sqlite+aiosqlite", "postgresql+psycopg_async", "postgresql+asyncpg"]
ADD = "UPDATE counter SET n = n + {} RETURNING n"


class Client:
    def __init__(self, url):
        self.engine = (create_engine if url.partition(":")[0] in PLAIN else create_async_engine)(url)

    async def run(self, statements):
        def transaction(connection):
            results = [connection.execute(text(statement)) for statement in statements]
            value = results[-1].all()[0][0] if results[-1].returns_rows else None
            connection.commit()
            return value

        if not self.engine.dialect.is_async:
            with self.engine.connect() as connection:
                return transaction(connection)
        async with self.engine.connect() as connection:
            return await connection.run_sync(transaction)


def sqlite_database(folder):
    return nullcontext(f"sqlite:///{folder}/host.db")


@pytest.fixture(params=PLAIN + ASYNC)
def play(request, tmp_path):
    """Worker `a` adds 1 and meets the fault. A second later, `b` adds 10. Gives b's reply, and when it came."""
    is_sqlite = request.param.startswith("sqlite")
    database = sqlite_database(tmp_path) if is_sqlite else postgres_database(request.getfixturevalue("server"))

    def run(fault):
        runtime = SimulatedRuntime(0)

        async def main():
            a, b = [await runtime.launch(name, Launch(lambda: Client(url))) for name in "ab"]

            def hit(fault, worker, seconds):
                a.crash() if fault.kind == "crash" else a.pause()
                loop.call_soon(loop.call_later, seconds, a.resume)

            loop = asyncio.get_running_loop()
            runtime.gateway.on_process_fault = hit
            create = ["CREATE TABLE counter (n INTEGER)", "INSERT INTO counter VALUES (0)"]
            assert (await a.call("run", {"statements": create}, within_seconds=1)).returned
            runtime.gateway.faults.arm(fault)
            first = asyncio.ensure_future(a.call("run", {"statements": [ADD.format(1)]}, within_seconds=999))
            await asyncio.sleep(1)
            reply = await b.call("run", {"statements": [ADD.format(10)]}, within_seconds=999)
            seconds = runtime.kernel.now
            run.first = await first
            return reply, seconds

        with database as plain_url:
            url = request.param + plain_url[plain_url.index(":") :]
            outcome = runtime.run(main)
        assert (fault.fired, runtime.trace.escapes) == (1, [])
        return outcome

    run.is_sqlite = is_sqlite
    return run


def test_a_crash_before_the_commit_rolls_back_and_frees_the_lock(play):
    reply, seconds = play(Fault("crash", when="commit", at=2))
    assert (reply.value, seconds) == (10, 1)


def test_a_crash_after_the_commit_keeps_the_write(play):
    reply, seconds = play(Fault("crash", when="commit", after=True))
    assert (reply.value, seconds) == (11, 1)


@pytest.mark.parametrize("place", [1, 2], ids=["the statement", "the commit"])
def test_a_write_that_fails_is_not_kept_and_frees_the_lock(play, place):
    reply, seconds = play(Fault("database-error", at=place))
    assert (reply.value, seconds) == (10, 1)
    assert "full" in play.first.failure.message or "No space left" in play.first.failure.message


def test_a_pause_before_the_transaction_holds_no_lock(play):
    reply, seconds = play(Fault("pause", when="commit", seconds=4))
    assert (reply.value, seconds) == (10, 1)


def test_a_paused_holder_is_waited_for_in_virtual_time(play):
    reply, seconds = play(Fault("pause", when="commit", at=2, seconds=4))
    assert reply.value == 11
    assert 4 <= seconds <= 5


def test_only_sqlite_gives_up_on_a_lock(play):
    reply, seconds = play(Fault("pause", when="commit", at=2, seconds=20))
    if play.is_sqlite:
        assert ("database is locked" in reply.failure.message, round(seconds)) == (True, 6)
    else:
        assert reply.value == 11


@pytest.mark.parametrize("simulated", [False, True])
def test_sqlite_refuses_a_reader_that_wants_a_taken_lock_at_once(tmp_path, simulated):
    async def main():
        reader, writer = (sqlite3.connect(tmp_path / "x.db", timeout=30, isolation_level=None) for _ in range(2))
        with writer:
            writer.execute("CREATE TABLE t (n)")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM t").fetchall()
        writer.execute("BEGIN IMMEDIATE")
        started = time.time()
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            reader.execute("INSERT INTO t VALUES (1)")
        reader.close()
        writer.close()
        return time.time() - started

    assert (SimulatedRuntime(0).run(main) if simulated else asyncio.run(main())) < 30


@pytest.mark.parametrize(
    ("driver", "sql", "expected"),
    [
        ("sqlite", "SELECT CURRENT_TIMESTAMP || ' now() ' || datetime('now', '+1 minute')", "09:00:00 now() 2027"),
        ("sqlite", "SELECT strftime('%H:%M', 'now') || ' ' || upper('now')", "09:00 NOW"),
        ("postgresql+asyncpg", "SELECT to_char(now() AT TIME ZONE 'UTC', 'YYYY HH24:MI') || ' now()'", "09:00 now()"),
    ],
)
def test_the_clock_in_sql_is_the_simulated_one(request, tmp_path, driver, sql, expected):
    async def main():
        await asyncio.sleep(3600)
        return await Client(driver + url[url.index(":") :]).run([sql])

    database = sqlite_database(tmp_path) if driver == "sqlite" else postgres_database(request.getfixturevalue("server"))
    with database as url, simulated_sql_clock():
        assert expected in SimulatedRuntime(0).run(main)
