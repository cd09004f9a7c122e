"""Sends a backend's request to the subject, such as a webhook call: one attempt, on a new connection."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from urllib.parse import urlsplit

import httptools

from .service import Request

TIMEOUT_SECONDS = 10.0

Dial = Callable[[str, int, asyncio.Protocol], Awaitable[None]]
"""Connects the protocol to a host and port on which a subject listens, or raises OSError."""


async def deliver(dial: Dial, request: Request) -> int | str:
    """Return the status of the subject's reply, or why there was none. The request's `target` is a full URL."""
    try:
        url = urlsplit(request.target)
        if url.scheme not in ("http", "https") or not url.hostname:
            return "not sent: that is no HTTP URL"
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        exchange = _Exchange(_encoded(replace(request, target=target), url.netloc.rpartition("@")[2]))
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        return "not sent: its URL or a header cannot be written in HTTP"
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await dial(url.hostname, port, exchange)
            await exchange.ended.wait()
    except TimeoutError:
        return exchange.status or "never answered"
    except OSError as error:
        return f"not sent: {error.strerror or error}"
    finally:
        exchange.close()
    return exchange.status or "connection closed without a reply"


async def dial_loopback(host: str, port: int, protocol: asyncio.Protocol) -> None:
    """Connect only to loopback: the subject chooses the URL, and nothing may leave this machine."""
    if not (address := loopback_address(host)):
        raise PermissionError("a fake calls only loopback addresses")
    await asyncio.get_running_loop().create_connection(lambda: protocol, address, port)


def loopback_address(host: str) -> str | None:
    """Return the host as a loopback address, or None if it is not one. No DNS look-up is made."""
    with suppress(ValueError):
        return host if ip_address(host).is_loopback else None
    return "127.0.0.1" if host == "localhost" else None


def _encoded(request: Request, host: str) -> bytes:
    headers = {**request.headers, "host": host, "content-length": len(request.body), "connection": "close"}
    lines = [f"{request.method} {request.target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    if not all(line.isprintable() for line in lines):
        raise ValueError
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + request.body


class _Exchange(asyncio.Protocol):
    def __init__(self, request: bytes) -> None:
        self.status: int | None = None
        self.ended = asyncio.Event()
        self._request = request
        self._parser = httptools.HttpResponseParser(self)
        self._transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.write(self._request)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.ended.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.ended.set()

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        self.ended.set()

    def close(self) -> None:
        if self._transport:
            self._transport.close()
