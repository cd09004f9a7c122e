"""A fake on a respx router, for tests that use httpx.

No fault takes real time: a timeout is raised at once, and a held request lands when the user's clock says so.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx
import respx
from respx.mocks import Mocker
from respx.models import AllMockedAssertionError

from delegate_check.harness.faults import Fault, Faults
from delegate_check.harness.gateway import error_reply, seconds_of
from delegate_check.harness.service import Request, Response
from delegate_check.harness.trace import Event, Trace

from .mount import Mount, UsersClock


class _FallbackRouter(respx.MockRouter):
    """Answers for one host, unless a route of the user's does.

    respx asks its routers in order. This one goes first and asks the others itself, since a router with
    `assert_all_mocked=False` would answer every request that came to it.
    """

    def start(self) -> None:
        super().start()
        self._all_routers().insert(0, self._all_routers().pop())

    def handler(self, request: httpx.Request) -> httpx.Response:
        for router in self._overriding(request):
            with suppress(AllMockedAssertionError):  # The route's side effect declined to answer.
                return router.handler(request)
        return super().handler(request)

    async def async_handler(self, request: httpx.Request) -> httpx.Response:
        for router in self._overriding(request):
            with suppress(AllMockedAssertionError):
                return await router.async_handler(request)
        return await super().async_handler(request)

    def _all_routers(self) -> list[respx.Router]:
        return Mocker.registry[self.using or ""].routers

    def _overriding(self, request: httpx.Request) -> Iterator[respx.Router]:
        """Yield the user's routers that match. A pass-through route does not count: no real server has this name."""
        for router in self._all_routers() if _first_route(self, request) else ():
            route = None if isinstance(router, _FallbackRouter) else _first_route(router, request)
            if route and not route.is_pass_through:
                yield router


def _first_route(router: respx.Router, request: httpx.Request) -> respx.Route | None:
    return next((route for route in router.routes if not route.pattern or route.pattern.match(request)), None)


class RouterMount(Mount):
    def __init__(self, name: str, fake: Any) -> None:
        super().__init__(fake)
        self._clock = UsersClock()
        self._trace, self._faults = Trace(self._clock.now), Faults()
        self._held: list[tuple[float, Event]] = []
        self._partition_ends: list[tuple[float, Fault]] = []
        self.url = f"https://{name}.test"
        # A router of our own, so that the user's routes and their assertions stay as they are.
        self._router = _FallbackRouter(assert_all_called=False)
        self._router.route(host=f"{name}.test").mock(side_effect=lambda request: self._wait(self._answer(request)))
        self._router.start()

    def _arm(self, fault: Fault) -> None:
        super()._arm(fault)
        if fault.kind == "partition" and fault.seconds is not None:
            self._partition_ends.append((self._clock.now() + fault.seconds, fault))

    async def _unmount(self) -> None:
        self._router.stop()

    async def _catch_up(self) -> None:
        for end, fault in self._partition_ends:
            if end <= self._clock.now():
                fault.times = 0
        self._held.sort(key=lambda entry: entry[0])
        while self._held and self._held[0][0] <= self._clock.now():
            await self._act(self._held.pop(0)[1])

    async def _act(self, event: Event) -> Response:
        answer = self._fake.handle(event.request)
        response: Response = answer if isinstance(answer, Response) else await answer
        event.response = response
        return response

    async def _answer(self, sent: httpx.Request) -> httpx.Response:
        await self._catch_up()
        request = Request(sent.method, sent.url.raw_path.decode(), dict(sent.headers), sent.content)
        event = self._trace.add("request", f"{request.method} {request.target}")
        event.request = request
        timeout_seconds = sent.extensions.get("timeout", {}).get("read") or float("inf")
        fault = self._faults.strike(self._fake.label(request), "test")
        response = await self._misbehave(fault, event, timeout_seconds) if fault else await self._act(event)
        delays = [response.delay_seconds, *(chunk.delay_seconds for chunk in response.chunks or ())]
        if max(delays) > timeout_seconds:
            raise httpx.ReadTimeout("The reply came too late.")
        if response.chunks is None and not response.cut:
            return httpx.Response(response.status, headers=response.headers, content=response.body)
        return httpx.Response(response.status, headers=response.headers, stream=_Stream(response))

    async def _misbehave(self, fault: Fault, event: Event, timeout_seconds: float) -> Response:
        assert event.request is not None
        match fault.kind:
            case "refuse":
                raise httpx.ConnectError("Connection refused.")
            case "reset":
                raise httpx.ReadError("Connection reset.")
            case "lose-response":
                await self._act(event)
                if fault.seconds is not None and fault.seconds <= timeout_seconds:
                    raise httpx.ReadError("Connection reset.")
            case "cut-response":
                whole = await self._act(event)
                body = b"".join(_pieces(whole))
                return replace(whole, body=body[: len(body) // 2], chunks=None, cut=True)
            case "delay" if seconds_of(fault) <= timeout_seconds:
                return await self._act(event)
            case "delay" | "deliver-late":
                self._held.append((self._clock.now() + seconds_of(fault), event))
                if fault.kind == "deliver-late":
                    raise httpx.ReadError("Connection reset.")
            case "proxy-error" | "reject":
                if fault.after:
                    await self._act(event)
                return error_reply(fault, event.request)
        raise httpx.ReadTimeout("No reply came.")


def _pieces(response: Response) -> list[bytes]:
    return [response.body] if response.chunks is None else [chunk.data for chunk in response.chunks]


class _Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, response: Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        yield from _pieces(self._response)
        if self._response.cut:
            raise httpx.RemoteProtocolError("The connection closed before the body was complete.")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece
