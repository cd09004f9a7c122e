"""Stops a simulated thread that never yields. If it also holds the GIL, the supervisor has to step in."""

import ctypes
import faulthandler
import os
import sys
import time
from contextlib import suppress
from traceback import walk_stack
from types import CodeType, FrameType

from .heartbeat import HUNG, Heartbeat, beat, never_yields
from .kernel import Kernel, Killed, SimulatedThread
from .locations import describe_lines, is_subjects
from .workers import seconds_in_variable

POLL_SECONDS = 0.25
REPEAT_HANG_DIVISOR = 10
"""Where a subject has hung before, the timeout is divided by this in further scenarios."""
_UNWIND_SECONDS = 2.0
_spinning_places: set[CodeType | None] = set()


def watchdog_seconds() -> float:
    return seconds_in_variable("DELEGATE_CHECK_WATCHDOG_SECONDS", 10.0)


def watch(kernel: Kernel, patience_seconds: float) -> None:
    progress, still_seconds = None, 0.0
    # The subject's frames that were on the stack at every check, each with its lowest line: where the loop is.
    persistent: dict[FrameType, int] = {}
    while not kernel.ended.acquire(timeout=POLL_SECONDS):
        beat()
        top = sys._current_frames().get(kernel.running.ident) if kernel.running else None
        stack = walk_stack(top) if top else ()
        lines = {frame: line or 0 for frame, line in stack if is_subjects(frame.f_code.co_filename)}
        is_excused = top is None or kernel.at_prompt or kernel.present.has_own_watchdog
        # A large library may take long to import, but it keeps adding modules.
        if (kernel.turns, len(sys.modules)) != progress or is_excused:
            progress, still_seconds, persistent = (kernel.turns, len(sys.modules)), 0.0, lines
            continue
        still_seconds += POLL_SECONDS
        persistent = {frame: min(line, lines[frame]) for frame, line in persistent.items() if frame in lines} or lines
        code = next((frame.f_code for frame in persistent), None)
        if still_seconds >= patience_seconds / (REPEAT_HANG_DIVISOR if code in _spinning_places else 1):
            _spinning_places.add(code)
            place = describe_lines(
                (one.f_code.co_filename, line, one.f_code.co_name) for one, line in persistent.items()
            )
            kernel.give_up(kernel.present, never_yields(place))
            interrupt(kernel)


def interrupt(kernel: Kernel) -> None:
    if kernel.running and not kernel.running.done:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(kernel.running.ident), ctypes.py_object(Killed))


def unwind(thread: SimulatedThread) -> None:
    """End a thread after the run. One that stays blocked is left behind. One that keeps running ends this process."""
    if not thread.done:
        thread.kernel.enter(thread.process)
    with suppress(RuntimeError):
        thread.gate.release()
    if thread.finished.acquire(timeout=POLL_SECONDS):
        return
    started = time.process_time()
    for _ in range(round(_UNWIND_SECONDS / POLL_SECONDS)):
        beat()
        if thread.finished.acquire(timeout=POLL_SECONDS):
            return
    is_busy = time.process_time() - started > _UNWIND_SECONDS / 10
    if is_busy and Heartbeat.dump is not None and thread is thread.kernel.running:
        faulthandler.dump_traceback(Heartbeat.dump)
        os._exit(HUNG)
