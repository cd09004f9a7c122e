"""Simulates a subject's own servers, such as a webhook's. They hold no real port, and only backends reach them."""

import errno
import socket
from typing import Any

from ..kernel import SimulatedThread
from ..network import Listener, Network
from .registry import simulates
from .sockets import before_real_call, wait_on_socket

_real_bind, _real_listen, _real_accept = socket.socket.bind, socket.socket.listen, socket.socket.accept


@simulates(socket.socket, "bind")
def _bind(thread: SimulatedThread, sock: socket.socket, address: Any) -> None:
    if sock.family not in (socket.AF_INET, socket.AF_INET6) or sock.type != socket.SOCK_STREAM:
        return _real_bind(sock, address)
    return thread.kernel.part(Network).bind(sock, address, thread.process)


@simulates(socket.socket, "listen")
def _listen(thread: SimulatedThread, sock: socket.socket, *backlog: int) -> None:
    listener = thread.kernel.part(Network).by_descriptor.get(sock.fileno())
    if not isinstance(listener, Listener):
        if sock.family != socket.AF_UNIX:
            raise thread.kernel.escape("The subject tried to listen on a real socket.")
        return _real_listen(sock, *backlog)
    return thread.kernel.part(Network).listeners.append(listener)


@simulates(socket.socket, "accept")
def _accept(thread: SimulatedThread, sock: socket.socket) -> tuple[socket.socket, Any]:
    listener = thread.kernel.part(Network).by_descriptor.get(sock.fileno())
    if not isinstance(listener, Listener):
        before_real_call(thread, sock, "accept")
        return _real_accept(sock)
    wait_on_socket(thread, listener, lambda: listener.readable, errno.EAGAIN)
    endpoint = listener.backlog.popleft()
    return endpoint.sock, endpoint.peer
