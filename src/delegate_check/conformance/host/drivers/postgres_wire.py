"""A transport to PostgreSQL for drivers, such as asyncpg, that speak its protocol over the event loop.

It reads just enough of the messages to know when the server owes a reply, and where transactions begin and commit.
"""

import asyncio
import re
import select
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from delegate_check.conformance.host.drivers.postgres_watch import FULL_DISK, PostgresWatch
from delegate_check.harness.kernel import current_process
from delegate_check.harness.loop import SimulatedLoop
from delegate_check.harness.transactions import (
    WRITE,
    after_commit,
    before_begin,
    before_commit,
    lock_waits,
    outside_simulation,
    write_fails,
)

_SSL_REQUEST = struct.pack("!ii", 8, 80877103)
_BEGIN = re.compile(rb"Q....\s*begin\b", re.IGNORECASE | re.DOTALL)
_COMMIT = re.compile(rb"Q....\s*commit\b", re.IGNORECASE | re.DOTALL)
_LOGIN_ENDS = b"ZER"
# For each message that a client may send last, the server's messages that end the reply to it.
_REPLY_ENDS = {b"Q": b"ZG", b"S": b"Z", b"H": b"TnE", b"c": b"Z", b"f": b"Z", b"p": _LOGIN_ENDS}
# These two authentication messages, "accepted" and the end of SASL, need no answer from the client.
_NEEDS_NO_ANSWER = (struct.pack("!i", 0), struct.pack("!i", 12))


def _take_messages(buffer: bytearray) -> Iterator[tuple[bytes, bytes]]:
    while len(buffer) >= 5 and len(buffer) >= (end := 1 + int.from_bytes(buffer[1:5])):
        kind, body = bytes(buffer[:1]), bytes(buffer[5:end])
        del buffer[:end]
        yield kind, body


def _query(sql: str) -> bytes:
    return b"Q" + struct.pack("!i", len(sql) + 5) + sql.encode() + b"\0"


class _Transport(asyncio.Transport):
    def __init__(self, watch: PostgresWatch, address: tuple[str, int], protocol: Any) -> None:
        super().__init__()
        with outside_simulation():
            self._socket = socket.create_connection(address)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._watch, self._protocol, self._loop = watch, protocol, asyncio.get_running_loop()
        self._sent, self._received = bytearray(), bytearray()
        self._reply_ends = b""
        self._backend_pid = 0
        self._prepared: dict[bytes, str] = {}
        self._started = self._committing = self._closed = False

    def write(self, data: Any) -> None:
        data = bytes(data)
        if self._closed:
            return
        if not self._started and data == _SSL_REQUEST:
            self._loop.call_soon(self._protocol.data_received, b"N")
            return
        if _BEGIN.match(data):
            before_begin()
        elif _COMMIT.match(data):
            before_commit()
            self._committing = not write_fails("COMMIT")
            data = data if self._committing else _query(f"ROLLBACK; {FULL_DISK}")
        elif self._started and not self._sent and WRITE.match(sql := self._executed_by(data)) and write_fails(sql):
            data = _query(FULL_DISK)
        reply_ends = b"" if self._started else _LOGIN_ENDS
        if self._started:
            self._sent += data
            for kind, _ in _take_messages(self._sent):
                reply_ends = _REPLY_ENDS.get(kind, reply_ends)
        self._started = True
        with outside_simulation():
            self._socket.sendall(data)
        if reply_ends:
            self._reply_ends = reply_ends
            self._loop.call_soon(self._read_reply, lock_waits())

    def _executed_by(self, data: bytes) -> str:
        """Return the SQL of the prepared statement that these messages run, if they are a complete exchange."""
        sql, kind = "", b""
        for kind, body in _take_messages(bytearray(data)):
            if kind == b"P":
                name, text, _ = body.split(b"\0", 2)
                self._prepared[name] = text.decode(errors="replace")
            elif kind == b"B":
                sql = self._prepared.get(body.split(b"\0", 2)[1], "")
        return sql if kind == b"S" else ""

    def _read_reply(self, waits: Iterator[float]) -> None:
        reply = b""
        while self._reply_ends and not self._closed:
            if not self._watch.wait(self._socket.fileno(), select.POLLIN, self._backend_pid):
                self._loop.call_later(next(waits), self._read_reply, waits)
                break
            with outside_simulation():
                data = self._socket.recv(1 << 20)
            if not data:
                self.close()
            reply += data
            self._track_reply(data)
        if self._committing and not self._reply_ends:
            self._committing = False
            after_commit()
        if reply:
            self._protocol.data_received(reply)

    def _track_reply(self, data: bytes) -> None:
        self._received += data
        for kind, body in _take_messages(self._received):
            if kind == b"K":
                self._backend_pid = int.from_bytes(body[:4])
            if kind in self._reply_ends and not (kind == b"R" and body[:4] in _NEEDS_NO_ANSWER):
                self._reply_ends = b""

    def abandon(self) -> None:
        self._closed = True
        with outside_simulation():
            self._socket.close()
        self._watch.end_session(self._backend_pid)

    def close(self) -> None:
        if not self._closed:
            self.abandon()
            self._loop.call_soon(self._protocol.connection_lost, None)

    abort = close

    def is_closing(self) -> bool:
        return self._closed

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol

    def pause_reading(self) -> None:
        """Does nothing, since we read only when a reply is due."""

    resume_reading = pause_reading


@contextmanager
def simulated_wire(watch: PostgresWatch, address: tuple[str, int]) -> Iterator[None]:
    real_create_connection = SimulatedLoop.create_connection

    async def create_connection(
        loop: Any, protocol_factory: Callable[[], Any], host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        process = current_process()
        if process is None or (host, port) != address:
            return await real_create_connection(loop, protocol_factory, host, port, **options)
        protocol = protocol_factory()
        transport = _Transport(watch, address, protocol)
        process.on_crash(transport.abandon)
        protocol.connection_made(transport)
        return transport, protocol

    with mock.patch.object(SimulatedLoop, "create_connection", create_connection):
        yield
