"""Simulates what differs from one real process to the next: its process id, and the hashes of strings."""

import builtins
import hashlib
import math
import os
import signal
import sys
import time
from typing import Any

from ..kernel import Process, SimulatedThread, this_thread
from ..locations import is_library, is_ours
from .registry import replace, simulates, when_imported

FIRST_PID = 4_500_000
"""Higher than any real process id, so that a stray signal reaches nothing."""
_PSUTIL_POLL_SECONDS = 0.04
_real_getpid, _real_kill, _real_hash = os.getpid, os.kill, builtins.hash


@simulates(os, "getpid", everywhere=True)
def _getpid(thread: SimulatedThread) -> int:
    return _real_getpid() if thread.process is thread.kernel.harness else FIRST_PID + thread.process.number


def _with_pid(thread: SimulatedThread, pid: Any) -> Process | None:
    processes = thread.kernel.processes
    return processes[pid - FIRST_PID] if isinstance(pid, int) and 0 < pid - FIRST_PID < len(processes) else None


@simulates(os, "kill", everywhere=True)
def kill(thread: SimulatedThread, target: int, number: int) -> None:
    """Signal 0 tests whether a simulated process is alive, as programs do for the owner of a lock file."""
    process = _with_pid(thread, target)
    if process is None or process.dead:
        _real_kill(target, number)
    elif process is not thread.process and number:
        raise thread.kernel.escape("The subject sent a signal to another of its processes, which is not simulated.")
    elif number in (signal.SIGINT, signal.SIGTERM):  # Some services shut down by signalling themselves.
        raise SystemExit(128 + number)
    else:
        _real_kill(_real_getpid(), number)


@when_imported("psutil")
def _patch_psutil(psutil: Any) -> None:
    """It reads about a process in /proc. Unless ours is in place, the subject's own is described by the real one."""
    build, exists, wait = psutil.Process.__init__, psutil.pid_exists, psutil.Process.wait

    @simulates(psutil, "pid_exists", everywhere=True)
    def pid_exists(thread: SimulatedThread, pid: int) -> bool:
        if pid < FIRST_PID:
            return bool(exists(pid))
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True

    @simulates(psutil.Process, "__init__")
    def build_for_the_real_one(thread: SimulatedThread, self: Any, pid: int | None = None) -> Any:
        if psutil.LINUX and "process_files" in thread.kernel.extensions:
            return build(self, pid)
        process = thread.process if pid is None else _with_pid(thread, pid)
        if pid is not None and pid >= FIRST_PID and process is None and pid_exists(thread, pid):
            raise thread.kernel.escape("The subject gave its child to `psutil.Process`, which is not simulated.")
        return build(self, _real_getpid() if process and not process.dead else pid)

    @simulates(psutil.Process, "wait")
    def wait_in_simulated_time(thread: SimulatedThread, self: Any, timeout: float | None = None) -> Any:
        if self.pid < FIRST_PID:
            return wait(self, timeout)
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while pid_exists(thread, self.pid):
            if time.monotonic() >= deadline:
                raise psutil.TimeoutExpired(timeout, pid=self.pid)
            time.sleep(min(_PSUTIL_POLL_SECONDS, deadline - time.monotonic()))
        try:
            return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:
            return None


def _hash(value: Any, /) -> int:
    """Salt the hash only when the subject's own code calls `hash`. A `__hash__` must agree with the interpreter."""
    if isinstance(value, str | bytes | tuple | frozenset) and (thread := this_thread.simulated):
        code, process = sys._getframe(1).f_code, thread.process
        is_asked = code.co_name != "__hash__" and (is_ours(code.co_filename) or not is_library(code.co_filename))
        if is_asked and process is not thread.kernel.harness:
            return _salted(value, f"{thread.kernel.seed} {process.number}")
    return _real_hash(value)


def _salted(value: Any, salt: str) -> int:
    if isinstance(value, tuple | frozenset):
        return _real_hash((tuple if isinstance(value, tuple) else frozenset)(_salted(item, salt) for item in value))
    if not isinstance(value, str | bytes):
        return _real_hash(value)
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    return int.from_bytes(hashlib.blake2b(data, digest_size=8, key=salt.encode()[-64:]).digest(), signed=True)


replace(builtins, "hash", staticmethod(_hash))
