"""Replaces sockets, name look-ups, polling and event loops. A socket keeps its real descriptor, unconnected."""

import asyncio
import errno
import select
import selectors
import socket
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ..confinement.inside import writable_root
from ..kernel import SimulatedThread, this_thread
from ..loop import SimulatedLoop, SimulatedSelector, from_poll_events, to_poll_events, wait_for_descriptors
from ..network import Endpoint, Network
from .registry import replace, simulates

_real_connect = socket.socket.connect
_real_close = socket.socket._real_close  # type: ignore[attr-defined]
_real_getsockopt = socket.socket.getsockopt
_DEFAULT_PORTS = {"http": 80, "https": 443}
_REPLY_MILLISECONDS, _MORE_MILLISECONDS = 5000, 20


def _on_connection(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a socket method's version for simulated connections. Others, such as a socket pair, stay real."""
    original = getattr(socket.socket, name)

    def register(simulated: Callable[..., Any]) -> Callable[..., Any]:
        def dispatch(sock: socket.socket, *args: Any) -> Any:
            thread = this_thread.simulated
            endpoint = thread and thread.kernel.part(Network).by_descriptor.get(sock.fileno())
            if endpoint:
                return simulated(thread, endpoint, *args)
            if thread:
                before_real_call(thread, sock, name)
            return original(sock, *args)

        replace(socket.socket, name, dispatch)
        return simulated

    return register


def before_real_call(thread: SimulatedThread, sock: socket.socket, name: str) -> None:
    """Prepare a call on a real socket, whose peer is another simulated thread or an allowed real server."""
    waits, number = thread.kernel.part(Network).real_waits, sock.fileno()
    if name == "_real_close":
        waits.pop(number, None)
    elif number in waits and name.startswith(("send", "recv")):
        waits[number] = _REPLY_MILLISECONDS if name.startswith("send") else _MORE_MILLISECONDS
    elif name.startswith(("recv", "accept")) and sock.family == socket.AF_UNIX:
        seconds = sock.gettimeout()
        if seconds != 0 and not _wait_for_any(thread, {number: selectors.EVENT_READ}, seconds):
            raise TimeoutError("timed out")


def wait_on_socket(
    thread: SimulatedThread, endpoint: Endpoint, condition: Callable[[], bool], would_block: int
) -> None:
    if condition():
        return
    timeout_seconds = endpoint.sock.gettimeout()
    if timeout_seconds == 0:
        raise BlockingIOError(would_block, "Resource temporarily unavailable")

    def met() -> bool:
        endpoint.waiters.append(thread)
        return condition()

    if not thread.wait_until(met, timeout_seconds):
        raise TimeoutError("timed out")


@simulates(socket.socket, "connect")
def _connect(thread: SimulatedThread, sock: socket.socket, address: Any) -> None:
    network = thread.kernel.part(Network)
    is_tcp = sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
    if not is_tcp or tuple(address[:2]) in network.real_addresses:
        network.by_descriptor.pop(sock.fileno(), None)  # It may have been bound.
        if is_tcp or (isinstance(address, str) and not address.startswith((writable_root(), "\0"))):
            network.real_waits[sock.fileno()] = _REPLY_MILLISECONDS
        return _real_connect(sock, address)  # The hook in guard.py decides whether this is allowed.
    endpoint = network.connect(sock, address, thread.process)
    wait_on_socket(thread, endpoint, lambda: endpoint.writable, errno.EINPROGRESS)
    if not endpoint.connected and endpoint.error:
        raise endpoint.error
    return None


@simulates(socket.socket, "connect_ex")
def _connect_ex(thread: SimulatedThread, sock: socket.socket, address: Any) -> int:
    try:
        _connect(thread, sock, address)
    except OSError as error:
        return error.errno or errno.EAGAIN
    return 0


@_on_connection("send")
def _send(thread: SimulatedThread, endpoint: Endpoint, data: Any, flags: int = 0) -> int:
    payload = bytes(data)
    endpoint.send(payload)
    return len(payload)


@_on_connection("sendall")
def _sendall(thread: SimulatedThread, endpoint: Endpoint, data: Any, flags: int = 0) -> None:
    endpoint.send(bytes(data))


@_on_connection("sendmsg")
def _sendmsg(thread: SimulatedThread, endpoint: Endpoint, buffers: Iterable[Any], *ignored: Any) -> Any:
    return _send(thread, endpoint, b"".join(buffers))


@_on_connection("recv")
def _recv(thread: SimulatedThread, endpoint: Endpoint, size: int, flags: int = 0) -> bytes:
    wait_on_socket(thread, endpoint, lambda: endpoint.readable, errno.EAGAIN)
    return endpoint.take(size, peek=bool(flags and flags & socket.MSG_PEEK))


@_on_connection("recv_into")
def _recv_into(thread: SimulatedThread, endpoint: Endpoint, buffer: Any, size: int = 0, flags: int = 0) -> int:
    view = memoryview(buffer).cast("B")
    data = _recv(thread, endpoint, size or len(view), flags)
    view[: len(data)] = data
    return len(data)


@_on_connection("getsockopt")
def _getsockopt(thread: SimulatedThread, endpoint: Endpoint, *option: Any) -> Any:
    if option[:2] == (socket.SOL_SOCKET, socket.SO_ERROR):
        return endpoint.error.errno if endpoint.error and not endpoint.connected else 0
    return _real_getsockopt(endpoint.sock, *option)


@_on_connection("shutdown")
def _shutdown(thread: SimulatedThread, endpoint: Endpoint, how: int) -> None:
    if how != socket.SHUT_WR:
        endpoint.at_end = True


@_on_connection("_real_close")
def _close(thread: SimulatedThread, endpoint: Endpoint, *ignored: Any) -> None:
    del endpoint.network.by_descriptor[endpoint.sock.fileno()]
    endpoint.close()
    _real_close(endpoint.sock)


_on_connection("getpeername")(lambda thread, endpoint: endpoint.peer)
_on_connection("getsockname")(lambda thread, endpoint: endpoint.local)


@simulates(socket, "gethostbyname", everywhere=True)
def _gethostbyname(thread: SimulatedThread, host: str | bytes | None) -> str:
    return thread.kernel.part(Network).resolve(host.decode("idna") if isinstance(host, bytes) else host or "localhost")


@simulates(socket, "getaddrinfo", everywhere=True)
def _getaddrinfo(thread: SimulatedThread, host: str | bytes | None, port: Any, *args: Any, **options: Any) -> list[Any]:
    address = (_gethostbyname(thread, host), int(_DEFAULT_PORTS.get(port, port) or 0))
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", address)]


def _descriptor(file: Any) -> int:
    return file if isinstance(file, int) else int(file.fileno())


def _wait_for_any(
    thread: SimulatedThread, wanted: dict[int, int], timeout_seconds: float | None
) -> list[tuple[int, int]]:
    kernel = thread.kernel
    deadline = None if timeout_seconds is None else kernel.now + timeout_seconds
    while True:
        ready = wait_for_descriptors(thread, wanted, None if deadline is None else deadline - kernel.now)
        if ready or (deadline is not None and kernel.now >= deadline):
            return ready


@simulates(select, "select", everywhere=True)
def _select(thread: SimulatedThread, readers: Any, writers: Any, others: Any, timeout: float | None = None) -> Any:
    groups = ((list(readers), selectors.EVENT_READ), (list(writers), selectors.EVENT_WRITE))
    wanted: dict[int, int] = {}
    for files, event in groups:
        for file in files:
            wanted[_descriptor(file)] = wanted.get(_descriptor(file), 0) | event
    ready = dict(_wait_for_any(thread, wanted, timeout))
    return *([file for file in files if ready.get(_descriptor(file), 0) & event] for files, event in groups), []


class _Poll:
    def __init__(self, thread: SimulatedThread) -> None:
        self._wanted: dict[int, int] = {}

    def register(self, file: Any, events: int = select.POLLIN | select.POLLOUT) -> None:
        self._wanted[_descriptor(file)] = from_poll_events(events)

    modify = register

    def unregister(self, file: Any) -> None:
        del self._wanted[_descriptor(file)]

    def poll(self, milliseconds: float | None = None) -> list[tuple[int, int]]:
        assert this_thread.simulated is not None
        timeout_seconds = None if milliseconds is None or milliseconds < 0 else milliseconds / 1000
        ready = _wait_for_any(this_thread.simulated, self._wanted, timeout_seconds)
        return [(descriptor, to_poll_events(events)) for descriptor, events in ready]


simulates(select, "poll", everywhere=True)(_Poll)
simulates(selectors, "DefaultSelector")(lambda thread: SimulatedSelector())
_POLICY = "_BaseDefaultEventLoopPolicy" if sys.version_info >= (3, 14) else "BaseDefaultEventLoopPolicy"
simulates(getattr(asyncio.events, _POLICY), "new_event_loop")(lambda thread, policy: SimulatedLoop(thread.kernel))
