"""The seccomp layer: the kernel pauses each system call that could do harm, and the supervisor decides it.

Landlock alone is not enough. It does not report what it refused, and it knows connections only by port. So it could
neither explain a driver's failure, nor tell the subject's own listener from the user's database.
"""

import ctypes
import fcntl
import json
import os
import select
import socket
import struct
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

from .landlock import forbid_new_privileges, libc
from .rules import Change, Refusal, Rules

_ARCHITECTURES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
"""For each machine: its index in `_Call.numbers`, its audit architecture, and the number of `seccomp` itself."""
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NO_SLOWDOWN, _NEW_LISTENER, _UNINTERRUPTED = 1, 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE = _WAKE_ON_THIS_CORE = 1
_CURRENT_FOLDER, _NO_FOLLOW, _MAX_PATH_BYTES = -100, 0x100, 4096


@dataclass(frozen=True)
class _Call:
    numbers: tuple[int, int | None]
    paths: tuple[tuple[int | None, int | None, Change], ...] = ()
    """For each path that it changes: the index of the argument with its folder's descriptor, and with its name."""
    only_if: tuple[int, int] | None = None
    """An argument's index and a mask. The call is paused only if the argument has one of those bits."""
    flags: int | None = None
    """The index of the argument that may hold AT_SYMLINK_NOFOLLOW."""


_CALLS = {
    "open": _Call((2, None), ((None, 0, "write"),), (1, _WRITING)),
    "openat": _Call((257, 56), ((0, 1, "write"),), (2, _WRITING)),
    "creat": _Call((85, None), ((None, 0, "write"),)),
    "truncate": _Call((76, 45), ((None, 0, "write"),)),
    "mkdir": _Call((83, None), ((None, 0, "create"),)),
    "mkdirat": _Call((258, 34), ((0, 1, "create"),)),
    "mknodat": _Call((259, 33), ((0, 1, "create"),)),
    "rmdir": _Call((84, None), ((None, 0, "remove"),)),
    "unlink": _Call((87, None), ((None, 0, "remove"),)),
    "unlinkat": _Call((263, 35), ((0, 1, "remove"),)),
    "rename": _Call((82, None), ((None, 0, "remove"), (None, 1, "replace"))),
    "renameat": _Call((264, 38), ((0, 1, "remove"), (2, 3, "replace"))),
    "renameat2": _Call((316, 276), ((0, 1, "remove"), (2, 3, "replace"))),
    "link": _Call((86, None), ((None, 0, "remove"), (None, 1, "create"))),
    "linkat": _Call((265, 37), ((0, 1, "remove"), (2, 3, "create"))),
    "symlink": _Call((88, None), ((None, 1, "create"),)),
    "symlinkat": _Call((266, 36), ((1, 2, "create"),)),
    "chmod": _Call((90, None), ((None, 0, "write"),)),
    "fchmod": _Call((91, 52), ((0, None, "write"),)),
    "fchmodat": _Call((268, 53), ((0, 1, "write"),)),
    "fchmodat2": _Call((452, 452), ((0, 1, "write"),), flags=3),
    "chown": _Call((92, None), ((None, 0, "write"),)),
    "lchown": _Call((94, None), ((None, 0, "remove"),)),
    "fchownat": _Call((260, 54), ((0, 1, "write"),), flags=4),
    "utimensat": _Call((280, 88), ((0, 1, "write"),), flags=3),
    "setxattr": _Call((188, 5), ((None, 0, "write"),)),
    "removexattr": _Call((197, 14), ((None, 0, "write"),)),
    "connect": _Call((42, 203)),
    "sendto": _Call((44, 206), only_if=(5, 0xFFFFFFFF)),
    "kill": _Call((62, 129)),
    "execve": _Call((59, 221)),
}


