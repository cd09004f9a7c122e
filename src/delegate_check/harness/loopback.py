"""The loopback runtime: fakes on real ports, workers as real processes, and real time."""

import asyncio
import os
import shlex
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from .gateway import MAX_REQUESTS, Gateway
from .http import Connection
from .kernel import Stuck
from .patches.dotenv import NAMES_VARIABLE
from .process_groups import Janitor, Leader, spawn
from .process_worker import ProcessWorker, Supervision
from .service import Service
from .simulation import WITHOUT_PROXIES
from .trace import Trace
from .workers import RUNTIMES, DriverError, Launch, Worker, seconds_in_variable

_Result = TypeVar("_Result")
_TURNS_TO_ACCEPT = 3
"""How many turns of the event loop it takes from accepting a socket to notifying its protocol."""


class LoopbackRuntime:
    can = RUNTIMES["loopback"]
    kernel = None
    latency_factor = 1.0

    def __init__(self) -> None:
        started = time.monotonic()
        self.patience_seconds = 60.0
        self.trace = Trace(lambda: time.monotonic() - started)
        self.gateway = Gateway(self.trace, silence_seconds=0.02)
        self.gateway.on_defect = self.abort
        self.gateway.on_overload = lambda: self.abort(
            Stuck(f"The subject sent more than {MAX_REQUESTS:,} requests in one scenario: an endless loop.")
        )
        self._urls: dict[tuple[str, str], str] = {}
        self._servers: list[asyncio.Server] = []
        self._connections: set[Connection] = set()
        self._workers: list[ProcessWorker] = []
        self._janitor: Janitor | None = None
        self._main: asyncio.Future[Any] | None = None
        self._error: BaseException | None = None

    def run(self, main: Callable[[], Awaitable[_Result]]) -> _Result:
        self.patience_seconds = seconds_in_variable("DELEGATE_CHECK_CALL_SECONDS", self.patience_seconds)

        async def guarded() -> _Result:
            self._main = asyncio.ensure_future(main())
            try:
                result: _Result = await self._main
            except asyncio.CancelledError:
                if self._error is None:
                    raise
            finally:
                await self.close()
            if self._error is not None:
                raise self._error
            return result

        if asyncio.events._get_running_loop() is None:
            return asyncio.run(guarded())
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, guarded()).result()

    def abort(self, error: BaseException) -> None:
        if self._main is None:
            raise error
        self._error = self._error or error
        self._main.cancel()

    async def close(self) -> None:
        for worker in self._workers:
            worker.crash()
        if janitor := self._janitor:
            self._janitor = None
            janitor.close()
        for server in self._servers:
            for listening in server.sockets:
                asyncio.get_running_loop().remove_reader(listening.fileno())
        for _ in range(_TURNS_TO_ACCEPT):
            await asyncio.sleep(0)
        for server in self._servers:
            server.close()
        for connection in list(self._connections):
            connection.reset()
        await asyncio.sleep(0)

    def now(self) -> float:
        return time.time()

    async def mount(self, backend: str, service: Service, worker: str, port: int = 0) -> str:
        """Each worker gets its own ports, which is how we know who sent a request."""
        if (backend, worker) not in self._urls:
            self.gateway.carry_callbacks(backend, service)
            accept = partial(self._accept, backend, service, worker)
            server = await asyncio.get_running_loop().create_server(accept, "127.0.0.1", port)
            self._servers.append(server)
            self._urls[backend, worker] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return self._urls[backend, worker]

    def _accept(self, backend: str, service: Service, worker: str) -> asyncio.Protocol:
        connection = self.gateway.accept(backend, service, worker)
        if connection is None:
            return _Refused()
        self._connections = {known for known in self._connections if not known.closed} | {connection}
        return connection

    async def launch(self, name: str, launch: Launch) -> Worker:
        janitor = self._janitor = self._janitor or Janitor()
        (stdin, calls), (answers, stdout), (output, stderr) = os.pipe(), os.pipe(), os.pipe()
        with ExitStack() as theirs, ExitStack() as ours:
            for descriptor in (stdin, stdout, stderr):
                theirs.callback(os.close, descriptor)
            for descriptor in (answers, output):
                ours.callback(os.close, descriptor)
            loop = asyncio.get_running_loop()
            writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(calls, "wb", buffering=0))
            ours.callback(writer.close)
            process = _start(launch, (stdin, stdout, stderr))
            janitor.watch(process)
            ours.pop_all()
        supervision = Supervision(self.gateway, janitor, self.abort, self.patience_seconds / 2)
        pipes = writer, answers, output
        self._workers.append(
            ProcessWorker(name, process, pipes, supervision, is_driver=launch.is_driver, is_node=launch.is_node)
        )
        return self._workers[-1]


def _start(launch: Launch, streams: Sequence[int]) -> Leader:
    variables = {**os.environ, **WITHOUT_PROXIES, **launch.env}
    if not launch.is_driver:
        variables[NAMES_VARIABLE] = " ".join(launch.env)
    env = {key: value for key, value in variables.items() if value is not None}
    # Forking without exec is safe only on Linux.
    if not launch.is_driver and sys.platform == "linux":
        from .fork_server import ForkedProcess

        _python, _dash_m, module, *arguments = launch.command
        return ForkedProcess(module, arguments, env, streams)
    try:
        return spawn(launch.command, env, streams)
    except OSError as error:
        raise DriverError(f"Cannot start `{shlex.join(launch.command)}`: {error.strerror}.") from None


class _Refused(asyncio.Protocol):
    """A listening port cannot refuse one connection, so this one is dropped as soon as it is made."""

    def connection_made(self, transport: Any) -> None:
        transport.abort()
