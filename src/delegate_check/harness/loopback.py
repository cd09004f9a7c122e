"""The loopback runtime: fakes on real ports, workers as real processes, and real time."""

import asyncio
import json
import os
import shlex
import signal
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from .gateway import MAX_REQUESTS, Gateway
from .http import Connection
from .kernel import Stuck
from .protocol import MAX_LINE_BYTES, Answer
from .service import Service
from .simulation import WITHOUT_PROXIES
from .trace import Trace
from .workers import DriverError, Failure, Launch, Reply, Worker, settle

_Result = TypeVar("_Result")
_LAST_OUTPUT_CHARACTERS = 2_000


class LoopbackRuntime:
    name = "loopback"

    def __init__(self) -> None:
        started = time.monotonic()
        self.patience_seconds = float(os.environ.get("DELEGATE_CHECK_CALL_SECONDS", 60))
        self.trace = Trace(lambda: time.monotonic() - started)
        self.gateway = Gateway(self.trace, silence_seconds=0.1)
        self.gateway.on_defect = self.abort
        self.gateway.on_overload = lambda: self.abort(
            Stuck(f"The subject sent more than {MAX_REQUESTS:,} requests in one scenario: an endless loop.")
        )
        self._urls: dict[tuple[str, str], str] = {}
        self._servers: list[asyncio.Server] = []
        self._connections: set[Connection] = set()
        self._workers: list[ProcessWorker] = []
        self._main: asyncio.Future[Any] | None = None
        self._error: BaseException | None = None

    def run(self, main: Callable[[], Awaitable[_Result]]) -> _Result:
        async def guarded() -> _Result:
            self._main = asyncio.ensure_future(main())
            try:
                return await self._main  # type: ignore[no-any-return]
            except asyncio.CancelledError:
                if self._error is None:
                    raise
                raise self._error from None
            finally:
                await self.close()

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
        for worker in self._workers:
            await worker.reap()
        for server in self._servers:
            server.close()
        for connection in list(self._connections):
            connection.reset()
        await asyncio.sleep(0)

    def now(self) -> float:
        return time.time()

    async def mount(self, backend: str, service: Service, worker: str, port: int = 0) -> str:
        """Each worker has ports of its own, which is how a request is traced to its sender."""
        if (backend, worker) not in self._urls:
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
        variables = {**os.environ, **WITHOUT_PROXIES, **launch.env}
        try:
            process = await asyncio.create_subprocess_exec(
                *launch.command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={key: value for key, value in variables.items() if value is not None},
                start_new_session=True,
                limit=MAX_LINE_BYTES,
            )
        except OSError as error:
            raise DriverError(f"Cannot start `{shlex.join(launch.command)}`: {error.strerror}.") from None
        self._workers.append(ProcessWorker(name, self, process))
        return self._workers[-1]


class _Refused(asyncio.Protocol):
    """A listening port cannot refuse one connection, so this one is dropped as soon as it is made."""

    def connection_made(self, transport: Any) -> None:
        transport.abort()


class ProcessWorker(Worker):
    def __init__(self, name: str, runtime: LoopbackRuntime, process: asyncio.subprocess.Process) -> None:
        super().__init__(name)
        self._runtime, self._process = runtime, process
        self._answers: dict[int, asyncio.Future[Reply]] = {}
        self._last_output = ""
        self._readers = [asyncio.create_task(self._read_output()), asyncio.create_task(self._read_answers())]

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        if self.alive:
            self._signal(signal.SIGCONT)

    async def reap(self) -> None:
        # A grandchild that left the process group could keep the pipes open for ever.
        _, unfinished = await asyncio.wait(self._readers, timeout=2)
        for reader in unfinished:
            reader.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 2)
        self._process._transport.close()  # type: ignore[attr-defined]

    def _kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]:
        assert self._process.stdin is not None
        number = len(self._answers) + 1
        self._answers[number] = answer
        self._process.stdin.write(json.dumps({"id": number, "method": method, "params": arguments}).encode() + b"\n")
        if method == "start":
            timer = answer.get_loop().call_later(self._runtime.patience_seconds / 2, self._never_started)
            answer.add_done_callback(lambda _: timer.cancel())
        return lambda: f"its own process. {self._quote_output()}"

    def _never_started(self) -> None:
        self._broke(f"did not answer `start` within {self._runtime.patience_seconds / 2:g} s. Does it flush each line?")

    async def _read_output(self) -> None:
        assert self._process.stderr is not None
        while data := await self._process.stderr.read(65536):
            text = data.decode(errors="replace")
            self._runtime.trace.add_output("output", text)
            self._last_output = (self._last_output + text)[-_LAST_OUTPUT_CHARACTERS:]

    async def _read_answers(self) -> None:
        assert self._process.stdout is not None
        try:
            while (line := await self._process.stdout.readline()) and self.alive:
                if line.strip():
                    self._take(line)
        except ValueError:
            return self._broke(f"wrote a line of more than {MAX_LINE_BYTES // 2**20} MiB.")
        if self.alive:
            await asyncio.wait([self._readers[0], asyncio.ensure_future(self._process.wait())], timeout=2)
            code = self._process.returncode
            self._broke("closed its standard output." if code is None else f"exited with code {code}.")
        return None

    def _take(self, line: bytes) -> None:
        shown = repr(line.decode(errors="replace").strip()[:300])
        try:
            answer = Answer.model_validate_json(line.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            guess = f"`{where}`: {problem['msg']}" if where else "Logs belong on standard error"
            return self._broke(f"wrote a line that is not an answer: {shown}. {guess}.")
        if answer.id not in self._answers:
            return self._broke(f"answered a call that was never made: {shown}.")
        if answer.error is None:
            return settle(self._answers[answer.id], Reply("returned", answer.result))
        details = answer.error.model_dump() | {"error_code": answer.error.error_code or None}
        return settle(self._answers[answer.id], Reply("raised", failure=Failure(**details)))

    def _broke(self, what: str) -> None:
        if self.alive:
            self._runtime.abort(DriverError(f"The driver {what} {self._quote_output()}"))
            self.crash()

    def _quote_output(self) -> str:
        output = self._last_output.strip()
        return f"Its last output:\n{output}" if output else "It wrote nothing to standard error."
