"""Starts Python workers quickly, by forking a process that has already imported the common libraries.

A subject's own modules are never imported here, so each worker runs them anew, as a new process would.
"""

import atexit
import gc
import os
import runpy
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from .workers import DriverError

_SHARED_PACKAGES = (
    *("agent_sandbox", "aiohttp", "anthropic", "httpx", "httpx2", "ollama", "openai", "requests", "urllib3"),
    *("aiosqlite", "asyncpg", "psycopg", "sqlalchemy", "fastapi", "pydantic", "starlette", "delegate_check"),
)
"""These are safe to import before a fork: they start no thread, open no connection and draw no random state."""
_IMPORTED_ON_FIRST_REQUEST = {
    "httpx": ("httpcore", "anyio._backends._asyncio", "certifi"),
    "httpx2": ("httpcore2", "anyio._backends._asyncio"),
}
_NOT_FOR_WORKERS = ("delegate_check.cli", "delegate_check.reports", "delegate_check.__main__")


class ForkedProcess:
    def __init__(self, module: str, arguments: Sequence[str], env: Mapping[str, str], streams: Sequence[int]) -> None:
        """Like `python -m module arguments`, with our import path."""
        self._server = _server_of(os.getpid())
        self._code: int | None = None
        order = (shared_modules(), module, list(arguments), dict(env), os.getcwd(), sys.path)
        self.pid: int = self._server.ask("fork", order, streams)

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        return self._reap(0) or 0

    def _reap(self, options: int) -> int | None:
        if self._code is None:
            with suppress(DriverError):
                self._code = self._server.ask("wait", (self.pid, options))
        return self._code


class _Server:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._messages = Connection(os.dup(self._socket.fileno()))
        self._lock = threading.Lock()
        with theirs:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
            )
        atexit.register(self._close)

    def ask(self, verb: str, details: Any, descriptors: Sequence[int] = ()) -> Any:
        with self._lock:
            try:
                self._messages.send((verb, details))
                if descriptors:
                    socket.send_fds(self._socket, [b"."], descriptors)
                return self._messages.recv()
            except BaseException as error:
                # Discard the server after a broken exchange, or its next answer would belong to the wrong request.
                self._close()
                _server_of.cache_clear()
                if isinstance(error, OSError | EOFError):
                    raise DriverError("The process that starts Python workers has ended.") from None
                raise

    def _close(self) -> None:
        self._messages.close()
        self._socket.close()
        self._process.kill()
        self._process.wait()


@cache
def _server_of(pid: int) -> _Server:
    """Cached by process id, since a process that was forked for `--jobs` needs its own server."""
    return _Server()


def shared_modules() -> list[str]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in _SHARED_PACKAGES]
    names += [late for name in names for late in _IMPORTED_ON_FIRST_REQUEST.get(name, ())]
    return [name for name in names if not name.startswith(_NOT_FOR_WORKERS)]


def _serve() -> NoReturn:
    control, messages = socket.socket(fileno=os.dup(0)), Connection(os.dup(0))
    tried: set[str] = set()
    gc.disable()
    with suppress(EOFError, ConnectionError):
        while True:
            verb, details = messages.recv()
            if verb == "wait":
                pid, status = os.waitpid(*details)
                messages.send(os.waitstatus_to_exitcode(status) if pid else None)
                continue
            streams = socket.recv_fds(control, 1, 3)[1]
            for name in details[0]:
                if name not in tried:
                    tried.add(name)
                    with suppress(Exception):  # A worker that needs the module will get the error itself.
                        import_module(name)
            gc.freeze()  # A collection in the worker would copy every page.
            ready_read, ready_write = os.pipe()
            if (pid := os.fork()) == 0:
                os.setsid()
                os.close(ready_read)
                os.close(ready_write)
                control.close()
                messages.close()
                _become_worker(streams, *details[1:])
            for descriptor in (*streams, ready_write):
                os.close(descriptor)
            os.read(ready_read, 1)  # Wait for its new session. Until then, a signal to its group would miss it.
            os.close(ready_read)
            messages.send(pid)
    os._exit(0)


def _become_worker(
    streams: list[int], module: str, arguments: list[str], env: dict[str, str], folder: str, import_path: list[str]
) -> NoReturn:
    try:
        for standard, descriptor in enumerate(streams):
            os.dup2(descriptor, standard)
            os.close(descriptor)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        sys.path[:], sys.argv[1:] = import_path, arguments
        gc.enable()
        runpy.run_module(module, run_name="__main__")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
