"""Ties what a program registers globally, such as log handlers and exit handlers, to its simulated process.

Each registration is undone when that process ends.
"""

import atexit
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..kernel import Process, SimulatedThread, this_thread
from ..locations import importing_module, is_subjects
from ..own_modules import is_own
from .registry import replace, simulates, when_imported

Noted = list[tuple[Mapping[str, Any], Callable[..., object]]]
"""Functions, each with the globals of the module whose import registered it."""

_real_register, _real_unregister, _real_chdir = atexit.register, atexit.unregister, os.chdir
_outside: list[tuple[Noted, Noted]] = []


@contextmanager
def noted_outside_simulation() -> Iterator[tuple[Noted, Noted]]:
    """Record the registrations made outside a simulation. Yield their undo functions, and the exit handlers."""
    _outside.append(([], []))
    try:
        yield _outside[-1]
    finally:
        _outside.pop()


def _owner(undo: Callable[[], object]) -> Process | None:
    """Return the process that owns a registration. None if a library made it on import, which happens only once."""
    module, thread = importing_module(), this_thread.simulated
    if thread is None:
        if _outside and module:
            _outside[-1][0].append((module, undo))
        return None
    return thread.process if module is None or is_own(module.get("__name__", ""), module) else None


def _follow_additions(method: str, kind: str) -> None:
    add = getattr(logging.Logger, method)

    def add_for_one_process(logger: logging.Logger, part: Any) -> None:
        if part not in getattr(logger, kind):
            add(logger, part)
            if process := _owner(partial(getattr(logger, method.replace("add", "remove")), part)):
                process.log_parts.append((logger, kind, part))

    replace(logging.Logger, method, add_for_one_process)


_follow_additions("addHandler", "handlers")
_follow_additions("addFilter", "filters")


def _set_record_factory(factory: Any) -> None:
    """Apply a factory only to its process. Each usually wraps the previous one, so they would otherwise pile up."""
    before = logging.getLogRecordFactory()

    def for_one_process(*args: Any, **options: Any) -> Any:
        thread = this_thread.simulated
        return (factory if process in (None, thread and thread.process) else before)(*args, **options)

    def undo() -> None:
        nonlocal factory
        factory = before
        current: Any = logging.getLogRecordFactory()
        for_one_process.undone = before  # type: ignore[attr-defined]
        while hasattr(current, "undone"):
            current = vars(logging)["_logRecordFactory"] = current.undone

    if process := _owner(undo):
        process.on_crash(undo)
    vars(logging)["_logRecordFactory"] = for_one_process


replace(logging, "setLogRecordFactory", _set_record_factory)


@when_imported("sqlalchemy.event")
def _follow_listeners(event: Any) -> None:
    """Remove a dead process's listeners on SQLAlchemy's own classes, as in `listens_for(Engine, "connect")`."""
    listen = event.listen

    def listen_for_one_process(target: Any, name: str, function: Any, *args: Any, **options: Any) -> None:
        listen(target, name, function, *args, **options)
        module = getattr(function, "__globals__", {})
        is_shared_class = isinstance(target, type) and target.__module__.startswith("sqlalchemy.")
        if is_shared_class and is_own(module.get("__name__", ""), module):

            def undo() -> None:
                with suppress(Exception):
                    event.remove(target, name, function)

            if process := _owner(undo):
                process.on_crash(undo)

    replace(event, "listen", listen_for_one_process)
    replace(event.api, "listen", listen_for_one_process)


def _register(function: Callable[..., object], /, *args: Any, **options: Any) -> Any:
    """The subject's handlers run when its process exits. A library's clean up shared state, so they wait for ours."""
    thread, caller = this_thread.simulated, sys._getframe(1)
    module = caller.f_globals
    if thread and (is_subjects(caller.f_code.co_filename) or is_own(module.get("__name__", ""), module)):
        thread.process.exit_handlers.append((function, args, options))
        return function
    if _outside and not thread:
        _outside[-1][1].append((module, function))
    return _real_register(function, *args, **options)


replace(atexit, "register", _register, everywhere=True)


@simulates(atexit, "unregister")
def _unregister(thread: SimulatedThread, function: Callable[..., object]) -> None:
    thread.process.exit_handlers = [handler for handler in thread.process.exit_handlers if handler[0] != function]
    _real_unregister(function)


def run_exit_handlers(process: Process) -> None:
    while process.exit_handlers:
        function, args, options = process.exit_handlers.pop()
        try:
            function(*args, **options)
        except Exception:
            traceback.print_exc()


@simulates(os, "chdir")
def _chdir(thread: SimulatedThread, path: Any) -> None:
    _real_chdir(path)
    thread.process.folder = os.getcwd()


# A simulated process gets no signals, and does not fork.
simulates(signal, "signal", everywhere=True)(lambda thread, number, handler: signal.SIG_DFL)
simulates(os, "register_at_fork")(lambda thread, **handlers: None)
