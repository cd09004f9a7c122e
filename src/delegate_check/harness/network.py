"""In-memory TCP. Bytes arrive in order after a seeded delay. Anything else that goes wrong is an injected fault."""

import asyncio
import errno
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from .confinement.inside import reachable_addresses
from .confinement.rules import connection_refused
from .kernel import Kernel, Process, SimulatedThread
from .locations import describe_caller

_LATENCIES_SECONDS = (0.001, 0.001, 0.003, 0.02)

Acceptor = Callable[[str], asyncio.Protocol | None]
"""Takes the name of the calling process. Returns the server's side of the connection, or None to refuse it."""


class Network:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.latency_factor = 1.0
        self.by_descriptor: dict[int, Endpoint] = {}
        self.real_addresses: set[tuple[str, int]] = reachable_addresses()
        """Real servers that the user has allowed."""
        self.real_waits: dict[int, int] = {}
        """For each connection to a real server: the real milliseconds to wait for a reply before the clock moves on."""
        self.listeners: list[Listener] = []
        self._choices = Random(f"latency {kernel.seed}")
        self._addresses: dict[str, str] = {}
        self._servers: dict[str, tuple[Acceptor, asyncio.AbstractEventLoop]] = {}
        self._connection_count = 0

    def listen(self, host: str, accept: Acceptor) -> None:
        """Serve every port of `host` on the running loop, so that http and https URLs both work."""
        self._servers[self.resolve(host)] = accept, asyncio.get_running_loop()

    def resolve(self, host: str) -> str:
        """Give every name its own address in 198.18.0.0/15, so that a refused connection can name its host."""
        host = host.lower().rstrip(".")
        if host in self._addresses.values() or any(host == real for real, _ in self.real_addresses):
            return host
        count = len(self._addresses) + 1
        return self._addresses.setdefault(host, f"198.18.{count // 256}.{count % 256}")

    def latency_seconds(self) -> float:
        return _LATENCIES_SECONDS[self._choices.getrandbits(2)] * self.latency_factor

    def connect(self, sock: socket.socket, address: tuple[str, int], process: Process) -> "Endpoint":
        self._connection_count += 1
        peer = (self.resolve(address[0]), address[1])
        endpoint = Endpoint(self, sock, process, ("198.19.0.1", 32768 + self._connection_count % 28000), peer)
        self.by_descriptor[sock.fileno()] = endpoint
        process.on_crash(endpoint.close)
        if peer[0] in self._servers:
            accept, loop = self._servers[peer[0]]
            endpoint.to_server(partial(endpoint.accept, accept), loop)
        elif self._servers and (process.is_server or self._is_own(address)):
            _, loop = next(iter(self._servers.values()))
            relay = _Relay(partial(self.dial, *peer))
            endpoint.to_server(partial(endpoint.accept, lambda name: relay), loop)
        else:
            host = next((name for name, known in self._addresses.items() if known == peer[0]), peer[0])
            self.kernel.on_escape(replace(connection_refused(host, peer[1]), place=describe_caller()))
            self.kernel.at(self.kernel.now + 1, endpoint.refuse)
        return endpoint

    def _is_own(self, address: tuple[str, int]) -> bool:
        is_local = self.resolve(address[0]) in map(self.resolve, ("localhost", "127.0.0.1", "::1", "0.0.0.0"))
        return is_local and any(one.local[1] == address[1] and not one.closed for one in self.listeners)

    def bind(self, sock: socket.socket, address: tuple[str, int], process: Process) -> None:
        self._connection_count += 1
        local = (address[0] or "0.0.0.0", address[1] or 32768 + self._connection_count % 28000)
        listener = self.by_descriptor[sock.fileno()] = Listener(self, sock, process, local, ("", 0))
        process.on_crash(listener.close)

    async def dial(self, host: str, port: int, protocol: asyncio.Protocol) -> None:
        """Connect to the subject, whatever the host. If several workers listen on the port, the newest is chosen."""
        listener = next((one for one in reversed(self.listeners) if one.local[1] == port and not one.closed), None)
        if listener is None:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        sock = socket.socket(listener.sock.family)
        endpoint = Endpoint(self, sock, listener.process, listener.local, ("198.19.0.2", 32768))
        self.by_descriptor[sock.fileno()] = endpoint
        listener.process.on_crash(endpoint.close)
        endpoint.to_server(partial(endpoint.accept, lambda name: protocol), asyncio.get_running_loop())
        listener.offer(endpoint)


