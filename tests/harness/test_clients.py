"""Unmodified HTTP clients on the simulated network, under each fault."""

import asyncio
import urllib.request

import aiohttp
import httpx
import httpx2
import pytest
import requests

from delegate_check.harness.faults import Fault

TIMEOUT_SECONDS = 7
BODY = b"x" * 300_000


async def with_aiohttp(url):
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session, session.post(url, data=BODY) as reply:
        return reply.status, await reply.read()


def asynchronously(library):
    async def post(url):
        async with library.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            reply = await client.post(url, content=BODY)
            return reply.status_code, reply.content

    return post


def blocking(post):
    async def in_a_thread(url):
        reply = await asyncio.to_thread(post, url)
        return reply.status_code, reply.content

    return in_a_thread


async def with_urllib(url):
    def post():
        try:
            with urllib.request.build_opener().open(url, BODY, TIMEOUT_SECONDS) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    return await asyncio.to_thread(post)


async def blocking_the_loop(url):
    reply = requests.post(url, BODY, timeout=TIMEOUT_SECONDS)
    return reply.status_code, reply.content


CLIENTS = {
    "aiohttp": with_aiohttp,
    "httpx": asynchronously(httpx),
    "httpx2": asynchronously(httpx2),
    "httpx in a thread": blocking(lambda url: httpx.post(url, content=BODY, timeout=TIMEOUT_SECONDS)),
    "httpx2 in a thread": blocking(lambda url: httpx2.post(url, content=BODY, timeout=TIMEOUT_SECONDS)),
    "requests": blocking(lambda url: requests.post(url, BODY, timeout=TIMEOUT_SECONDS)),
    "requests on the loop": blocking_the_loop,
    "urllib": with_urllib,
}


@pytest.fixture(params=CLIENTS.values(), ids=CLIENTS.keys())
def post(request):
    return request.param


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_request_arrives_whatever_the_proxy_settings(in_simulation, post, scheme, monkeypatch):
    for name in ("HTTP_PROXY", "https_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://proxy.invalid:3128")
    run = in_simulation(lambda url: post(url.replace("http", scheme) + "/hello"))
    assert run.value == (200, b'{"path": "/hello", "size": 300000}'), run.reply
    assert run.trace.escapes == []


@pytest.mark.parametrize(("kind", "acted"), [("stall", False), ("partition", False), ("lose-response", True)])
def test_the_clients_own_timeout_fires_in_virtual_time(in_simulation, post, kind, acted):
    run = in_simulation(post, Fault(kind))
    assert "time" in str(run.reply.failure).lower()
    assert TIMEOUT_SECONDS - 0.001 < run.seconds < TIMEOUT_SECONDS + 1.1
    assert bool(run.seen) == acted


@pytest.mark.parametrize(
    ("kind", "acted"), [("refuse", False), ("reset", False), ("cut-response", True), ("deliver-late", True)]
)
def test_a_broken_connection_is_an_error_at_once(in_simulation, post, kind, acted):
    run = in_simulation(post, Fault(kind))
    assert run.reply.ending == "raised"
    assert run.seconds < 1
    assert bool(run.seen) == acted


def test_a_proxy_answers_in_place_of_the_server(in_simulation, post):
    run = in_simulation(post, Fault("proxy-error", status=429))
    assert run.value[0] == 429
    assert b"<html>" in run.value[1]
    assert run.seen == []


@pytest.mark.parametrize("fault", [Fault("delay", seconds=5), Fault("pause", seconds=5, after=True)])
def test_a_delay_or_a_pause_only_takes_time(in_simulation, post, fault):
    fault.fired = 0
    run = in_simulation(post, fault)
    assert run.value[0] == 200
    assert 5 < run.seconds < 6


def test_another_host_is_refused_and_named(in_simulation, post):
    run = in_simulation(lambda url: post("http://elsewhere.invalid:81/"))
    assert run.reply.ending == "raised"
    assert "elsewhere.invalid:81" in run.trace.escapes[0]


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_client_that_outlives_a_run_starts_the_next_without_its_connections(in_simulation, library):
    kept_by_a_library = library.AsyncClient(trust_env=False)

    async def get(url):
        return (await kept_by_a_library.get(url)).status_code

    runs = [in_simulation(get) for _ in range(3)]
    assert [run.value for run in runs] == [200] * 3
    assert len({run.seconds for run in runs}) == 1
