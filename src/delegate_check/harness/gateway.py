"""Stands between subjects and fakes: records every request, and applies the armed faults to it."""

import asyncio
import html
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from .callbacks import Dial, deliver, dial_loopback
from .faults import CALLBACK, DATABASE_WRITE, EVENT, PROCESS_FAULTS, Fault, Faults, WriteFailed
from .http import Connection
from .service import CallsBack, Chunk, Request, Response, Service
from .trace import Event, Trace

MAX_REQUESTS = 20_000
_FAULTS_AT_FULL_SPEED = 50
_DEFAULT_SECONDS = {"delay": 3.0, "deliver-late": 60.0, "pause": 60.0}
_REPLACING = ("proxy-error", "reject", "crash")
_STORY = {
    "refuse": "connection refused",
    "reset": "connection reset",
    "lose-response": "reply lost",
    "cut-response": "reply cut short",
    "stall": "never answered",
    "delay": "delayed",
    "deliver-late": "held, and delivered after the connection broke",
    "partition": "network partitioned",
}
_STREAM_STORY = {
    "proxy-error": "ended early by a proxy",
    "stall": "silent for good",
    "lose-response": "lost",
    "reject": "an error",
}
_STRIKING_AFTER = ("proxy-error", "crash", "pause")
_ARRIVAL_SECONDS = 0.05


