"""Sends HTTP requests to a real server. Only here is the subject's stand-in token swapped for the real one."""

import time
from dataclasses import dataclass

import httpx

from delegate_check.harness.service import Request, Response

from .settings import Server

MAX_REPLY_BYTES = 64 * 2**20
_CONNECT_SECONDS = 20
_SHORTEST_SECRET = 8
"""A server without authentication takes any short word as its token. Masking that would garble its replies."""


class NoAnswer(Exception):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__(cause)
        self.may_have_arrived = may_have_arrived


@dataclass(frozen=True)
class HeaderRules:
    """Which headers may pass between a subject and one kind of server, and which of them carry the token."""

    stand_in_token: str
    token_headers: tuple[str, ...]
    sent_headers: tuple[str, ...]
    returned_headers: tuple[str, ...]
    """Prefixes of the names of the headers that are passed back."""


class Connection:
    """A client that follows no redirects, since one could take the token to another host."""

    def __init__(self, server: Server, wire: HeaderRules) -> None:
        self._server, self._wire = server, wire
        is_local = httpx.URL(server.url).host in ("127.0.0.1", "localhost", "::1")
        self._client = httpx.Client(trust_env=not is_local)

    def send(self, request: Request, timeout_seconds: float) -> Response:
        wire = self._wire
        headers = {name: value for name, value in request.headers.items() if name in wire.sent_headers}
        for name in request.headers.keys() & wire.token_headers:
            headers[name] = request.headers[name].replace(wire.stand_in_token, self._server.token)
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        self._client.cookies.clear()
        body, deadline = bytearray(), time.monotonic() + timeout_seconds
        url, timeout = self._server.url + request.target, httpx.Timeout(timeout_seconds, connect=_CONNECT_SECONDS)
        try:
            with self._client.stream(
                request.method, url, headers=encoded, content=request.body, timeout=timeout
            ) as reply:
                for piece in reply.iter_bytes():
                    body += piece
                    if len(body) > MAX_REPLY_BYTES:
                        raise NoAnswer(f"a reply of over {MAX_REPLY_BYTES // 2**20} MiB", may_have_arrived=True)
                    if time.monotonic() > deadline:  # httpx's timeout applies to each read, not to the whole reply.
                        raise NoAnswer(f"a reply that took over {timeout_seconds:g} s", may_have_arrived=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.InvalidURL)
            cause = self._mask_token(f"{type(error).__name__}: {error}".encode()).decode()
            raise NoAnswer(cause, may_have_arrived=not unsent) from None
        kept = [
            (name, self._mask_token(value.encode()).decode())
            for name, value in reply.headers.items()
            if name.startswith(wire.returned_headers)
        ]
        return Response(reply.status_code, self._mask_token(bytes(body)), kept)

    def close(self) -> None:
        self._client.close()

    def _mask_token(self, data: bytes) -> bytes:
        token = self._server.token.encode()
        return data.replace(token, self._wire.stand_in_token.encode()) if len(token) >= _SHORTEST_SECRET else data
