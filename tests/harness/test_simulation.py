import _socket
import asyncio
import ctypes
import datetime
import importlib.util
import io
import os
import queue
import random
import secrets
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import monotonic, sleep

import httpx
import pytest

from delegate_check.harness.debugging import breakpoints_stop
from delegate_check.harness.faults import Fault
from delegate_check.harness.kernel import EPOCH_SECONDS, Stuck
from delegate_check.harness.simulation import watchdog_seconds
from delegate_check.harness.trace import MAX_OUTPUT_CHARACTERS, Trace
from delegate_check.harness.workers import DriverError

POOL = ThreadPoolExecutor(2)


def test_every_clock_follows_virtual_time(in_simulation, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()

    def read():
        now = datetime.datetime.now().replace(tzinfo=datetime.UTC).timestamp()
        return [time.time(), now, monotonic(), time.perf_counter(), time.monotonic_ns() / 1e9]

    async def body(url):
        before = read()
        await asyncio.sleep(1000)
        sleep(200)
        await asyncio.to_thread(time.sleep, 30)
        return before, read()

    try:
        before, after = in_simulation(body).value
    finally:
        monkeypatch.undo()
        time.tzset()
    assert before[:2] == [EPOCH_SECONDS, EPOCH_SECONDS]
    assert [late - early for early, late in zip(before, after, strict=True)] == pytest.approx([1230] * 5)


def test_chance_depends_on_the_seed_alone(in_simulation):
    async def body(url):
        return [random.random(), random.Random().random(), uuid.uuid4(), secrets.token_hex(), os.urandom(8)]

    first, again, other = (in_simulation(body, seed=seed).value for seed in (1, 1, 2))
    assert first == again
    assert all(one != two for one, two in zip(first, other, strict=True))


def test_threads_locks_and_queues_wait_in_virtual_time(in_simulation):
    async def body(url):
        jobs, lock, order = queue.Queue(), threading.RLock(), []

        def work(name):
            with lock:
                order.append((name, jobs.get(timeout=500)))
                time.sleep(100)

        threads = [threading.Thread(target=work, args=(name,)) for name in "ab"]
        for thread in threads:
            thread.start()
        threading.Timer(50, lambda: [jobs.put(1), jobs.put(2)]).start()
        for thread in threads:
            await asyncio.to_thread(thread.join)
        return order, threading.Event().wait(10), await asyncio.to_thread(asyncio.run, asyncio.sleep(5, "inner"))

    run = in_simulation(body)
    assert run.value == ([("a", 1), ("b", 2)], False, "inner")
    assert run.seconds == pytest.approx(265)


def test_a_pool_at_module_level_works_in_one_run_after_another(in_simulation):
    async def body(url):
        return await asyncio.get_running_loop().run_in_executor(POOL, str, 7)

    assert [in_simulation(body).value for _ in range(3)] == ["7"] * 3


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_no_finally_of_a_crashed_process_reaches_the_server(in_simulation, in_a_thread):
    def blocking(url):
        try:
            httpx.get(f"{url}/first")
        finally:
            httpx.get(f"{url}/finally")

    async def body(url):
        if in_a_thread:
            return await asyncio.to_thread(blocking, url)
        async with httpx.AsyncClient() as client:
            try:
                return await client.get(f"{url}/first")
            finally:
                await client.get(f"{url}/finally")

    run = in_simulation(body, Fault("crash", after=True))
    assert (run.reply.ending, run.seen) == ("crashed", ["/first"])


def test_polling_with_zero_sleeps_lets_time_pass(in_simulation):
    async def body(url):
        task = asyncio.ensure_future(asyncio.sleep(3, "done"))
        while not task.done():
            await asyncio.sleep(0)
        return task.result()

    assert in_simulation(body).value == "done"


def test_a_deadlock_names_where_it_waits(in_simulation):
    async def body(url):
        await asyncio.Event().wait()

    reply = in_simulation(body).reply
    assert reply.ending == "hung"
    assert reply.place.startswith("body (test_simulation.py:")


def test_an_endless_loop_is_explained_and_everything_is_restored(in_simulation, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.5")
    real = [time.monotonic, time.sleep, os.urandom, socket.socket.connect, threading.Lock, sys.stdout, monotonic]
    threads = len(sys._current_frames())

    async def body(url):
        while True:
            pass

    with pytest.raises(Stuck, match=r"kept running in body \(test_simulation.py:\d+\)"):
        in_simulation(body)
    assert real == [
        time.monotonic,
        time.sleep,
        os.urandom,
        socket.socket.connect,
        threading.Lock,
        sys.stdout,
        monotonic,
    ]
    assert abs(time.time() - EPOCH_SECONDS) > 4000
    time.sleep(0.1)
    assert len(sys._current_frames()) <= threads


def test_nothing_real_is_reached(in_simulation, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address, proof = server.getsockname(), tmp_path / "ran"
        attempts = [
            lambda: socket.create_connection(address, 5),
            lambda: _socket.socket().connect(address),
            lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", address),
            lambda: subprocess.run(["touch", proof]),
            lambda: os.system(f"touch {proof}"),
            lambda: socket.socket().listen(),
        ]
        for attempt in attempts:
            run = in_simulation(lambda url, attempt=attempt: asyncio.to_thread(attempt))
            assert run.reply.ending == "raised"
            assert run.trace.escapes[0].startswith("The subject tried")
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not proof.exists()


def test_what_a_subject_prints_stays_in_the_trace(in_simulation, capfd):
    async def body(url):
        await asyncio.sleep(5)
        sys.stdout.write("::error::from the subject")
        os.write(2, b"on a descriptor")
        await asyncio.sleep(5)
        ctypes.CDLL(None).printf(b"from C")

    run = in_simulation(body)
    written = [(one.text, one.seconds, one.worker) for one in run.trace.output]
    assert written == [("::error::from the subject", 5, "main"), ("on a descriptor", 5, "main"), ("from C", 10, "main")]
    assert capfd.readouterr() == ("", "")


def test_past_the_limit_on_output_only_a_secret_is_kept():
    trace = Trace(float, sought=["hunter2"])
    for text in [*["x" * 100_000] * 200, "\nthe token is hun", "ter2", "and more"]:
        trace.add_output("output", text)
    kept = "".join(one.text for one in trace.output)
    assert kept.endswith("\nthe token is hunter2\n") and len(kept) < MAX_OUTPUT_CHARACTERS + 100


@pytest.mark.parametrize(("text", "seconds"), [("30s", 30), (" 2.5 ", 2.5), ("", 10), ("soon", None), ("0", None)])
def test_the_watchdogs_variable(monkeypatch, text, seconds):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", text)
    if seconds:
        assert watchdog_seconds() == seconds
    else:
        with pytest.raises(DriverError, match="DELEGATE_CHECK_WATCHDOG_SECONDS is a number of seconds"):
            watchdog_seconds()


def test_a_breakpoint_waits_for_the_person_and_only_where_one_is(in_simulation, monkeypatch, capfd):
    class SlowTypist(io.StringIO):
        def readline(self, *size):
            time.sleep(0.3)
            return super().readline()

    async def body(url):
        answer = 6 * 7
        breakpoint()
        return answer

    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.5")
    monkeypatch.setattr(sys, "stdin", SlowTypist("p answer\np answer\nc\n"))
    assert in_simulation(body).value == 42 and capfd.readouterr().out == ""
    with breakpoints_stop():
        run = in_simulation(body)
    assert (run.value, run.trace.output) == (42, [])
    assert "(Pdb) 42" in capfd.readouterr().out


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("driver", ["sqlite3", "aiosqlite", "sqlalchemy"])
def test_a_crash_at_a_commit_names_the_subjects_line(in_simulation, tmp_path, driver, after):
    module, path = pytest.importorskip(driver), tmp_path / "db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table rows (value)")

    async def write_a_row(url):
        if driver == "sqlite3":
            connection = module.connect(path)
            await asyncio.to_thread(connection.execute, "insert into rows values (1)")
            await asyncio.to_thread(connection.commit)
        elif driver == "aiosqlite":
            connection = await module.connect(path)
            await connection.execute("insert into rows values (1)")
            await connection.commit()
        else:
            from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

            async with async_sessionmaker(create_async_engine(f"sqlite+aiosqlite:///{path}")).begin() as session:
                await session.execute(module.text("insert into rows values (1)"))

    run = in_simulation(write_a_row, Fault("crash", "commit", at=1 if after else 2, after=after))
    assert run.reply.ending == "crashed"
    assert "a commit, in write_a_row (test_simulation.py:" in run.trace.events[0].text


def test_aiohttp_resolves_names_with_aiodns_too(in_simulation):
    pytest.importorskip("aiodns")

    async def body(url):
        import aiohttp

        connector = aiohttp.TCPConnector(resolver=aiohttp.AsyncResolver(nameservers=["127.0.0.1"]))
        async with aiohttp.ClientSession(connector=connector) as session, session.get(url) as reply:
            return reply.status

    run = in_simulation(body)
    assert (run.value, run.trace.escapes) == (200, [])


@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("pycurl", lambda pycurl: pycurl.Curl().perform()),
        ("grpc", lambda grpc: grpc.aio.insecure_channel("127.0.0.1:9").unary_unary("/a/b")(b"")),
        ("curl_cffi", lambda curl: curl.Curl().perform()),
        ("multiprocessing", lambda multiprocessing: multiprocessing.Process().start()),
    ],
)
def test_a_library_that_cannot_be_held_is_refused_by_name(in_simulation, library, use):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")

    async def body(url):
        use(importlib.import_module(library))

    assert f"The subject used {library}," in in_simulation(body).trace.escapes[0]


def test_a_finally_that_awaits_is_finished_with_its_run(in_simulation):
    ended = []

    async def inner():
        try:
            await asyncio.Event().wait()
        finally:
            try:
                await asyncio.Event().wait()
            finally:
                ended.append(True)

    async def outer():
        kept.append(coroutine := inner())
        await coroutine

    async def body(url):
        kept.append(asyncio.ensure_future(outer()))
        await asyncio.sleep(1)

    kept = []
    in_simulation(body)
    assert ended == [True]
