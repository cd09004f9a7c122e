"""A vendor's server as an ASGI application or at a URL, with what goes wrong in it kept apart from the subject."""

import asyncio
import logging
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from delegate_check.harness.kernel import ServerFault
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.real_server import RealServer
from delegate_check.harness.service import Request, Response
from delegate_check.harness.simulated import SimulatedRuntime

RUNTIMES = pytest.mark.parametrize("runtime", [lambda: SimulatedRuntime(0), LoopbackRuntime])


async def application(scope, receive, send):
    if scope["type"] == "lifespan":
        scope["state"]["greeting"] = b"hello "
        return await send({"type": "lifespan.startup.complete"})
    body = (await receive())["body"]
    if scope["path"] == "/raise":
        logging.getLogger("vendor").error("about to fail")
        raise KeyError("oops")
    if scope["path"] == "/hang":
        await asyncio.Event().wait()
    if scope["path"] == "/call":
        async with httpx.AsyncClient() as client:
            body = (await client.post("http://subject:8080/", content=body)).content
    kind = b"text/event-stream" if scope["path"] == "/stream" else b"text/plain"
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind)]})
    await send({"type": "http.response.body", "body": scope["state"]["greeting"], "more_body": True})
    time.sleep(0.001)
    return await send({"type": "http.response.body", "body": body})


def with_server(runtime, use, app=application):
    async def main():
        await runtime.mount("vendor", SimpleNamespace(), "main")
        server = RealServer(runtime, on_exit)
        await server.start(app if not asyncio.iscoroutine(app) else await app)
        return await use(server)

    with ExitStack() as on_exit:
        return runtime.run(main)


async def whole_and_streamed(server):
    whole, streamed = [await server.answer(Request("POST", path, {}, b"you")) for path in ("/", "/stream")]
    return whole.body, b"".join([piece async for piece in streamed.stream])


@RUNTIMES
def test_it_answers_whole_and_in_streams(runtime):
    assert with_server(runtime(), whole_and_streamed) == (b"hello you", b"hello you")


@RUNTIMES
def test_its_errors_and_logs_are_its_own(runtime):
    async def use(server):
        return (await server.answer(Request("GET", "/raise"))).status, server.errors

    runtime = runtime()
    status, [error] = with_server(runtime, use)
    assert status == 500
    assert error.startswith("The server raised KeyError: 'oops', in application (test_real_server.py:")
    assert [event.text for event in runtime.trace.events] == ["the server wrote: ERROR vendor: about to fail"]
    assert runtime.trace.output == []


def test_a_hang_is_its_own():
    async def use(server):
        waiting = asyncio.ensure_future(server.answer(Request("GET", "/hang")))
        await asyncio.wait([waiting], timeout=30)
        return server.describe_hang(lambda request: True), server.describe_hang(lambda request: False)

    excused, hang = with_server(SimulatedRuntime(0), use)
    assert excused is None
    assert hang.startswith("The server never answered GET /hang: it is waiting in application (")


def test_an_endless_loop_is_its_own(monkeypatch):
    def spin():
        while True:
            pass

    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.5")
    with pytest.raises(ServerFault, match="The server kept running in spin"):
        with_server(SimulatedRuntime(0), lambda server: server.call("worker", spin))


def test_it_can_call_a_port_of_the_subject():
    async def hook(reader, writer):
        await reader.readuntil(b"you")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nback")

    async def use(server):
        await server.call("hook", asyncio.start_server, hook, "0.0.0.0", 8080)
        return (await server.answer(Request("POST", "/call", {}, b"you"))).body

    assert with_server(SimulatedRuntime(0), use) == b"hello back"


def test_a_server_at_a_url():
    async def events(request):
        yield b"hello "
        yield request.body

    def handle(request):
        if request.path == "/stream":
            return Response(200, headers=[("Content-Type", "text/event-stream")], stream=events(request))
        return Response(200, b"hello " + request.body)

    runtime = LoopbackRuntime()
    url = runtime.mount("elsewhere", SimpleNamespace(label=str, handle=handle), "main")
    assert with_server(runtime, whole_and_streamed, url) == (b"hello you", b"hello you")


@pytest.mark.parametrize(
    ("runtime", "url", "advice"),
    [
        (SimulatedRuntime(0), "http://127.0.0.1:9", "--runtime loopback"),
        (LoopbackRuntime(), "http://a.test", "loopback"),
    ],
)
def test_a_url_out_of_reach_is_refused(runtime, url, advice):
    with pytest.raises(ServerFault, match=advice):
        with_server(runtime, lambda server: asyncio.sleep(0), url)
