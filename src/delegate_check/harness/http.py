"""The server's side of one HTTP/1.1 connection, the same on the simulated network and on a real port."""

import asyncio
import socket
import struct
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import httptools

from .service import Request, Response

MAX_REQUEST_BYTES = 64 * 1024 * 1024
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Connection(asyncio.Protocol):
    """Passes requests to `on_request` one at a time. The next waits until `finish` or `send` has ended the response."""

    def __init__(self, on_request: Callable[["Connection", Request], None]) -> None:
        self.closed = False
        self.on_lost: Callable[[], object] = bool
        self._on_request = on_request
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)
        self._waiting: deque[tuple[Request, bool]] = deque()
        self._answering = self._keep_alive = self._head_only = False
        self._received_bytes = 0
        self.on_message_begin()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        self.closed, self._parser = True, None
        self.on_lost()

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        if self._received_bytes > MAX_REQUEST_BYTES:
            return self._reject(413, f"A request is at most {MAX_REQUEST_BYTES // 2**20} MiB.")
        while data and self._parser is not None:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self._parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                return self._reject(400, "400 Bad Request")
        return self._take_next()

    def _head_without_upgrade(self) -> bytes:
        """Rebuild a request's head without its `Upgrade` header, so that it can be parsed again.

        The parser skips the body of a request that offers another protocol, and we never accept such an offer.
        """
        assert self._parser is not None
        if self._headers.pop("upgrade", None) is None:  # A CONNECT request, which was already passed on.
            return b""
        self._headers.pop("expect", None)
        line = b"%s %s HTTP/%s" % (self._parser.get_method(), self._target, self._parser.get_http_version().encode())
        headers = (f"{name}: {value}".encode("latin-1") for name, value in self._headers.items())
        return b"\r\n".join([line, *headers, b"", b""])

    def on_message_begin(self) -> None:
        self._target = b""
        self._headers: dict[str, str] = {}
        self._body: list[bytes] = []

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.setdefault(name.decode("latin-1").lower(), value.decode("latin-1"))

    def on_headers_complete(self) -> None:
        if self._headers.get("expect", "").lower() == "100-continue":
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        assert self._parser is not None
        if self._parser.should_upgrade() and "upgrade" in self._headers:
            return
        self._received_bytes = 0
        method, target = self._parser.get_method().decode(), self._target.decode(errors="replace")
        request = Request(method, target, self._headers, b"".join(self._body))
        self._waiting.append((request, self._parser.should_keep_alive()))

    def send(self, response: Response) -> None:
        self.write(self.head(response) + (b"" if self._head_only else response.body))
        self.finish()

    def head(self, response: Response) -> bytes:
        lines = [f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in response.headers]
        if response.chunks is not None:
            lines.append("Transfer-Encoding: chunked")
        elif response.status not in (204, 304):
            lines.append(f"Content-Length: {len(response.body)}")
        if not self._keep_alive:
            lines.append("Connection: close")
        return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")

    def write(self, data: bytes) -> None:
        if not self.closed:
            self._transport.write(data)

    def write_chunk(self, data: bytes) -> None:
        """An empty chunk ends the body."""
        self.write(b"%x\r\n%s\r\n" % (len(data), data))

    def finish(self) -> None:
        self._answering = False
        if not self._keep_alive:
            self.close()
        elif self._waiting:
            asyncio.get_running_loop().call_soon(self._take_next)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._transport.close()

    def reset(self) -> None:
        if not self.closed:
            self.closed = True
            if real_socket := self._transport.get_extra_info("socket"):
                with suppress(OSError):
                    real_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._transport.abort()

    def _take_next(self) -> None:
        if self._waiting and not self._answering and not self.closed:
            request, self._keep_alive = self._waiting.popleft()
            self._answering, self._head_only = True, request.method == "HEAD"
            self._on_request(self, request)

    def _reject(self, status: int, text: str) -> None:
        self._keep_alive = False
        self.send(Response(status, text.encode(), [("Content-Type", "text/plain; charset=utf-8")]))
