"""Wraps the first import of a subject's file, which finds its subjects and happens outside any simulation."""

import atexit
import ctypes
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from . import own_modules
from .heartbeat import IMPORTING, THREAD, Heartbeat, on_terminal, phase
from .locations import importing_module
from .patches import guard, registrations
from .simulation import prepared_for_subjects


@contextmanager
def importing_subject() -> Iterator[None]:
    """Afterwards, end the threads and remove the log handlers of the subject's modules. Each process makes its own."""
    Heartbeat.counters[THREAD] = threading.get_ident()
    threads: list[tuple[Mapping[str, Any], threading.Thread]] = []
    with (
        phase(IMPORTING),
        on_terminal(),
        prepared_for_subjects(),
        registrations.noted_outside_simulation() as (undo_steps, exit_handlers),
    ):
        start = threading.Thread.start

        def start_and_note(thread: threading.Thread) -> None:
            if module := importing_module():
                threads.append((module, thread))
                thread.daemon = thread.daemon or _is_own(module)
            start(thread)

        threading.Thread.start = start_and_note  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            threading.Thread.start = start  # type: ignore[method-assign]
    own_modules.own_names()  # This decides which installed packages are the subject's.
    for module, thread in threads:
        if _is_own(module):
            undo_steps.append((module, partial(_end, thread)))
        else:
            guard.foreign_threads[thread.ident or 0] = thread.name
    if any(_is_own(module) for module, _ in threads):
        # Drop the exit handlers too, since they might wait for those threads.
        undo_steps += [(module, partial(atexit.unregister, function)) for module, function in exit_handlers]
    for module, undo in reversed(undo_steps):
        if _is_own(module):
            undo()


def _is_own(module: Mapping[str, Any]) -> bool:
    return own_modules.is_own(module.get("__name__", ""), module)


def _end(thread: threading.Thread) -> None:
    """Raise SystemExit when the thread next runs."""
    if thread.ident and thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
