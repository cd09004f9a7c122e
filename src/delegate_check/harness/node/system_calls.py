"""What a Node process asks of its operating system, done by a simulated thread with Python's own modules.

So its sockets, children and signals are simulated by the same code as a Python subject's, and meet the same faults.
"""

import errno
import io
import itertools
import math
import os
import socket
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from selectors import EVENT_READ, EVENT_WRITE
from typing import Any

from ..kernel import BOOT_SECONDS, EPOCH_SECONDS, SimulatedThread
from ..loop import ready_descriptors, wait_for_descriptors
from ..network import Network
from ..patches.identity import FIRST_PID
from ..patches.tls import ONLY_PLAIN_TEXT

_STDIN, _FIRST_ID = 0, 3
_PIECE_BYTES = 2**16
_ROUNDING_MILLISECONDS = 1e-4
"""More than the error of a float, so that a timer's own millisecond has come when it wakes the thread."""

Event = tuple[int, str, Any]
"""The id of a stream or a child, what happened to it, and the data, an error or an exit code."""


@dataclass
class _Stream:
    file: Any
    """A socket, or our end of a child's pipe."""
    unsent: bytes | memoryview = b""
    host: str = ""
    is_connecting: bool = False
    is_listening: bool = False


class SystemCalls:
    """preload/*.cjs calls these methods by name. Bytes travel in base64, and times in milliseconds."""

    def __init__(self, thread: SimulatedThread, stdin: bytearray) -> None:
        self._thread, self._kernel, self._stdin = thread, thread.kernel, stdin
        self._network = self._kernel.part(Network)
        self._streams: dict[int, _Stream] = {}
        self._children: dict[subprocess.Popen[bytes], str] = {}
        """Those that it has not yet heard the end of, each with its name."""
        self._ids = itertools.count(_FIRST_ID)
        thread.process.on_crash(self._close_all)

    def describe_wait(self) -> str:
        """JavaScript keeps no stack for a promise that is pending, so this names what is open."""
        hosts = sorted({stream.host for stream in self._streams.values() if stream.host})
        waits = [f"a connection to {host}" for host in hosts] + [
            f"its child `{name}`" for name in self._children.values()
        ]
        return f"its event loop, with {' and '.join(waits) or 'no connection or child'} open"

    def perform(self, name: str, *arguments: Any) -> tuple[int, int, Any]:
        """Gives the monotonic clock, the wall clock's lead on it, and the result. An error is a negative errno."""
        try:
            result = getattr(self, name)(*arguments)
        except OSError as error:
            result = _code(error)
        wall_lead_seconds = EPOCH_SECONDS - BOOT_SECONDS + self._thread.process.clock_offset_seconds
        return self._now(), round(wall_lead_seconds * 1000), result

    def start(self) -> dict[str, Any]:
        choices = Random(f"node {self._kernel.seed} {self._thread.process.number}")
        return {"pid": os.getpid(), "seed": [choices.getrandbits(32) for _ in range(4)]}

    def unsupported(self, what: str) -> None:
        raise self._kernel.escape(f"The subject used {what}, which is not simulated for Node. Use --runtime loopback.")

    def sleep(self, milliseconds: float) -> None:
        self.sleep_until(self._now() + math.ceil(milliseconds))

    def wait(self, reading: Sequence[int], until: int | None) -> dict[str, Any]:
        """Until something happens, or `until`. Also tells for how long nothing will, if the process only has timers."""
        while True:
            wanted = self._wanted(reading)
            events = self._take_events(reading, dict(ready_descriptors(self._kernel, wanted, None)))
            if events:
                return {"events": events, "quietUntil": 0}
            if until is not None and self._now() >= until:
                return {"events": [], "quietUntil": _milliseconds(self._kernel.quiet_until())}
            wait_for_descriptors(self._thread, wanted, None if until is None else _seconds(until) - self._kernel.now)

    # Streams.

    def connect(self, address: list[Any] | str, wants_tls: bool) -> int:
        if wants_tls and tuple(address) in self._network.real_addresses:
            raise self._kernel.escape(ONLY_PLAIN_TEXT)
        with _new_socket(address) as (sock, place), suppress(BlockingIOError):
            sock.connect(place)
        return self._add(_Stream(sock, host="" if isinstance(address, str) else address[0], is_connecting=True))

    def listen(self, address: list[Any] | str) -> dict[str, Any]:
        taken = [stream.file.getsockname() for stream in self._streams.values() if stream.is_listening]
        if not isinstance(address, str) and any(address[1] == other[1] for other in taken):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
        with _new_socket(address) as (sock, place):
            sock.bind(place)
            sock.listen()
        return {"id": self._add(_Stream(sock, is_listening=True)), "address": sock.getsockname()}

    def write(self, number: int, data: str) -> int:
        """How many bytes did not fit. If any, a `writable` event follows once they are sent."""
        if number not in self._streams:
            return -errno.EPIPE
        self._streams[number].unsent = memoryview(b64decode(data))
        return _flush(self._streams[number])

    def shutdown(self, number: int) -> None:
        file = self._streams[number].file
        if not isinstance(file, socket.socket):
            self.close(number)
        elif endpoint := self._network.by_descriptor.get(file.fileno()):
            endpoint.end_sending()
        else:
            file.shutdown(socket.SHUT_WR)

    def close(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            if stream.is_listening and isinstance(path := stream.file.getsockname(), str):
                Path(path).unlink(missing_ok=True)  # As libuv does.
            stream.file.close()

    def _close_all(self) -> None:
        while self._streams:
            self._streams.popitem()[1].file.close()

    # Children.

    def spawn(self, options: Mapping[str, Any]) -> dict[str, Any]:
        child = self._start_child(options)
        self._children[child] = os.path.basename(options["file"])
        self._kernel.extensions["children"].by_pid[child.pid].on_exit.append(self._thread.wake)
        pipes = child.stdin, child.stdout, child.stderr
        for pipe in filter(None, pipes):
            os.set_blocking(pipe.fileno(), False)
        return {"pid": child.pid, "streams": [pipe and self._add(_Stream(pipe)) for pipe in pipes]}

    def run(self, options: Mapping[str, Any], data: str, timeout: float | None, signal: int) -> dict[str, Any]:
        """`spawnSync`: the whole process waits, and the simulation goes on."""
        child, error = self._start_child(options), 0
        try:
            output = child.communicate(b64decode(data) if child.stdin else None, timeout and timeout / 1000)
        except subprocess.TimeoutExpired as expired:
            child.send_signal(signal)
            child.wait()
            output, error = (expired.stdout or b"", expired.stderr or b""), -errno.ETIMEDOUT
        printed = [None if one is None else b64encode(one).decode() for one in output]
        return {"pid": child.pid, "code": child.returncode, "output": printed, "error": error}

    def kill(self, target: int, signal: int) -> int:
        if abs(target) < FIRST_PID and signal:
            self.unsupported("a signal to a process that it did not start")
        os.kill(target, signal)
        return 0

    def _start_child(self, options: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
        if set(options["stdio"][3:]) - {"ignore"}:
            self.unsupported("`fork`, or a child with more than three pipes")
        with ExitStack() as files:
            stdin, stdout, stderr = (
                self._child_end(end, mode, files) for end, mode in zip(options["stdio"], "raa", strict=False)
            )
            return subprocess.Popen(
                options["args"],
                executable=options["file"],
                bufsize=0,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=options["cwd"],
                env=dict(pair.partition("=")[::2] for pair in options["env"]),
                start_new_session=options["detached"],
            )

    def _child_end(self, end: int | str, mode: str, files: ExitStack) -> Any:
        """`end` is the id of a stream, a word, or the path of a file that the subject has open."""
        if isinstance(end, int):
            return self._streams[end].file if end in self._streams else None
        words = {"pipe": subprocess.PIPE, "ignore": subprocess.DEVNULL, "inherit": None}
        if end in words:
            return words[end]
        if not (os.path.isfile(end) or end == os.devnull):
            self.unsupported("a child that is given a descriptor other than a file's")
        return files.enter_context(io.FileIO(end, mode))

    # Waiting.

    def _now(self) -> int:
        return _milliseconds(self._kernel.now)

    def sleep_until(self, milliseconds: int) -> None:
        while self._now() < milliseconds:
            self._thread.park(_seconds(milliseconds) - self._kernel.now)

    def _add(self, stream: _Stream) -> int:
        self._streams[number := next(self._ids)] = stream
        return number

    def _wanted(self, reading: Sequence[int]) -> dict[int, int]:
        return {
            stream.file.fileno(): events
            for number, stream in self._streams.items()
            if (events := (number in reading) * EVENT_READ | bool(stream.is_connecting or stream.unsent) * EVENT_WRITE)
        }

    def _take_events(self, reading: Sequence[int], ready: Mapping[int, int]) -> list[Event]:
        events: list[Event] = []
        for number, stream in list(self._streams.items()):
            found = ready.get(stream.file.fileno(), 0)
            if found & EVENT_WRITE and (status := _error_or(_finish_writing, stream)) <= 0:
                events.append((number, "writable", status))
            if found & EVENT_READ:
                events.append((number, *self._read(stream)))
        for child in [child for child in self._children if child.poll() is not None]:
            del self._children[child]
            position = 0 if self._kernel.extensions["children"].exits_come_first else len(events)
            events.insert(position, (child.pid, "exit", child.returncode))
        if self._stdin and _STDIN in reading:
            events.append((_STDIN, "data", b64encode(self._stdin).decode()))
            self._stdin.clear()
        return events

    def _read(self, stream: _Stream) -> tuple[str, Any]:
        file = stream.file
        if stream.is_listening:
            (connection := file.accept()[0]).setblocking(False)
            return "connection", self._add(_Stream(connection))
        try:
            data = file.recv(_PIECE_BYTES) if isinstance(file, socket.socket) else os.read(file.fileno(), _PIECE_BYTES)
        except OSError as error:
            return "end", _code(error)
        return ("data", b64encode(data).decode()) if data else ("end", 0)


@contextmanager
def _new_socket(address: list[Any] | str) -> Iterator[tuple[socket.socket, Any]]:
    """With the address as the socket takes it. It is closed only after an error."""
    is_path = isinstance(address, str)
    with ExitStack() as on_error:
        sock = on_error.enter_context(socket.socket(socket.AF_UNIX if is_path else socket.AF_INET))
        sock.setblocking(False)
        yield sock, address if is_path else tuple(address)
        on_error.pop_all()


def _finish_writing(stream: _Stream) -> int:
    if stream.is_connecting:
        stream.is_connecting = False
        return -int(stream.file.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
    return _flush(stream)


def _flush(stream: _Stream) -> int:
    file, unsent, stream.unsent = stream.file, stream.unsent, b""
    with suppress(BlockingIOError):
        while unsent:
            unsent = unsent[file.send(unsent) if isinstance(file, socket.socket) else os.write(file.fileno(), unsent) :]
    stream.unsent = unsent
    return len(unsent)


def _error_or(action: Callable[[_Stream], int], stream: _Stream) -> int:
    try:
        return action(stream)
    except OSError as error:
        return _code(error)


def _code(error: OSError) -> int:
    """A refusal of ours has no number."""
    return -(error.errno or errno.EACCES)


def _milliseconds(kernel_seconds: float) -> int:
    return math.floor((BOOT_SECONDS + kernel_seconds) * 1000 + _ROUNDING_MILLISECONDS)


def _seconds(milliseconds: int) -> float:
    return milliseconds / 1000 - BOOT_SECONDS
