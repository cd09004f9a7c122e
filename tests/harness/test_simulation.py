import _socket
import asyncio
import datetime
import os
import queue
import random
import secrets
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import httpx
import pytest

from delegate_check.harness.faults import Fault
from delegate_check.harness.kernel import EPOCH_SECONDS, Stuck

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

    with pytest.raises(Stuck, match=r"kept running in body \(test_simulation.py\)"):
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


def test_what_a_subject_prints_stays_in_the_trace(in_simulation, capsys):
    async def body(url):
        print("::error::from the subject")

    run = in_simulation(body)
    assert ("output", "::error::from the subject") in run.trace.output
    assert capsys.readouterr().out == ""
