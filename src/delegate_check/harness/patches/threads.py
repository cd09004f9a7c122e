"""Threads that a subject starts join the simulation, and their locks and queues wait in virtual time."""

import fcntl
import os
import queue
import sys
import threading
from _thread import allocate_lock
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ..kernel import Killed, Strand, this_thread
from .registry import replace, simulates

_real_submit = ThreadPoolExecutor.submit
_real_flock = fcntl.flock
_LOCK_POLL_SECONDS = 0.05


class Lock:
    """A real lock that a simulated thread waits for by giving up its turn."""

    __slots__ = ("__weakref__", "_real", "_waiters")

    def __init__(self) -> None:
        self._real = allocate_lock()
        self._waiters: list[Strand] = []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._real.acquire(False):
            return True
        if not blocking:
            return False
        strand = this_thread.strand
        if strand is None:
            return self._real.acquire(True, timeout)
        self._waiters.append(strand)
        try:
            return strand.wait_until(lambda: self._real.acquire(False), None if timeout < 0 else timeout)
        finally:
            self._waiters = [other for other in self._waiters if other is not strand]

    def release(self) -> None:
        self._real.release()
        for strand in self._waiters:
            strand.wake()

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
def _start(parent: Strand, thread: Any) -> None:
    if thread._started.is_set():
        raise RuntimeError("threads can only be started once")
    if parent.kernel.sealed:
        raise Killed
    running_threads = threading._active  # type: ignore[attr-defined]

    def body() -> None:
        running_threads[strand.ident] = thread
        try:
            thread.run()
        except SystemExit:
            pass
        except BaseException:
            if not strand.kernel.sealed:
                threading.excepthook(threading.ExceptHookArgs([*sys.exc_info(), thread]))
        finally:
            running_threads.pop(strand.ident, None)

    def join(timeout: float | None = None) -> None:
        if waiter := this_thread.strand:
            strand.joiners.append(waiter)
            waiter.wait_until(lambda: not is_alive(), timeout)

    def is_alive() -> bool:
        return not (strand.done or strand.process.dead)

    strand = Strand(parent.process, body)
    thread._ident, thread.join, thread.is_alive = strand.ident, join, is_alive
    thread._started.set()


@simulates(ThreadPoolExecutor, "submit")
def _submit(strand: Strand, pool: Any, /, *args: Any, **options: Any) -> Future[Any]:
    # A library's pool outlives the process that started its threads, and would wait for them for ever.
    if getattr(pool, "_simulated_process", None) is not strand.process:
        pool._simulated_process = strand.process
        pool._threads, pool._work_queue, pool._idle_semaphore = set(), queue.SimpleQueue(), threading.Semaphore(0)
    return _real_submit(pool, *args, **options)


@simulates(fcntl, "flock", everywhere=True)
def _flock(strand: Strand, file: Any, operation: int) -> None:
    while True:
        try:
            _real_flock(file, operation | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            if operation & fcntl.LOCK_NB:
                raise
            strand.sleep(_LOCK_POLL_SECONDS)
    descriptor = file if isinstance(file, int) else file.fileno()
    locked_file = os.fstat(descriptor)
    holders = strand.kernel.extensions.setdefault("file_locks", {})
    holders[descriptor] = strand.process

    def release() -> None:
        with suppress(OSError):
            if holders[descriptor] is strand.process and os.path.samestat(os.fstat(descriptor), locked_file):
                _real_flock(descriptor, fcntl.LOCK_UN)

    strand.process.on_crash(release)
