"""What differs from one real process to the next: its id, and the hash of a text."""

import builtins
import hashlib
import os
import signal
import sys
from typing import Any

from ..kernel import Process, Strand, this_thread
from ..locations import is_library, is_ours
from .registry import replace, simulates, when_imported

_FIRST_PID = 4_500_000
"""Above those of any real process, so a stray signal can reach nothing."""
_real_getpid, _real_kill, _real_hash = os.getpid, os.kill, builtins.hash


@simulates(os, "getpid", everywhere=True)
def _getpid(strand: Strand) -> int:
    return _real_getpid() if strand.process is strand.kernel.harness else _FIRST_PID + strand.process.number


def _with_pid(strand: Strand, pid: Any) -> Process | None:
    processes = strand.kernel.processes
    return processes[pid - _FIRST_PID] if isinstance(pid, int) and 0 < pid - _FIRST_PID < len(processes) else None


@simulates(os, "kill", everywhere=True)
def kill(strand: Strand, target: int, number: int) -> None:
    """Signal 0 tells whether a process lives, as the owner of a lock file is asked."""
    process = _with_pid(strand, target)
    if process is None or process.dead:
        _real_kill(target, number)
    elif process is not strand.process and number:
        raise strand.kernel.escape("The subject sent a signal to another of its processes, which is not simulated.")
    elif number in (signal.SIGINT, signal.SIGTERM):  # As some services shut down.
        raise SystemExit(128 + number)
    else:
        _real_kill(_real_getpid(), number)


@when_imported("psutil")
def _cover_psutil(psutil: Any) -> None:
    """It reads about a process in the real system."""
    build, exists = psutil.Process.__init__, psutil.pid_exists

    @simulates(psutil, "pid_exists", everywhere=True)
    def pid_exists(strand: Strand, pid: int) -> bool:
        if pid < _FIRST_PID:
            return bool(exists(pid))
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True

    @simulates(psutil.Process, "__init__")
    def build_for_the_real_one(strand: Strand, self: Any, pid: int | None = None) -> None:
        process = strand.process if pid is None else _with_pid(strand, pid)
        if pid is not None and pid >= _FIRST_PID and process is None and pid_exists(strand, pid):
            raise strand.kernel.escape("The subject gave its child to `psutil.Process`, which is not simulated.")
        build(self, _real_getpid() if process and not process.dead else pid)


def _hash(value: Any, /) -> int:
    """Only where the subject's own code asks. A `__hash__` must agree with the interpreter's."""
    if isinstance(value, str | bytes | tuple | frozenset) and (strand := this_thread.strand):
        code, process = sys._getframe(1).f_code, strand.process
        is_asked = code.co_name != "__hash__" and (is_ours(code.co_filename) or not is_library(code.co_filename))
        if is_asked and process is not strand.kernel.harness:
            return _salted(value, f"{strand.kernel.seed} {process.number}")
    return _real_hash(value)


def _salted(value: Any, salt: str) -> int:
    if isinstance(value, tuple | frozenset):
        return _real_hash((tuple if isinstance(value, tuple) else frozenset)(_salted(item, salt) for item in value))
    if not isinstance(value, str | bytes):
        return _real_hash(value)
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    return int.from_bytes(hashlib.blake2b(data, digest_size=8, key=salt.encode()[-64:]).digest(), signed=True)


replace(builtins, "hash", staticmethod(_hash))
