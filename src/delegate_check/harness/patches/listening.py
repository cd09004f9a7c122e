"""A subject's own servers, such as a webhook's. They hold no real port, and only a backend's callback reaches them."""

import errno
import socket
from typing import Any

from ..kernel import Strand
from ..network import Listener, Network
from .registry import simulates
from .sockets import before_real_call, wait_on_socket

_real_bind, _real_listen, _real_accept = socket.socket.bind, socket.socket.listen, socket.socket.accept


@simulates(socket.socket, "bind")
def _bind(strand: Strand, sock: socket.socket, address: Any) -> None:
    if sock.family not in (socket.AF_INET, socket.AF_INET6) or sock.type != socket.SOCK_STREAM:
        return _real_bind(sock, address)
    return strand.kernel.part(Network).bind(sock, address, strand.process)


@simulates(socket.socket, "listen")
def _listen(strand: Strand, sock: socket.socket, *backlog: int) -> None:
    listener = strand.kernel.part(Network).by_descriptor.get(sock.fileno())
    if not isinstance(listener, Listener):
        if sock.family != socket.AF_UNIX:
            raise strand.kernel.escape("The subject tried to listen on a real socket.")
        return _real_listen(sock, *backlog)
    return strand.kernel.part(Network).listeners.append(listener)


@simulates(socket.socket, "accept")
def _accept(strand: Strand, sock: socket.socket) -> tuple[socket.socket, Any]:
    listener = strand.kernel.part(Network).by_descriptor.get(sock.fileno())
    if not isinstance(listener, Listener):
        before_real_call(strand, sock, "accept")
        return _real_accept(sock)
    wait_on_socket(strand, listener, lambda: listener.readable, errno.EAGAIN)
    endpoint = listener.backlog.popleft()
    return endpoint.sock, endpoint.peer
