"""Responses that stay open, and backends that call the subject back."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest
from aiohttp import web

from delegate_check.harness.callbacks import deliver, dial_loopback
from delegate_check.harness.faults import Fault
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.service import CallsBack, Request, Response
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch


class Ticker(CallsBack):
    """GET streams three events. POST calls the URL in its body three times."""

    def __init__(self, seconds):
        self.seconds, self.stream_closed = seconds, False

    def label(self, request):
        return "read"

    def handle(self, request):
        if request.method == "GET":
            return Response(200, stream=self.events())
        for number in b"123":
            self.call_back(Request("POST", request.body.decode(), {}, bytes([number])), request)
        return Response(200)

    async def events(self):
        try:
            for number in (1, 2, 3):
                yield b": ping\n"
                await asyncio.sleep(self.seconds)
                yield b"event %d\n" % number
        finally:
            self.stream_closed = True


def simulated(body, *faults):
    runtime, ticker = SimulatedRuntime(0), Ticker(10)

    async def main():
        url = await runtime.mount("ticker", ticker, "main")
        worker = await runtime.launch("main", Launch(lambda: SimpleNamespace(body=body)))
        runtime.gateway.on_process_fault = lambda fault, name, seconds: worker.crash()
        runtime.gateway.faults.armed += faults
        reply = await worker.call("body", {"url": url}, within_seconds=3600)
        await asyncio.sleep(1)
        return reply.value or str(reply), ticker.stream_closed

    value, stream_closed = runtime.run(main)
    return SimpleNamespace(value=value, stream_closed=stream_closed, texts=[one.text for one in runtime.trace.events])


def on_loopback(body, *faults):
    runtime = LoopbackRuntime()

    async def main():
        runtime.gateway.faults.armed += faults
        return SimpleNamespace(value=await body(await runtime.mount("ticker", Ticker(0.02), "main")))

    return runtime.run(main)


async def read_stream(url):
    seen = []
    try:
        async with httpx.AsyncClient(timeout=30, trust_env=False) as client, client.stream("GET", url) as reply:
            async for line in reply.aiter_lines():
                seen += line.split()[1:] if line.startswith("event") else []
    except httpx.HTTPError as error:
        seen.append(type(error).__name__)
    return " ".join(seen)


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (Fault("delay", at=3), "1 2 3"),
        (Fault("reset", at=3), "1 ReadError"),
        (Fault("reset", when="event", at=3), "1 2 ReadError"),
        (Fault("cut-response"), "RemoteProtocolError"),
        (Fault("cut-response", at=3), "1 RemoteProtocolError"),
        (Fault("stall", at=3), "1 ReadTimeout"),
        (Fault("lose-response", at=3), "1 ReadTimeout"),
        (Fault("proxy-error", at=3), "1"),
        (Fault("proxy-error", at=3, after=True), "1 2"),
        (Fault("reject", at=2), "1 2 3"),
        (Fault("crash", at=3), "ended with its process"),
    ],
)
def test_a_fault_strikes_at_one_event(fault, seen):
    run = simulated(read_stream, fault)
    assert (run.value, run.stream_closed) == (seen, True)


def test_a_stream_is_fed_on_loopback():
    assert on_loopback(read_stream).value == "1 2 3"
    assert on_loopback(read_stream, Fault("proxy-error", at=3)).value == "1"


def test_a_hang_up_closes_the_stream():
    async def leave(url):
        async with httpx.AsyncClient() as client, client.stream("GET", url) as reply:
            return reply.status_code

    assert simulated(leave).stream_closed


async def ask_for_calls(url, port, seen, seconds):
    async with httpx.AsyncClient(trust_env=False) as client:
        await client.post(url, content=f"http://127.0.0.1:{port}/hook")
    for _ in range(int(seconds / 0.05)):
        if len(seen) < 3:
            await asyncio.sleep(0.05)
    return "".join(seen)


async def with_aiohttp(url):
    seen = []

    async def hook(request):
        seen.append(await request.text())
        return web.Response(status=202)

    application = web.Application()
    application.router.add_post("/hook", hook)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        return await ask_for_calls(url, runner.addresses[0][1], seen, 10)
    finally:
        await runner.cleanup()


async def with_a_thread(url):
    seen = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.rfile.read(1).decode())
            self.send_response(202)
            self.end_headers()

    server = HTTPServer(("", 8080), Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return await ask_for_calls(url, 8080, seen, 10)


@pytest.mark.parametrize("body", [with_aiohttp, with_a_thread])
def test_callbacks_reach_the_subjects_own_server_in_order(body):
    run = simulated(body)
    assert run.value == "123"
    assert sum(text.endswith("/hook: 202") for text in run.texts) == 3


def test_callbacks_arrive_on_loopback():
    assert on_loopback(with_aiohttp).value == "123"


@pytest.mark.parametrize(("kind", "seen"), [("reset", "13"), ("delay", "132"), ("crash", "ended with its process")])
def test_a_fault_strikes_at_one_callback(kind, seen):
    assert simulated(with_aiohttp, Fault(kind, when="callback", at=2)).value == seen


def test_a_callback_to_nobody_is_only_told():
    run = simulated(lambda url: ask_for_calls(url, 9, [], 1))
    assert "ticker calls back with POST http://127.0.0.1:9/hook: not sent: Connection refused" in run.texts


@pytest.mark.parametrize(
    ("url", "headers"),
    [("http://example.test/", {}), ("http://192.0.2.1/", {}), ("file:///x", {}), ("http://localhost/", {"a": "\r\nb"})],
)
def test_nothing_is_sent_beyond_loopback_or_out_of_shape(url, headers):
    async def attempt():
        asyncio.get_running_loop().create_connection = pytest.fail
        return await deliver(dial_loopback, Request("POST", url, headers))

    assert asyncio.run(attempt()).startswith("not sent")
