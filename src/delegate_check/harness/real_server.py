"""Runs a vendor's real server in place of a fake: an ASGI application, or a URL on loopback.

What the server logs, raises or leaves unanswered is kept apart from what the subject does.
"""

import asyncio
import inspect
import logging
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import httpx

from .callbacks import loopback_address
from .isolation import Isolation
from .kernel import ServerFault, SimulatedThread
from .locations import describe_wait
from .loop import SimulatedLoop
from .service import Request, Response
from .workers import Failure, Runtime

PATIENCE_SECONDS = 10.0
_FRAMING = ("connection", "content-length", "keep-alive", "transfer-encoding")

Message = dict[str, Any]
Application = Callable[[Message, Callable[[], Awaitable[Message]], Callable[[Message], Awaitable[None]]], Any]


class RealServer:
    def __init__(self, runtime: Runtime, on_exit: ExitStack) -> None:
        self.errors: list[str] = []
        self._overdue: dict[object, tuple[Request, str]] = {}
        self._trace, self._harness_loop = runtime.trace, asyncio.get_running_loop()
        self._kernel = runtime.kernel
        self._state: Message = {}
        self._tasks: list[asyncio.Task[Any]] = []
        self._loop: asyncio.AbstractEventLoop
        if self._kernel:
            self._loop = SimulatedLoop(self._kernel)
            process = self._kernel.process("server")
            process.is_server = True
            self._kernel.part(Isolation).add(process, {}, None)
            SimulatedThread(process, self._loop.run_until_simulation_ends)
        else:
            self._start_thread(on_exit)

    async def call(self, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the vendor's function, sync or async, on the server's event loop."""

        async def called() -> Any:
            value = function(*arguments)
            return await value if inspect.isawaitable(value) else value

        coroutine = called()
        answer = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))
        await asyncio.wait([answer], timeout=PATIENCE_SECONDS * 6)
        if not answer.done():
            raise ServerFault(f"The server's {what} did not end{_waiting(coroutine)}.")
        if error := answer.exception():
            raise ServerFault(f"The server's {what} raised {_describe_error(error)}.")
        return answer.result()

    async def start(self, application: Application | str) -> None:
        if not isinstance(application, str):
            self._application = application
            await self.call("start-up", self._start_up)
            return
        if self._kernel:
            raise ServerFault("The server is at a URL, which a simulation cannot reach. Pass --runtime loopback.")
        if not loopback_address(httpx.URL(application).host):
            raise ServerFault("The server's URL must name a loopback address, such as 127.0.0.1.")
        client = httpx.AsyncClient(base_url=application, timeout=None, trust_env=False)
        self._application = partial(_relay, client)

    async def answer(self, request: Request) -> Response:
        sent: asyncio.Queue[Message | None] = asyncio.Queue()
        disconnected = asyncio.Event()
        serving = self._serve(request, partial(self._call_on_harness_loop, sent.put_nowait), disconnected)
        timer = self._harness_loop.call_later(
            PATIENCE_SECONDS / 2, lambda: self._overdue.update({serving: (request, _waiting(serving))})
        )
        self._loop.call_soon_threadsafe(self._spawn, serving)
        response = await self._response(sent, disconnected)
        timer.cancel()
        self._overdue.pop(serving, None)
        return response

    async def _response(self, sent: asyncio.Queue[Message | None], disconnected: asyncio.Event) -> Response:
        start = await sent.get()
        if start is None:
            return Response(500, b"Internal Server Error", summary="the server failed")
        headers = [(name.decode().lower(), value.decode("latin-1")) for name, value in start.get("headers", ())]
        response = Response(start["status"], headers=[header for header in headers if header[0] not in _FRAMING])

        async def pieces() -> AsyncGenerator[bytes, None]:
            try:
                while message := await sent.get():
                    yield message.get("body", b"")
                    if not message.get("more_body"):
                        return
                response.cut = True
            finally:
                with suppress(RuntimeError):
                    self._loop.call_soon_threadsafe(disconnected.set)

        if dict(headers).get("content-type", "").startswith(("text/event-stream", "application/x-ndjson")):
            response.stream = pieces()
        else:
            response.body = b"".join([piece async for piece in pieces()])
        return response

    def describe_hang(self, may_wait: Callable[[Request], bool]) -> str | None:
        """Describe a request that has gone unanswered for too long, unless `may_wait` excuses it."""
        for request, place in self._overdue.values():
            if not may_wait(request):
                return f"The server never answered {request.method} {request.path}{place}."
        return None

    async def _serve(
        self, request: Request, emit_message: Callable[[Message | None], None], disconnected: asyncio.Event
    ) -> None:
        path, _, query = request.target.encode().partition(b"?")
        headers = [(name.encode(), value.encode("latin-1")) for name, value in request.headers.items()]
        scope = {"type": "http", "asgi": {"version": "3.0"}, "http_version": "1.1", "scheme": "http", "root_path": ""}
        scope |= {"method": request.method, "path": request.path}
        unread = [{"type": "http.request", "body": request.body}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await disconnected.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            emit_message(message)

        details = {"raw_path": path, "query_string": query, "headers": headers, "state": dict(self._state)}
        try:
            await self._application({**scope, **details, "client": ("127.0.0.1", 0), "server": None}, receive, send)
        except Exception as error:
            if not (self._kernel and self._kernel.has_ended):  # Unwinding the server after the run raises too.
                self.errors.append(
                    f"The server raised {_describe_error(error)}, answering {request.method} {request.path}."
                )
        finally:
            emit_message(None)

    async def _start_up(self) -> None:
        """Run the ASGI lifespan start-up. By the specification, an application that raises has no lifespan."""
        asked: asyncio.Queue[Message] = asyncio.Queue()
        answered: asyncio.Queue[Message] = asyncio.Queue()
        asked.put_nowait({"type": "lifespan.startup"})

        async def live() -> None:
            with suppress(Exception):
                scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}
                await self._application(scope, asked.get, answered.put)
            answered.put_nowait({})

        self._spawn(live())
        if (answer := await answered.get()).get("type") == "lifespan.startup.failed":
            raise RuntimeError(answer.get("message", "").strip().rpartition("\n")[2])

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks = [task for task in self._tasks if not task.done()] + [self._loop.create_task(coroutine)]

    def _call_on_harness_loop(self, function: Callable[..., object], *arguments: Any) -> None:
        with suppress(RuntimeError):  # The run is over.
            self._harness_loop.call_soon_threadsafe(function, *arguments)

    def _start_thread(self, on_exit: ExitStack) -> None:
        runner, over = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
        self._loop = runner.get_loop()

        def run() -> None:
            with runner:
                runner.run(over.wait())

        thread = threading.Thread(target=run, name="server", daemon=True)
        logs = _Logs(thread, partial(self._call_on_harness_loop, self._trace.add_server_output))
        logging.root.addHandler(logs)
        on_exit.callback(logging.root.removeHandler, logs)
        on_exit.callback(thread.join, PATIENCE_SECONDS)
        on_exit.callback(self._loop.call_soon_threadsafe, over.set)
        thread.start()


class _Logs(logging.Handler):
    def __init__(self, thread: threading.Thread, write: Callable[[str], None]) -> None:
        super().__init__()
        self._thread, self._write = thread, write

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread.ident:
            self._write(f"{record.levelname} {record.name}: {self.format(record)}")


async def _relay(client: httpx.AsyncClient, scope: Message, receive: Any, send: Any) -> None:
    """Present a server at a URL as an ASGI application."""
    target = httpx.URL(raw_path=scope["raw_path"] + (b"?" if scope["query_string"] else b"") + scope["query_string"])
    body = (await receive())["body"]
    async with client.stream(scope["method"], target, headers=scope["headers"], content=body) as reply:
        await send({"type": "http.response.start", "status": reply.status_code, "headers": reply.headers.raw})

        async def copy() -> None:
            async for piece in reply.aiter_raw():
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})

        racing = [asyncio.ensure_future(work) for work in (copy(), receive())]
        done, going = await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
        for task in going:
            task.cancel()
        done.pop().result()


def _describe_error(error: BaseException) -> str:
    failure = Failure.of(error)
    return f"{failure}" + (f", in {failure.place}" if failure.place else "")


def _waiting(coroutine: Any) -> str:
    return f": it is waiting in {place}" if (place := describe_wait(coroutine)) else ""