def _program(column: int, architecture: int) -> bytes:
    """Build the BPF filter. Its input has the call's number at byte 0, its architecture at 4, arguments from 16."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    lines = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), allow, (_LOAD, 0, 0, 0)]
    for call in _CALLS.values():
        if (number := call.numbers[column]) is not None:
            then = [notify]
            if call.only_if:
                argument, bits = call.only_if
                then = [(_LOAD, 0, 0, 16 + 8 * argument), (_IF_ANY_BIT, 0, 1, bits), notify, allow]
            lines += [(_IF_EQUAL, 0, len(then), number), *then]
    return b"".join(struct.pack("HBBI", *line) for line in (*lines, allow))


def restrict(rules: Rules, supervisor: socket.socket) -> bool:
    """Install the filter. Return False if the kernel cannot, or the supervisor may not read our memory."""
    kernel = tuple(int(part) for part in os.uname().release.split(".")[:2] if part.isdigit())
    if sys.platform != "linux" or os.uname().machine not in _ARCHITECTURES or kernel < (5, 5):
        return False
    column, architecture, seccomp = _ARCHITECTURES[os.uname().machine]
    program = ctypes.create_string_buffer(code := _program(column, architecture))
    with supervisor:
        supervisor.sendall(f"{os.getpid()} {ctypes.addressof(program)} {rules.to_json()}\n".encode())
        if not supervisor.recv(1):
            return False
        forbid_new_privileges()
        described = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
        for newer in (_UNINTERRUPTED, 0):
            if (listener := libc.syscall(seccomp, _SET_FILTER, _NEW_LISTENER | _NO_SLOWDOWN | newer, described)) >= 0:
                socket.send_fds(supervisor, [b"."], [listener])
                os.close(listener)
                return True
    return False


class Gatekeeper:
    """The supervisor's side: a thread that decides the paused calls of its child and all of its descendants."""

    def __init__(self, child: socket.socket) -> None:
        self._child, self._stopping = child, False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Call this once those processes have ended."""
        self._stopping = True
        with suppress(OSError):
            self._child.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _serve(self) -> None:
        with suppress(OSError, ValueError), self._child as child, child.makefile("rb") as lines:
            pid, address, rules = lines.readline().split(None, 2)
            _memory(int(pid), int(address), 1)
            child.sendall(b".")
            [listener] = socket.recv_fds(child, 1, 1)[1]
            try:
                self._decide_all(listener, Rules(**json.loads(rules)))
            finally:
                os.close(listener)

    def _decide_all(self, listener: int, rules: Rules) -> None:
        column = _ARCHITECTURES[os.uname().machine][0]
        names = {call.numbers[column]: name for name, call in _CALLS.items()}
        with suppress(OSError):
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CORE)
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while not self._stopping:
            for _, events in waiting.poll(200):
                if not events & select.POLLIN:
                    return
                with suppress(OSError):  # The caller was interrupted or killed meanwhile.
                    held = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
                    ticket, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(held)
                    refusal = None
                    # The kernel rejects bad arguments itself.
                    with suppress(OSError, ValueError, OverflowError, struct.error):
                        refusal = _decide(rules, names[number], pid, arguments)
                    if refusal and refusal.action:
                        rules.note(replace(refusal, place=_program_of(pid)))
                    response = (-refusal.number, 0) if refusal else (0, _CONTINUE)
                    fcntl.ioctl(listener, _SEND, _RESPONSE.pack(ticket, 0, *response))


def _decide(rules: Rules, name: str, pid: int, arguments: list[int]) -> Refusal | None:
    if name == "kill":
        return rules.signalling(pid, _signed(arguments[0]), _signed(arguments[1]))
    if name == "execve":
        return rules.starting(_path(pid, _CURRENT_FOLDER, arguments[0]))
    if name in ("connect", "sendto"):
        address, size = arguments[1:3] if name == "connect" else arguments[4:6]
        return _connecting(rules, pid, _signed(arguments[0]), _memory(pid, address, min(_signed(size), 128)))
    call = _CALLS[name]
    for folder, at, change in call.paths:
        descriptor = _CURRENT_FOLDER if folder is None else _signed(arguments[folder])
        path = _path(pid, descriptor, 0 if at is None else arguments[at])
        on_the_link = call.flags is not None and arguments[call.flags] & _NO_FOLLOW
        if path.startswith("/") and (refusal := rules.changing(path, "remove" if on_the_link else change)):
            return refusal
    return None


def _connecting(rules: Rules, pid: int, descriptor: int, address: bytes) -> Refusal | None:
    [family] = struct.unpack_from("H", address)
    if family == socket.AF_UNIX:
        if address[2:3] == b"\0":
            return rules.connecting_locally(os.fsdecode(address[2:].replace(b"\0", b"@")))
        path = os.fsdecode(address[2:].partition(b"\0")[0])
        return rules.connecting_locally(os.path.join(os.readlink(f"/proc/{pid}/cwd"), path))
    if family not in (socket.AF_INET, socket.AF_INET6):
        return None
    host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
    is_udp = os.getxattr(f"/proc/{pid}/fd/{descriptor}", "system.sockprotoname").startswith(b"UDP")
    return rules.connecting(host, int.from_bytes(address[2:4]), "udp" if is_udp else "tcp")


def _path(pid: int, folder: int, address: int) -> str:
    name = os.fsdecode(_memory(pid, address, _MAX_PATH_BYTES).partition(b"\0")[0]) if address else ""
    if name.startswith("/"):
        return name
    start = os.readlink(f"/proc/{pid}/cwd" if folder == _CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}")
    # A file without a name, such as shared memory, belongs only to the process that holds it.
    return os.path.join(start, name) if name else "" if start.endswith(" (deleted)") else start


def _memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _program_of(pid: int) -> str:
    with suppress(OSError):
        program = os.readlink(f"/proc/{pid}/exe")
        is_ours = program == os.path.realpath(sys.executable)
        return "native code or a Python program" if is_ours else f"the program `{os.path.basename(program)}`"
    return ""


def _signed(argument: int) -> int:
    return ctypes.c_int(argument).value
