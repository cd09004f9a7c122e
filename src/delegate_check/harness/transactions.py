"""The crash points and lock waits that the wrapped database drivers share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .faults import COMMIT, DATABASE_WRITE, WriteFailed
from .kernel import checkpoint, this_thread

WRITE = re.compile(r"\s*(?:insert|update|delete|replace)\b", re.IGNORECASE)
_WHAT_IS_WRITTEN = re.compile(r"\s*(\w+(?:\s+(?:into|from))?\s*[\w.\"]*)", re.IGNORECASE)


def lock_waits() -> Iterator[float]:
    """Yield the seconds to sleep between tries for a lock: short at first, longer once its holder seems paused."""
    seconds = 0.002
    while True:
        yield seconds
        seconds = min(seconds * 2, 1.0)


def before_begin() -> None:
    checkpoint(COMMIT, "a transaction")


def before_commit() -> None:
    checkpoint(COMMIT, "a commit")


def after_commit() -> None:
    checkpoint(COMMIT, "a commit", after=True)


def write_fails(sql: str) -> bool:
    """Whether a fault makes this statement, or this commit, fail as on a full disk."""
    found = _WHAT_IS_WRITTEN.match(sql)
    try:
        checkpoint(DATABASE_WRITE, f"`{found[1] if found else sql}`")
    except WriteFailed:
        return True
    return False


@contextmanager
def outside_simulation() -> Iterator[None]:
    """Give this thread real sockets and real waits. No other thread runs meanwhile, so the simulation stands still."""
    thread, this_thread.simulated = this_thread.simulated, None
    try:
        yield
    finally:
        this_thread.simulated = thread
