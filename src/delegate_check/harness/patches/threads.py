"""Makes the threads that a subject starts part of the simulation, with locks and queues that wait in virtual time."""

import fcntl
import os
import queue
import sys
import threading
from _thread import allocate_lock
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ..kernel import Killed, SimulatedThread, this_thread
from .registry import replace, simulates

_real_submit = ThreadPoolExecutor.submit
_real_flock = fcntl.flock
_LOCK_POLL_SECONDS = 0.05


class Lock:
    """A real lock that a simulated thread waits for by giving up its turn."""

    __slots__ = ("__weakref__", "_real", "_waiters")

    def __init__(self) -> None:
        self._real = allocate_lock()
        self._waiters: list[SimulatedThread] = []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._real.acquire(False):
            return True
        if not blocking:
            return False
        thread = this_thread.simulated
        if thread is None:
            return self._real.acquire(True, timeout)
        self._waiters.append(thread)
        try:
            return thread.wait_until(lambda: self._real.acquire(False), None if timeout < 0 else timeout)
        finally:
            self._waiters = [other for other in self._waiters if other is not thread]

    def release(self) -> None:
        self._real.release()
        for thread in self._waiters:
            thread.wake()

    def locked(self) -> bool:
        return self._real.locked()

    def _at_fork_reinit(self) -> None:
        self._real, self._waiters = allocate_lock(), []

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()


# Conditions, events, semaphores and queues are all built on these.
replace(threading, "Lock", Lock, everywhere=True)
replace(threading, "_allocate_lock", Lock)
replace(threading, "_CRLock", None)
replace(queue, "SimpleQueue", queue._PySimpleQueue, everywhere=True)  # type: ignore[attr-defined]


@simulates(threading.Thread, "start")
def _start(parent: SimulatedThread, python_thread: Any) -> None:
    if python_thread._started.is_set():
        raise RuntimeError("threads can only be started once")
    if parent.kernel.has_ended:
        raise Killed
    running_threads = threading._active  # type: ignore[attr-defined]

    def body() -> None:
        running_threads[thread.ident] = python_thread
        try:
            python_thread.run()
        except SystemExit:
            pass
        except BaseException:
            if not thread.kernel.has_ended:
                threading.excepthook(threading.ExceptHookArgs([*sys.exc_info(), python_thread]))
        finally:
            running_threads.pop(thread.ident, None)

    def join(timeout: float | None = None) -> None:
        if waiter := this_thread.simulated:
            thread.joiners.append(waiter)
            waiter.wait_until(lambda: not is_alive(), timeout)

    def is_alive() -> bool:
        return not (thread.done or thread.process.dead)

    thread = SimulatedThread(parent.process, body)
    python_thread._ident, python_thread.join, python_thread.is_alive = thread.ident, join, is_alive
    python_thread._started.set()


@simulates(ThreadPoolExecutor, "submit")
def _submit(thread: SimulatedThread, pool: Any, /, *args: Any, **options: Any) -> Future[Any]:
    # A library's pool can outlive the process that started its threads, and would wait for them for ever.
    if getattr(pool, "_simulated_process", None) is not thread.process:
        pool._simulated_process = thread.process
        pool._threads, pool._work_queue, pool._idle_semaphore = set(), queue.SimpleQueue(), threading.Semaphore(0)
    return _real_submit(pool, *args, **options)


@simulates(fcntl, "flock", everywhere=True)
def _flock(thread: SimulatedThread, file: Any, operation: int) -> None:
    while True:
        try:
            _real_flock(file, operation | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            if operation & fcntl.LOCK_NB:
                raise
            thread.sleep(_LOCK_POLL_SECONDS)
    descriptor = file if isinstance(file, int) else file.fileno()
    locked_file = os.fstat(descriptor)
    holders = thread.kernel.extensions.setdefault("file_locks", {})
    holders[descriptor] = thread.process

    def release() -> None:
        with suppress(OSError):
            if holders[descriptor] is thread.process and os.path.samestat(os.fstat(descriptor), locked_file):
                _real_flock(descriptor, fcntl.LOCK_UN)

    thread.process.on_crash(release)
