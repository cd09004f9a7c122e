"""Replaces TLS with plain text. No certificate is loaded or checked, so a simulation does not test that."""

import os
import socket
import ssl
from typing import Any

from ..kernel import SimulatedThread
from ..network import Network
from .registry import replace, simulates, when_imported

ONLY_PLAIN_TEXT = "The subject tried TLS to a real server, which needs --runtime loopback."


class _PlainText:
    """Stands in for an `ssl.SSLObject`."""

    def __init__(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def write(self, data: bytes) -> int:
        return self._outgoing.write(data)

    def read(self, size: int = 65536, buffer: Any = None) -> bytes | int:
        if not self._incoming.pending and not self._incoming.eof:
            raise ssl.SSLWantReadError
        data = self._incoming.read(size)
        if buffer is None:
            return data
        buffer[: len(data)] = data
        return len(data)

    def pending(self) -> int:
        return self._incoming.pending

    def _nothing(self, *args: Any, **options: Any) -> None:
        return None

    do_handshake = unwrap = cipher = compression = getpeercert = version = _nothing
    selected_alpn_protocol = get_channel_binding = shared_ciphers = _nothing


def _wrap_bio(
    thread: SimulatedThread, context: Any, incoming: Any, outgoing: Any, *args: Any, **options: Any
) -> _PlainText:
    host = options.get("server_hostname") or next(iter(args[1:]), None) or ""
    if any(os.fsdecode(host).lower() == real for real, _ in thread.kernel.part(Network).real_addresses):
        raise thread.kernel.escape(ONLY_PLAIN_TEXT)
    return _PlainText(incoming, outgoing)


def _wrap_socket(
    thread: SimulatedThread, context: Any, sock: socket.socket, *args: Any, **options: Any
) -> socket.socket:
    if sock.fileno() in thread.kernel.part(Network).real_waits:
        raise thread.kernel.escape(ONLY_PLAIN_TEXT)
    return sock


def _skip(thread: SimulatedThread, *args: Any, **options: Any) -> None:
    """Does nothing. Loading the CA certificates would take nine tenths of a scenario's time."""


def _stub(context_class: Any) -> None:
    simulates(context_class, "wrap_bio")(_wrap_bio)
    simulates(context_class, "wrap_socket")(_wrap_socket)


_stub(ssl.SSLContext)
simulates(ssl.SSLContext, "load_verify_locations")(_skip)
simulates(ssl.SSLContext, "set_default_verify_paths")(_skip)
replace(socket.socket, "getpeercert", lambda sock, binary_form=False: b"" if binary_form else {})
replace(socket.socket, "selected_alpn_protocol", lambda sock: None)


@when_imported("truststore")
def _patch_truststore(module: Any) -> None:
    """truststore checks certificates itself, after the handshake."""
    _stub(module.SSLContext)
