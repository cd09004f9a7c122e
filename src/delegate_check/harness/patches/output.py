"""Captures what a subject prints or logs. It goes to the run, to be searched for secrets, and not to the terminal."""

import io
import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from types import FrameType
from typing import Any, TextIO

from ..confinement.inside import users_secrets
from ..kernel import SimulatedThread, this_thread
from .registry import replace, simulates, when_imported

_real_call_handlers = logging.Logger.callHandlers
_formatter = logging.Formatter("%(levelname)s %(name)s: %(message)s")
_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_CHATTY_LIBRARIES = ("aiosqlite", "asyncio", "httpcore", "httpcore2", "httpx", "httpx2", "urllib3")
"""Their routine lines only repeat the trace, and writing them would double the cost of a request."""
_CI_COMMAND = re.compile(r"(?:^|(?<=[\r\n]))[^\S\r\n]*:(?=:)|##(?=\[)")
"""What a subject prints on import does reach the terminal, where a CI runner would execute such a line."""


class _Stream(io.TextIOBase):
    """Replaces stdout or stderr. It stays usable after the run, because a logging handler may have kept it."""

    def __init__(self, real: TextIO) -> None:
        self._real = real

    def write(self, text: str) -> int:
        thread = this_thread.simulated
        if thread is None:
            shown = reduce(lambda text, secret: text.replace(secret, "[secret]"), users_secrets(), text)
            self._real.write(_CI_COMMAND.sub(r"\g<0> ", shown))
            return len(text)
        thread.kernel.output(thread.process, "output", text)
        return len(text)

    def reconfigure(self, **options: Any) -> None:
        """Does nothing: the subject must not change the real stream."""

    def flush(self) -> None:
        with suppress(ValueError):
            self._real.flush()

    def fileno(self) -> int:
        return self._real.fileno()

    def isatty(self) -> bool:
        return this_thread.simulated is None and self._real.isatty()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._real.encoding

    @property
    def buffer(self) -> Any:
        return self._real.buffer if this_thread.simulated is None else _Bytes(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Bytes(io.RawIOBase):
    def __init__(self, stream: _Stream) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._stream.write(bytes(data).decode(errors="replace"))
        return len(data)


@simulates(logging.Logger, "callHandlers")
def _call_handlers(thread: SimulatedThread, logger: logging.Logger, record: logging.LogRecord) -> None:
    if thread.kernel.has_ended or thread.process is thread.kernel.harness:
        return
    # The subject's handlers go first, so that a filter of theirs can redact the record.
    _real_call_handlers(logger, record)
    with suppress(Exception):
        # A structured handler would also write the fields that `extra` added.
        added = {name: value for name, value in vars(record).items() if name not in _RECORD_FIELDS}
        extras = {name: value for name, value in added.items() if isinstance(value, str | dict | list | tuple)}
        thread.kernel.output(thread.process, "log", _formatter.format(record) + (f" {extras}" if extras else ""))


@when_imported("logging.config")
def _keep_loggers_enabled(module: Any) -> None:
    """Loggers outlive a simulated process, so disabling existing ones would silence its own modules."""
    handle = module._handle_existing_loggers
    replace(module, "_handle_existing_loggers", lambda existing, children, disable: handle(existing, children, False))


@when_imported("loguru._handler")
def _watch_loguru_sinks(module: Any) -> None:
    """Patch directly: going through the registry would keep each process's copy of loguru alive."""
    build = module.Handler.__init__

    def build_and_watch(handler: Any, *, sink: Any, **options: Any) -> None:
        write = sink.write

        def write_and_record(message: str) -> None:
            if thread := this_thread.simulated:
                thread.kernel.output(thread.process, "log", str(message).rstrip())
            write(message)

        sink.write = write_and_record
        build(handler, sink=sink, **options)

    module.Handler.__init__ = build_and_watch


class Breakpoints:
    stop: Callable[[FrameType], None] | None = None
    """Called at a breakpoint. If it is None, breakpoints do nothing, since nobody is at the terminal."""


@simulates(sys, "breakpointhook")
def _breakpoint(thread: SimulatedThread, *args: Any, **options: Any) -> None:
    if Breakpoints.stop:
        Breakpoints.stop(sys._getframe(2))


when_imported("pdb")(lambda pdb: simulates(pdb, "set_trace")(_breakpoint))


@contextmanager
def streams_captured() -> Iterator[None]:
    real = {name: stream for name in ("stdout", "stderr", "__stdout__", "__stderr__") if (stream := getattr(sys, name))}
    vars(sys).update({name: _Stream(stream) for name, stream in real.items()})
    try:
        yield
    finally:
        vars(sys).update(real)


@contextmanager
def warnings_captured() -> Iterator[None]:
    """Capture the warnings that Python shows by default, whatever filters our own process has."""

    def show(message: Warning | str, *place: Any, **options: Any) -> None:
        if thread := this_thread.simulated:
            thread.kernel.output(thread.process, "log", str(message))

    with warnings.catch_warnings(action="always"):
        for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        warnings.showwarning = show
        yield


@contextmanager
def debug_logging() -> Iterator[None]:
    """Enable debug logging, since a token in a debug line is a leak too."""
    wanted: dict[logging.Logger, int] = {logging.root: logging.DEBUG}
    wanted |= {logger: logging.WARNING for logger in map(logging.getLogger, _CHATTY_LIBRARIES) if not logger.level}
    levels = {logger: logger.level for logger in wanted}
    _set_levels(wanted)
    try:
        yield
    finally:
        _set_levels(levels)


def _set_levels(levels: dict[Any, int]) -> None:
    for logger, level in levels.items():
        logger.level = level
    logging.root.setLevel(logging.root.level)  # Clears every logger's cache, once.
