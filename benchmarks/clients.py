"""Ten creates, each with a new client: in our simulation, and in what one would use in its place."""

import asyncio
import gc
import importlib.util
import ssl
from contextlib import contextmanager
from random import Random
from types import SimpleNamespace
from unittest import mock

import aiohttp
import httpx
import respx

from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.http import Connection
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.service import Request
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch

from .timing import interleaved

COUNT = 10


def new_fake():
    return FakeMultica(SimpleNamespace(now=lambda: 1.8e9), Random(0))


def headers(fake):
    return {"Authorization": f"Bearer {fake.token}", "X-Workspace-ID": fake.workspace_id}


async def with_aiohttp(url, fake):
    for number in range(COUNT):
        async with (
            aiohttp.ClientSession(headers=headers(fake)) as session,
            session.post(f"{url}/api/issues", json={"title": f"Issue {number}"}) as reply,
        ):
            assert (await reply.json())["number"] == number + 1


async def with_httpx(url, fake):
    for number in range(COUNT):
        async with httpx.AsyncClient(headers=headers(fake)) as client:
            reply = await client.post(f"{url}/api/issues", json={"title": f"Issue {number}"})
            assert reply.json()["number"] == number + 1


def simulated(client):
    runtime, fake = SimulatedRuntime(0), new_fake()

    async def main():
        url = await runtime.mount("multica", fake, "main")
        worker = await runtime.launch("main", Launch(lambda: SimpleNamespace(client=client)))
        return await worker.call("client", {"url": url, "fake": fake}, within_seconds=60)

    assert runtime.run(main).returned


def on_a_real_port(client):
    runtime, fake = LoopbackRuntime(), new_fake()

    async def main():
        await client(await runtime.mount("multica", fake, "main"), fake)

    runtime.run(main)


def on_respx():
    fake = new_fake()

    def answer(sent):
        response = fake.handle(Request(sent.method, sent.url.raw_path.decode(), dict(sent.headers), sent.content))
        return httpx.Response(response.status, headers=response.headers, content=response.body)

    with respx.mock() as router:
        router.route(host="multica.test").mock(side_effect=answer)
        asyncio.run(with_httpx("http://multica.test", fake))


async def listen(fake):
    """The other simulators get the same fake behind the same HTTP parser."""

    def accept():
        return Connection(lambda connection, request: connection.send(fake.handle(request)))

    return await asyncio.get_running_loop().create_server(accept, "0.0.0.0", 80)


def on_simloop():
    import simloop

    loop, fake = simloop.SimLoop(seed=0), new_fake()

    async def main():
        await loop.net.host("multica").create_task(listen(fake))
        await loop.net.host("client").create_task(with_aiohttp("http://multica", fake))

    loop.run_until_complete(main())
    loop.close()


def on_simloom():
    import simloom

    fake = new_fake()

    async def main(world):
        server = await asyncio.get_running_loop().create_server(
            lambda: Connection(lambda connection, request: connection.send(fake.handle(request))), "multica.test", 80
        )
        await with_aiohttp("http://multica.test", fake)
        server.close()

    simloom.run(main, seed=0)


@contextmanager
def without_certificates():
    with (
        mock.patch.object(ssl.SSLContext, "load_verify_locations"),
        mock.patch.object(ssl.SSLContext, "set_default_verify_paths"),
    ):
        yield


def measure():
    """Yields what is compared, and how many times faster the simulation is."""
    gc.collect()
    gc.freeze()
    jobs = {"ours": lambda: simulated(with_aiohttp), "a real loopback port": lambda: on_a_real_port(with_aiohttp)}
    others = {"simloop": on_simloop, "simloom": on_simloom}
    jobs |= {name: job for name, job in others.items() if importlib.util.find_spec(name)}
    times = interleaved(jobs)
    for name in ("a real loopback port", *others):
        yield f"aiohttp, against {name}", times[name] / times["ours"] if name in times else None
    jobs = {"ours": lambda: simulated(with_httpx), "respx": on_respx, "tuned": without_certificates()(on_respx)}
    times = interleaved(jobs, rounds=5, repeats=3)
    yield "httpx, against stock respx", times["respx"] / times["ours"]
    yield "httpx, against respx without CA loading", times["tuned"] / times["ours"]
