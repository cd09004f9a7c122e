"""A safety net: an audit hook that refuses real connections, programs and threads that got past the replacements."""

import os
import socket
import sys
from _thread import get_ident
from collections.abc import Sequence
from functools import cache
from typing import Any

from .. import audit
from ..confinement.inside import State
from ..kernel import Kernel, SimulatedThread, this_thread
from ..network import Network
from .registry import simulates

_NETWORK_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOK_UP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn")
_THREAD_EVENTS = ("_thread.start_new_thread", "_thread.start_joinable_thread")
_WATCHED = frozenset(_NETWORK_EVENTS + _LOOK_UP_EVENTS + _PROGRAM_EVENTS + _THREAD_EVENTS)
_SYSTEM_PROBES = ("platform", "ctypes.util", "uuid")
"""Standard modules that run `uname` or `ldconfig` to describe the machine, and cope if they cannot."""

foreign_threads: dict[int, str] = {}
"""Threads that a library started on import. They are not simulated, so they get no network during a run."""
running: list[Kernel] = []


@simulates(os, "_exit")
def _exit(thread: SimulatedThread, status: int) -> None:
    """Raise instead. The real `os._exit` would end the whole check, with an exit code of the subject's choosing."""
    raise SystemExit(status)


@cache
def install() -> None:
    """Install the hook once. It cannot be removed, but outside a simulation it does nothing."""
    audit.listen(_WATCHED, _audit)


def _audit(event: str, arguments: Sequence[Any]) -> None:
    if not running:
        return
    kernel = running[-1]
    if this_thread.simulated is None and get_ident() not in foreign_threads:
        return
    if event in _THREAD_EVENTS:
        if not kernel.starting_thread:
            raise kernel.escape("The subject tried to start a thread without the `threading` module.")
    elif event in _PROGRAM_EVENTS:
        if _called_from_system_probe():
            raise PermissionError("A simulation starts no programs.")
        program = f"the program {str(arguments[0]).split()[0]!r}" if arguments and arguments[0] else "a process"
        raise kernel.escape(f"The subject tried to start {program}.")
    elif event in _LOOK_UP_EVENTS:
        raise kernel.escape(f"The subject tried a real name look-up of {arguments[0]!r}.")
    elif arguments[0].family == socket.AF_UNIX and State.rules:
        return  # The confinement decides.
    elif arguments[1] is not None and tuple(arguments[1][:2]) not in kernel.part(Network).real_addresses:
        raise kernel.escape(f"The subject tried to use a real socket, to {arguments[1]!r}.")


def _called_from_system_probe() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in _SYSTEM_PROBES:
        frame = frame.f_back
    return frame is not None
