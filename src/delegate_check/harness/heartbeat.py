"""Progress counters in shared memory, from which the supervisor tells where its child hung or died.

Without a supervisor the counters are still written, and nobody reads them.
"""

import ctypes
import mmap
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .locations import describe_lines

PHASE, BEAT, RUN, TURN, THREAD = range(5)
OTHER_WORK, IMPORTING, SIMULATING = range(3)
HUNG = 86
"""The exit code of a process that could not stop one of the subject's threads."""
_THREAD = re.compile(r"^(Current thread|Thread) 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_SPARE_STACK = ctypes.create_string_buffer(2**17)
_SPARE_STACK_SETTING = (ctypes.c_size_t * 3)(ctypes.addressof(_SPARE_STACK), 0, len(_SPARE_STACK))
_libc = ctypes.PyDLL(None)


def new_counters() -> memoryview:
    return memoryview(mmap.mmap(-1, mmap.PAGESIZE)).cast("Q")


@dataclass(frozen=True)
class Death:
    """How and where a child process died."""

    how: str
    """How it ended, to complete "The subject ...". Empty if it hung."""
    lines: tuple[tuple[str, int, str], ...]
    """The file, line and function of each frame, the innermost first."""
    turn: int

    @classmethod
    def of(cls, exit_code: int, dump: str, thread: int = 0, turn: int = 0) -> "Death":
        """Parse faulthandler's `dump`.
        Use the stack of the thread that crashed, or else of `thread`, which ran last.
        """
        how = _how(exit_code)
        threads = _THREAD.findall(dump)
        crashed = [stack for title, _, stack in threads if how and title == "Current thread"]
        [stack, *_] = [*crashed, *(stack for _, ident, stack in threads if int(ident, 16) == thread), ""]
        return cls(how, tuple((file, int(line), function) for file, line, function in _FRAME.findall(stack)), turn)

    def __str__(self) -> str:
        place = describe_lines(self.lines)
        if self.how:
            return f"The subject {self.how}{f', in {place}' if place else ''}."
        return never_yields(place)


def _how(code: int) -> str:
    if code == HUNG:
        return ""
    if code >= 0:
        return f"ended its process with exit code {code}"
    cause = ", as when memory runs out" if code == -signal.SIGKILL else ""
    return f"crashed its process with the signal `{signal.strsignal(-code) or -code}`{cause}"


def never_yields(place: str) -> str:
    cause = "an endless loop, or a wait on something outside the simulation"
    return f"The subject kept running in {place or 'its code'} without ever yielding: {cause}."


class Heartbeat:
    counters = memoryview(bytearray(64)).cast("Q")
    dump: int | None = None
    """The descriptor to which tracebacks are dumped. None if there is no supervisor."""
    deaths: dict[int, Death] = {}
    """By the hash of a run's description: how that run killed an earlier child."""
    terminal: dict[int, int] = {}
    """Copies of the original descriptors 1 and 2, if those now go to /dev/null."""


@contextmanager
def phase(now: int) -> Iterator[None]:
    counters = Heartbeat.counters
    before, counters[PHASE] = counters[PHASE], now
    beat()
    try:
        yield
    finally:
        counters[PHASE] = before


def use_alternate_signal_stack() -> None:
    """Give this thread an alternate signal stack, so a stack overflow can be reported. One runs at a time, so all share
    it.
    """
    if sys.platform == "linux" and Heartbeat.dump is not None:
        _libc.sigaltstack(_SPARE_STACK_SETTING, None)


def beat() -> None:
    Heartbeat.counters[BEAT] += 1


@contextmanager
def on_terminal() -> Iterator[None]:
    """Restore stdout and stderr for a while. A job is otherwise silent, since a finaliser may print a secret."""
    saved = {descriptor: os.dup(descriptor) for descriptor in Heartbeat.terminal}
    redirect(Heartbeat.terminal)
    try:
        yield
    finally:
        redirect(saved)
        for descriptor in saved.values():
            os.close(descriptor)


def redirect(targets: dict[int, int]) -> None:
    for stream in (sys.stdout, sys.stderr) if targets else ():
        with suppress(OSError, ValueError):
            stream.flush()
    for descriptor, target in targets.items():
        os.dup2(target, descriptor)