class Gateway:
    def __init__(
        self,
        trace: Trace,
        *,
        silence_seconds: float,
        max_requests: int | None = MAX_REQUESTS,
        dial: Dial = dial_loopback,
    ) -> None:
        """`silence_seconds` is how long a lost reply keeps the connection open before a middlebox resets it."""
        self.trace, self.faults = trace, Faults()
        self.on_process_fault: Callable[[Fault, str, float], None] = lambda fault, worker, seconds: None
        self.on_defect: Callable[[BaseException], None] = _raise
        """Gets an exception from a fake, which is our bug and must not look like a fault of the network."""
        self.on_overload: Callable[[], None] = lambda: None
        self.observers: list[Callable[[Event], None]] = []
        """Called each time a fake has answered, before the reply leaves."""
        self.max_requests = max_requests
        self._silence_seconds = silence_seconds
        self._held: set[asyncio.Future[None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self.on_request: Callable[[Event], None] = lambda event: None
        """Told as a request arrives. The `observers` are told when it is answered."""
        self.on_heal: list[Callable[[], None]] = []
        """Each ends one stall."""
        self._dial, self._callback_turn = dial, asyncio.Lock()

    def accept(self, backend: str, service: Service, worker: str) -> Connection | None:
        if self.faults.armed and self.faults.refuses_connection(worker, backend):
            event = self._record("connect", worker, backend)
            event.fault = _STORY["refuse"]
            return None
        return Connection(partial(self._receive, backend, service, worker))

    def carry_callbacks(self, backend: str, service: Service) -> None:
        if isinstance(service, CallsBack):
            service.call_back = lambda request, cause: self._spawn(self._call_back(backend, request, cause))

    def checkpoint(self, worker: str, label: str, what: str, after: bool) -> None:
        if label == DATABASE_WRITE:
            if self.faults.strike(label, worker, place=what):
                self.trace.add("note", f"the database fails at {what}", worker)
                raise WriteFailed
        elif fault := self.faults.strike(label, worker, place=what, after=after):
            self.trace.add("note", f"{'after' if after else 'before'} {what}", worker)
            self.hit_process(fault, worker)

    def heal(self) -> None:
        """Requests that were left hanging get a reset, as they would when the server came back."""
        self.faults.heal()
        while self.on_heal:
            self.on_heal.pop()()

    async def landed(self) -> None:
        """Wait until every request that is being held on its way has reached its server."""
        while self._held:
            await asyncio.wait(self._held)

    def _record(self, text: str, worker: str, backend: str) -> Event:
        event = self.trace.add("request", text, worker)
        event.backend = backend
        if self.max_requests is not None and len(self.trace.requests) > self.max_requests:
            self.on_overload()
        return event

    def _receive(self, backend: str, service: Service, worker: str, connection: Connection, request: Request) -> None:
        event = self._record(f"{request.method} {request.target}", worker, backend)
        event.request, event.hung_up = request, lambda: connection.closed
        try:
            event.label = service.label(request)
            self.on_request(event)
            place = f"{request.method} {request.path}" if self.faults.armed else ""
            if place and (fault := self.faults.strike(event.label, worker, backend, place=place)):
                return self._spawn(self._misbehave(fault, service, connection, event))
            answer = service.handle(request)
            if isinstance(answer, Response) and answer.chunks is None and not (answer.delay_seconds or answer.stream):
                event.status = self._answered(event, answer).status
                return connection.send(answer)
            return self._spawn(self._relay(answer, connection, event))
        except Exception as error:
            connection.reset()
            return self.on_defect(error)

    def _spawn(self, work: Any) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.on_defect(error)

    def _answered(self, event: Event, response: Response) -> Response:
        event.response = response
        for observe in self.observers:
            observe(event)
        return response

    async def _resolve(self, answer: Response | Awaitable[Response], event: Event) -> Response:
        response = self._answered(event, answer if isinstance(answer, Response) else await answer)
        if response.delay_seconds:
            await asyncio.sleep(response.delay_seconds)
        return response

    async def _relay(self, answer: Response | Awaitable[Response], connection: Connection, event: Event) -> None:
        await self._send(await self._resolve(answer, event), connection, event)

    async def _hold(self, seconds: float, event: Event) -> None:
        held = asyncio.get_running_loop().create_future()
        self._held.add(held)
        try:
            await asyncio.sleep(seconds)
            event.overtaken = self.trace.requests[-1] is not event
        finally:
            self._held.discard(held)
            held.set_result(None)

    def hit_process(self, fault: Fault, worker: str) -> None:
        self.on_process_fault(fault, worker, seconds_of(fault))

    async def _misbehave(self, fault: Fault, service: Service, connection: Connection, event: Event) -> None:
        request = event.request
        assert request is not None

        def act() -> Awaitable[Response]:
            return self._resolve(service.handle(request), event)

        event.fault = _STORY.get(fault.kind, "")
        event.doomed = fault.kind in ("lose-response", "cut-response") or (fault.after and fault.kind in _REPLACING)
        if fault.fired > _FAULTS_AT_FULL_SPEED:
            # A retry loop without a pause would otherwise need a million requests to reach its deadline.
            await asyncio.sleep(min(fault.fired / 4, 60.0))
        match fault.kind:
            case "refuse" | "reset":
                event.fault = _STORY["reset"]
                connection.reset()
            case "stall" | "partition":
                self.on_heal.append(connection.reset)
            case "lose-response":
                await act()
                await asyncio.sleep(self._silence_seconds if fault.seconds is None else fault.seconds)
                connection.reset()
            case "cut-response":
                await _send_half(await act(), connection)
            case "delay":
                await self._hold(seconds_of(fault), event)
                await self._send(await act(), connection, event)
            case "deliver-late":
                connection.reset()
                await self._hold(seconds_of(fault), event)
                late = self.trace.add("note", f"the held {request.method} {request.path} arrives", event.worker)
                late.text += f": {(await act()).summary}"
            case "proxy-error" | "reject":
                if fault.after:
                    await act()
                response = error_reply(fault, request)
                source = "a proxy's error page" if fault.kind == "proxy-error" else "an injected error"
                event.rejected, event.echoed = fault.kind != "proxy-error", fault.echo
                event.fault = f"{source} ({response.status})" + (", which echoes the request" if fault.echo else "")
                await self._send(response, connection, event)
            case "crash" | "pause":
                answer = await act() if fault.after else None
                event.fault = f"{fault.kind} {'after the server acted' if answer else 'before the request left'}"
                self.hit_process(fault, event.worker)
                if fault.kind == "crash":
                    return connection.reset()
                if answer is None:
                    await self._hold(seconds_of(fault), event)
                await self._send(answer or await act(), connection, event)
        return None

    async def _send(self, response: Response, connection: Connection, event: Event) -> None:
        event.status = response.status
        if response.stream is not None:
            return await self._feed(response, connection, event)
        if response.chunks is None:
            return connection.send(response)
        connection.write(connection.head(response))
        for chunk in response.chunks:
            if chunk.delay_seconds:
                await asyncio.sleep(chunk.delay_seconds)
            if chunk.data:
                connection.write_chunk(chunk.data)
        return _end_body(response, connection)

    async def _feed(self, response: Response, connection: Connection, event: Event) -> None:
        feeding, chunks = asyncio.current_task(), list[Chunk]()
        assert feeding is not None and response.stream is not None
        response.chunks = chunks
        connection.write(connection.head(response))
        async with aclosing(response.stream) as stream:
            if connection.closed:
                return None
            connection.on_lost = feeding.cancel
            async for piece in stream:
                if piece.startswith(b":"):  # A keep-alive, of which there are as many as time allows.
                    connection.write_chunk(piece)
                elif piece:
                    chunks.append(Chunk(piece))
                    place = f"an event of {event.text.partition('?')[0]}"
                    fault = self.faults.strike(EVENT, event.worker, event.backend, place=place)
                    if fault is None:
                        connection.write_chunk(piece)
                    elif not await self._spoil_event(fault, piece, len(chunks), connection, event):
                        return None
        return _end_body(response, connection)

    async def _spoil_event(self, fault: Fault, piece: bytes, number: int, connection: Connection, event: Event) -> bool:
        """Whether the stream goes on."""
        side = "after" if fault.after and fault.kind in _STRIKING_AFTER else "at"
        event.fault = f"{_STREAM_STORY.get(fault.kind) or _STORY.get(fault.kind, fault.kind)} {side} event {number}"
        self.trace.add("note", f"the stream of {event.text}: {event.fault}", event.worker)
        if side == "after":
            connection.write_chunk(piece)
            await asyncio.sleep(_ARRIVAL_SECONDS)
        match fault.kind:
            case "delay":
                await asyncio.sleep(seconds_of(fault))
                connection.write_chunk(piece)
            case "crash" | "pause":
                self.hit_process(fault, event.worker)
                if side == "at":
                    connection.write_chunk(piece)
            case "stall" | "partition":
                self.on_heal.append(connection.reset)
            case "cut-response":
                connection.write(_half_of_chunk(piece))
                connection.close()
            case "proxy-error" | "reject":  # A proxy that gives up ends the body as if it were whole.
                if fault.reply and event.request:
                    connection.write_chunk(b"event: error\r\ndata: %s\r\n\r\n" % fault.reply(event.request).body)
                connection.write_chunk(b"")
                connection.close()
            case _:
                if fault.kind == "lose-response":
                    await asyncio.sleep(self._silence_seconds if fault.seconds is None else fault.seconds)
                connection.reset()
        return fault.kind in ("delay", "pause")

    async def _call_back(self, backend: str, request: Request, cause: Request) -> None:
        """Callbacks arrive in the order in which they were made, but for those that a fault holds back."""
        worker = next((event.worker for event in reversed(self.trace.requests) if event.request is cause), "")
        text = f"{backend} calls back with {request.method} {request.target}"
        fault = self.faults.strike(CALLBACK, worker, backend, place="a notification")
        kind, after = (fault.kind, fault.after) if fault else ("", False)
        if fault and kind in ("delay", "deliver-late"):
            await asyncio.sleep(seconds_of(fault))
            text += f", {seconds_of(fault):g} s late"
        elif fault and kind not in PROCESS_FAULTS:
            self.trace.add("remote", f"{text}: lost on the way", worker).fault = kind
            return
        async with self._callback_turn:
            if fault and kind in PROCESS_FAULTS and not after:
                self.hit_process(fault, worker)
            event = self.trace.add("remote", text, worker)
            event.text += f": {await deliver(self._dial, request)}"
            if fault and kind in PROCESS_FAULTS and after:
                self.hit_process(fault, worker)


def _end_body(response: Response, connection: Connection) -> None:
    if response.cut:
        return connection.close()
    connection.write_chunk(b"")
    return connection.finish()


def error_reply(fault: Fault, request: Request) -> Response:
    """A proxy answers with an HTML page, and a rejection with the JSON of an API."""
    if fault.reply:
        return fault.reply(request)
    status = fault.status or (502 if fault.kind == "proxy-error" else 500)
    retry_after = 2 if fault.retry_after is None and status in (429, 503) else fault.retry_after
    headers = [] if retry_after is None else [("Retry-After", str(retry_after))]
    echoed = [f"{request.method} {request.target}", *(f"{name}: {value}" for name, value in request.headers.items())]
    # The credentials come first, where a client that keeps only the start of a reply still quotes them.
    echoed = sorted(echoed, key=lambda line: not line.startswith(("authorization", "x-api-key"))) if fault.echo else []
    if fault.kind == "reject":
        body = json.dumps({"error": "; ".join(["request rejected", *echoed])})
        return Response(status, body.encode(), [("Content-Type", "application/json"), *headers])
    page = f"<html><body><h1>Error {status}</h1><pre>{html.escape(chr(10).join(echoed))}</pre></body></html>"
    return Response(status, page.encode(), [("Content-Type", "text/html"), *headers])


def seconds_of(fault: Fault) -> float:
    return _DEFAULT_SECONDS.get(fault.kind, 0.0) if fault.seconds is None else fault.seconds


async def _send_half(response: Response, connection: Connection) -> None:
    if response.stream is not None:
        async with aclosing(response.stream) as stream:
            response.chunks = [Chunk(await anext(stream, b""))]
    head = connection.head(response)
    if response.chunks is None:
        connection.write(head + response.body[: len(response.body) // 2] if response.body else head[:-4])
    else:
        connection.write(head + _half_of_chunk(b"".join(chunk.data for chunk in response.chunks)))
    connection.close()


def _half_of_chunk(data: bytes) -> bytes:
    return b"%x\r\n" % len(data) + data[: len(data) // 2]


def _raise(error: BaseException) -> None:
    raise error
