"""Runs one coroutine in a simulation, and always restores the real clocks, sockets and streams afterwards.

The calling thread stays outside as the watchdog, which is the only place where real time counts.
"""

import asyncio
import ctypes
import gc
import os
import random
import sys
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from .descriptors import Descriptors
from .heartbeat import RUN, SIMULATING, Heartbeat, phase
from .isolation import Isolation
from .kernel import Kernel, SimulatedThread
from .loop import InlineLoop
from .network import Network
from .patches import (  # noqa: F401
    clocks,
    connection_pools,
    dotenv,
    guard,
    identity,
    imports,
    listening,
    native,
    output,
    registrations,
    registry,
    sockets,
    threads,
    tls,
)
from .wall_clock import stopped_wall_clock
from .watchdog import interrupt, unwind, watch, watchdog_seconds

with suppress(ImportError):  # Python can be built without SQLite.
    from .patches import sqlite  # noqa: F401

_Result = TypeVar("_Result")
_PROXY_VARIABLES = [f"{scheme}_proxy" for scheme in ("http", "https", "all", "ws", "wss", "no")]
WITHOUT_PROXIES: Mapping[str, None] = dict.fromkeys(_PROXY_VARIABLES + [name.upper() for name in _PROXY_VARIABLES])
_RUNS_BETWEEN_COLLECTIONS = (10, 100)
"""How often to collect each older GC generation, where the copies of a subject's modules end up."""
_libc = ctypes.PyDLL(None)


class _History:
    runs = 0


def simulate(kernel: Kernel, main: Callable[[], Awaitable[_Result]], *, describe: Callable[[], str]) -> _Result:
    """Run `main` in the simulation. Raises Stuck for a deadlock or an endless loop.

    If a run with the same description killed an earlier child process, this one stops just before that point.
    """
    results: list[_Result] = []

    async def first() -> None:
        try:
            results.append(await main())
        except (Exception, asyncio.CancelledError) as error:
            kernel.end(error)
        kernel.end()

    if guard.running:
        raise RuntimeError("A process runs one simulation at a time.")
    guard.install()
    # A coroutine that a crash left unstarted may be collected long after its run.
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
    patience_seconds = watchdog_seconds()
    _outlived_import.update(_living_foreign_threads())
    if Heartbeat.dump is not None:
        run = Heartbeat.counters[RUN] = abs(hash(describe()))
        if death := Heartbeat.deaths.get(run):
            kernel.last_turn, kernel.step_limit_message = death.turn, str(death)
    with ExitStack() as stack:
        stack.enter_context(phase(SIMULATING))
        stack.enter_context(_on_this_core())
        kernel.before_process, kernel.after_turn = kernel.part(Isolation).enter, kernel.part(Descriptors).drain
        stack.callback(kernel.part(Isolation).warn_if_slow)
        stack.enter_context(kernel.part(Descriptors))
        stack.enter_context(prepared_for_subjects())
        stack.enter_context(output.debug_logging())
        stack.enter_context(output.warnings_captured())
        kernel.set_wall_clock = stack.enter_context(stopped_wall_clock())
        stack.callback(random.setstate, random.getstate())
        random.seed(kernel.seed)
        # Disable the collector: when a finaliser runs must not depend on what earlier runs left behind.
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        guard.running.append(kernel)
        stack.callback(guard.running.pop)
        stack.callback(_tear_down, kernel)
        SimulatedThread(kernel.harness, lambda: InlineLoop(kernel.harness).run_first(first))
        kernel.pass_turn(None)
        watch(kernel, patience_seconds)
    if kernel.error is not None:
        raise kernel.error
    return results[0]


@contextmanager
def prepared_for_subjects() -> Iterator[None]:
    """Install the replacements. Also used for a subject's first import, so that what it creates can be simulated."""
    with registry.installed(), output.streams_captured(), environment({**WITHOUT_PROXIES, "TZ": "UTC"}):
        yield


_outlived_import: set[int] = set()


def _living_foreign_threads() -> set[int]:
    return guard.foreign_threads.keys() & sys._current_frames().keys() if guard.foreign_threads else set()


def foreign_thread_count() -> int:
    return len(_living_foreign_threads())


def had_foreign_threads() -> bool:
    """Whether a library started a real thread on import, even one that has died since."""
    return not _outlived_import.isdisjoint(guard.foreign_threads) or bool(_living_foreign_threads())


@contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables for a while. A value of None removes one."""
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


@contextmanager
def _on_this_core() -> Iterator[None]:
    """Pin this thread and those it starts to one core. Only one runs at a time, and switching cores is slower."""
    with ExitStack() as stack:
        if sys.platform == "linux" and (core := _libc.sched_getcpu()) >= 0:
            with suppress(OSError):
                allowed = os.sched_getaffinity(0)
                os.sched_setaffinity(0, {core})
                stack.callback(os.sched_setaffinity, 0, allowed)
        yield


def _tear_down(kernel: Kernel) -> None:
    if not kernel.has_ended:  # Ctrl-C
        kernel.end()
        interrupt(kernel)
    hook, sys.unraisablehook = sys.unraisablehook, lambda unraisable: None
    try:
        # Unwind the running thread first, so that there is still only one running at a time.
        for thread in sorted(kernel.threads, key=lambda thread: thread is not kernel.running):
            unwind(thread)
        kernel.part(Isolation).close()
        for process in kernel.processes:
            process.crash()
            process.log_parts, process.exit_handlers = [], []
        for endpoint in kernel.part(Network).by_descriptor.values():
            endpoint.sock.close()
        kernel.part(Network).by_descriptor.clear()
        _History.runs += 1
        gc.collect(sum(_History.runs % runs == 0 for runs in _RUNS_BETWEEN_COLLECTIONS))
    finally:
        sys.unraisablehook = hook