class Endpoint:
    """One connection: the state behind the subject's socket, and behind the server's transport."""

    def __init__(
        self, network: Network, sock: socket.socket, process: Process, local: tuple[str, int], peer: tuple[str, int]
    ) -> None:
        self.network, self.process, self.local, self.peer = network, process, local, peer
        self.sock = sock  # Keep the socket, so that its descriptor cannot be reused.
        self.connected = self.at_end = self.closed = False
        self.error: OSError | None = None
        self.received = bytearray()
        self.waiters: list[SimulatedThread] = []
        self._protocol: asyncio.Protocol | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._server_closed = False
        self._arrives_at_server = self._arrives_at_client = 0.0

    @property
    def readable(self) -> bool:
        return bool(self.received) or self.at_end or self.error is not None

    @property
    def writable(self) -> bool:
        return self.connected or self.error is not None

    # The subject's side.

    def send(self, data: bytes) -> None:
        if self.error is not None:
            raise self.error
        if self.closed:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe")
        if data:
            self.to_server(partial(self._deliver, data))

    def take(self, size: int, *, peek: bool = False) -> bytes:
        if not self.received and self.error is not None:
            raise self.error
        data = bytes(self.received[:size])
        if not peek:
            del self.received[:size]
        return data

    def end_sending(self) -> None:
        self.to_server(self._deliver_end)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.to_server(self._lose)

    def to_server(self, action: Callable[[], object], loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop = loop or self._loop
        kernel = self.network.kernel
        if loop is not None and not kernel.has_ended:
            self._arrives_at_server = max(self._arrives_at_server, kernel.now + self.network.latency_seconds())
            kernel.at(self._arrives_at_server, partial(loop.call_soon, action))

    # The server's side.

    def accept(self, accept: Acceptor) -> None:
        self._protocol = accept(self.process.name)
        if self._protocol is None:
            self._to_client(self.refuse)
        else:
            self._protocol.connection_made(_ServerTransport(self))
            self.connected = True
            self._notify()

    def refuse(self) -> None:
        self.error = ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        self._notify()

    def reply(self, data: bytes) -> None:
        if not self._server_closed:
            self._to_client(partial(self._arrive, data))

    def end_replying(self) -> None:
        self._to_client(partial(self._end, False))

    def hang_up(self, *, reset: bool) -> None:
        if not self._server_closed:
            self._to_client(partial(self._end, reset))
            self._lose()

    def _deliver_end(self) -> None:
        """As in asyncio, the server then closes, unless its protocol wants to go on writing."""
        if self._protocol is not None and not self._server_closed and not self._protocol.eof_received():
            self.hang_up(reset=False)

    def _deliver(self, data: bytes) -> None:
        if self._protocol is not None and not self._server_closed:
            self._protocol.data_received(data)

    def _lose(self) -> None:
        if self._protocol is not None and not self._server_closed:
            self._server_closed = True
            self._protocol.connection_lost(None)

    def _to_client(self, action: Callable[[], object]) -> None:
        kernel = self.network.kernel
        self._arrives_at_client = max(self._arrives_at_client, kernel.now + self.network.latency_seconds())
        kernel.at(self._arrives_at_client, action)

    def _arrive(self, data: bytes) -> None:
        self.received += data
        self._notify()

    def _end(self, reset: bool) -> None:
        if reset:
            self.error = ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
        self.at_end = True
        self._notify()

    def _notify(self) -> None:
        for thread in self.waiters:
            thread.wake()
        self.waiters.clear()


class Listener(Endpoint):
    """A socket that the subject listens on. In its connections, the backend that calls back plays `server`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.backlog: deque[Endpoint] = deque()

    @property
    def readable(self) -> bool:
        return bool(self.backlog)

    def offer(self, endpoint: Endpoint) -> None:
        self.backlog.append(endpoint)
        self._notify()


class _Relay(asyncio.Protocol):
    """One half of a relay to a port of the subject's, from a vendor's real server or from the subject itself."""

    def __init__(self, dial: Callable[[asyncio.Protocol], Any] | None = None) -> None:
        self._dial, self._waiting = dial, bytearray()
        self._transport: Any = None
        self._other: _Relay = self

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.write(self._waiting)
        if self._dial:
            self._other = _Relay()
            self._other._other = self
            self._dialling = asyncio.ensure_future(self._dial(self._other))
            self._dialling.add_done_callback(lambda done: done.exception() and transport.abort())

    def data_received(self, data: bytes) -> None:
        if self._other._transport:
            self._other._transport.write(data)
        else:
            self._other._waiting += data

    def eof_received(self) -> bool:
        if self._other._transport:
            self._other._transport.write_eof()
        return bool(self._other._transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self._other._transport:
            self._other._transport.close()


class _ServerTransport(asyncio.Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self._endpoint = endpoint

    def write(self, data: Any) -> None:
        self._endpoint.reply(bytes(data))

    def write_eof(self) -> None:
        self._endpoint.end_replying()

    def close(self) -> None:
        self._endpoint.hang_up(reset=False)

    def abort(self) -> None:
        self._endpoint.hang_up(reset=True)
