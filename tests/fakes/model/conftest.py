import asyncio
import inspect
import threading
import time
from random import Random
from types import SimpleNamespace

import pytest
from aiohttp import web

from delegate_check.fakes.model import FakeModel
from delegate_check.harness.service import Request


@pytest.fixture(scope="module")
def served():
    """A fake model on a loopback port."""
    fake = FakeModel(SimpleNamespace(now=time.time), Random(0))

    async def handle(incoming):
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        response = fake.handle(Request(incoming.method, incoming.raw_path, headers, await incoming.read()))
        if inspect.isawaitable(response):
            response = await response
        if response.chunks is None:
            return web.Response(status=response.status, body=response.body, headers=response.headers)
        stream = web.StreamResponse(status=response.status, headers=response.headers)
        await stream.prepare(incoming)
        for chunk in response.chunks:
            await stream.write(chunk.data)
        if response.cut:
            incoming.transport.close()
        return stream

    loop = asyncio.new_event_loop()
    runner = web.ServerRunner(web.Server(handle, loop=loop))
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield SimpleNamespace(fake=fake, url=f"http://127.0.0.1:{runner.addresses[0][1]}")
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
