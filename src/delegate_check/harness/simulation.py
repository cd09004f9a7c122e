"""Runs one coroutine in a simulation, and puts the real clocks, sockets and streams back whatever happens.

The calling thread stays outside as the watchdog, the one place where real time counts.
"""

import asyncio
import ctypes
import gc
import os
import random
import sys
import threading
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import time_machine

from .kernel import EPOCH_SECONDS, Kernel, Killed, Strand, Stuck
from .locations import describe_frame, is_importing
from .loop import InlineLoop
from .network import Network
from .patches import clocks, connection_pools, guard, listening, output, registry, sockets, threads, tls  # noqa: F401

with suppress(ImportError):  # Python can be built without SQLite.
    from .patches import sqlite  # noqa: F401

_Result = TypeVar("_Result")
_PROXY_VARIABLES = [f"{scheme}_proxy" for scheme in ("http", "https", "all", "ws", "wss", "no")]
WITHOUT_PROXIES: Mapping[str, None] = dict.fromkeys(_PROXY_VARIABLES + [name.upper() for name in _PROXY_VARIABLES])
_LOOK_SECONDS = 0.25
_UNWIND_SECONDS = 2.0
_RUNS_BETWEEN_COLLECTIONS = 10


class _History:
    runs = 0
    spinning_places: set[str] = set()


def simulate(kernel: Kernel, main: Callable[[], Awaitable[_Result]], *, seed: int) -> _Result:
    """Raises Stuck for a deadlock or an endless loop."""
    results: list[_Result] = []

    async def first() -> None:
        try:
            results.append(await main())
        except (Exception, asyncio.CancelledError) as error:
            kernel.end(error)
        kernel.end()

    if guard.running:
        raise RuntimeError("A process runs one simulation at a time.")
    kernel.network = Network(kernel, seed)
    guard.install()
    # What a crash leaves unstarted may be collected long after its run.
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
    with ExitStack() as stack:
        stack.enter_context(prepared_for_subjects())
        stack.enter_context(output.debug_logging())
        stack.enter_context(output.warnings_captured())
        kernel.set_wall_clock = stack.enter_context(time_machine.travel(EPOCH_SECONDS, tick=False)).move_to
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        # When a finaliser runs must not depend on what earlier runs left behind.
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        guard.running.append(kernel)
        stack.callback(guard.running.pop)
        stack.callback(_tear_down, kernel)
        harness = kernel.process("harness")
        Strand(harness, lambda: InlineLoop(harness).run_first(first))
        kernel.pass_turn(None)
        _watch(kernel)
    if kernel.error is not None:
        raise kernel.error
    return results[0]


@contextmanager
def prepared_for_subjects() -> Iterator[None]:
    """Also wraps a subject's import, so that the locks, streams and clients that it makes then can be simulated."""
    tls.cover_truststore()
    connection_pools.cover_imported_clients()
    with registry.installed(), output.streams_captured(), environment({**WITHOUT_PROXIES, "TZ": "UTC"}):
        yield


@contextmanager
def importing_subject() -> Iterator[None]:
    before = set(threading.enumerate())
    with prepared_for_subjects():
        yield
    for thread in set(threading.enumerate()) - before:
        guard.foreign_threads[thread.ident or 0] = thread.name


def foreign_thread_count() -> int:
    return len(guard.foreign_threads.keys() & sys._current_frames().keys()) if guard.foreign_threads else 0


@contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """None removes a variable."""
    saved = {name: old for name, value in variables.items() if (old := os.environ.get(name)) != value}
    try:
        set_variables({name: variables[name] for name in saved})
        yield
    finally:
        set_variables(saved)


def set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in variables:
        time.tzset()


def _watch(kernel: Kernel) -> None:
    patience_seconds = float(os.environ.get("DELEGATE_CHECK_WATCHDOG_SECONDS", 10))
    turns, still_seconds = -1, 0.0
    while not kernel.ended.acquire(timeout=_LOOK_SECONDS):
        frame = sys._current_frames().get(kernel.running.ident) if kernel.running else None
        if kernel.turns != turns or frame is None or is_importing(frame) or kernel.extensions.get("debugging"):
            turns, still_seconds = kernel.turns, 0.0
            continue
        still_seconds += _LOOK_SECONDS
        place = describe_frame(frame, with_line=False)
        # A subject that has hung here before does not get the whole wait in each further scenario.
        if still_seconds >= (patience_seconds / 10 if place in _History.spinning_places else patience_seconds):
            _History.spinning_places.add(place)
            cause = "an endless loop, or a wait on something outside the simulation"
            kernel.end(Stuck(f"The subject kept running in {place} without ever yielding: {cause}."))
            _interrupt(kernel)


def _interrupt(kernel: Kernel) -> None:
    if kernel.running and not kernel.running.done:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(kernel.running.ident), ctypes.py_object(Killed))


def _tear_down(kernel: Kernel) -> None:
    if not kernel.sealed:  # Ctrl-C
        kernel.end()
        _interrupt(kernel)
    hook, sys.unraisablehook = sys.unraisablehook, lambda unraisable: None
    try:
        # Whoever had the turn goes first, so that still only one thread runs.
        for strand in sorted(kernel.strands, key=lambda strand: strand is not kernel.running):
            with suppress(RuntimeError):
                strand.gate.release()
            strand.finished.acquire(timeout=_UNWIND_SECONDS)
        for process in kernel.processes:
            process.crash()
        for endpoint in kernel.network.by_descriptor.values():
            endpoint.sock.close()
        kernel.network.by_descriptor.clear()
        _History.runs += 1
        gc.collect(1 if _History.runs % _RUNS_BETWEEN_COLLECTIONS == 0 else 0)
    finally:
        sys.unraisablehook = hook
