"""The real Node process behind a simulated one. It runs only between our reply and its next system call."""

import json
import os
import re
import select
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..confinement.inside import writable_root
from ..kernel import Kernel, Killed, this_thread
from ..process_groups import Janitor, spawn
from ..watchdog import POLL_SECONDS

PRELOAD = Path(__file__).parent / "preload" / "index.cjs"
_READ_BYTES = 2**20
_MAX_OUTPUT_BYTES = 2**25
"""Between two system calls. Twice the longest answer, so that one which is too long is still seen to be."""
_LOOKS_FOR_A_STACK = 8
_EXIT_POLL_SECONDS = 0.001
_FRAME = re.compile(r"^ +at (?:(.*) \()?(?:file://)?(/.*?):(\d+):\d+\)?$", re.MULTILINE)
_real_poll, _real_read = select.poll, os.read


class Exited(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


class NeverYields(Exception):
    """`stack` has the file, line and function of each frame, the innermost first. None if no JavaScript was running."""

    def __init__(self, stack: list[tuple[str, int, str]] | None) -> None:
        self.stack = stack


class NodeProcess:
    def __init__(self, command: Sequence[str], kernel: Kernel) -> None:
        """`command` begins with Node itself."""
        self.stdout, self.stderr = bytearray(), bytearray()
        self._kernel, self._request = kernel, bytearray()
        self._turn, self._turn_began_at = -1, 0.0
        self._busy_since: float | None = None
        node, *arguments = command
        with _outside_the_simulation(), ExitStack() as theirs, ExitStack() as ours:
            control = [end.detach() for end in socket.socketpair()]
            pipes = control, os.pipe(), os.pipe()
            for our_end, their_end in pipes:
                ours.callback(os.close, our_end)
                theirs.callback(os.close, their_end)
            words = [node, "--expose-internals", "--require", str(PRELOAD), *arguments]
            self._process = spawn(words, _variables(kernel), [their_end for _, their_end in pipes])
            _janitor(os.getpid()).watch(self._process)
            self._descriptors = ours.pop_all()
        self._control = control[0]
        self._buffers = dict(zip((pipe[0] for pipe in pipes), (self._request, self.stdout, self.stderr), strict=True))
        self._poller = _real_poll()
        for descriptor in self._buffers:
            self._poller.register(descriptor, select.POLLIN)

    def _busy_seconds(self) -> float:
        """A clock of real time that stands still while the process waits for a core, as on a crowded machine."""
        waited_nanoseconds = 0
        with _outside_the_simulation(), suppress(OSError, ValueError, IndexError):
            for statistics in Path(f"/proc/{self._process.pid}/task").glob("*/schedstat"):
                waited_nanoseconds += int(statistics.read_text().split()[1])
        return os.times().elapsed - waited_nanoseconds / 1e9

    def next_call(self, patience_seconds: float) -> list[Any]:
        """All that it printed before the call is then in `stdout` and `stderr`."""
        while not self._request.endswith(b"\n"):
            self._check_patience(patience_seconds)
            if not self._read(POLL_SECONDS if self._control in self._buffers else _EXIT_POLL_SECONDS):
                self._check_alive()
        while self._read(0):
            pass
        call: list[Any] = json.loads(self._request)
        self._request.clear()
        return call

    def reply(self, *values: Any) -> None:
        unsent = memoryview(json.dumps(values).encode() + b"\n")
        with suppress(ConnectionError):  # The next read finds that it has ended.
            while unsent:
                unsent = unsent[os.write(self._control, unsent) :]

    def _interrupt(self) -> NeverYields:
        """SIGINT makes it print its stack and end."""
        self.stderr.clear()
        os.kill(self._process.pid, signal.SIGINT)
        for _ in range(_LOOKS_FOR_A_STACK):
            while self._read(POLL_SECONDS) and self._control in self._buffers:
                del self.stderr[:-_READ_BYTES]
            if self._control not in self._buffers:
                break
        printed = self.stderr.decode(errors="replace").partition("KEYBOARD_INTERRUPT")[2]
        stack = [(file, int(line), function or "<anonymous>") for function, file, line in _FRAME.findall(printed)]
        return NeverYields(stack if " at " in printed else None)

    def kill(self) -> None:
        with _outside_the_simulation():
            _janitor(os.getpid()).end(self._process)
        self._descriptors.close()

    def _read(self, seconds: float) -> bool:
        ready = self._poller.poll(seconds * 1000)
        for descriptor, _ in ready:
            data = b""
            with suppress(ConnectionError):
                data = _real_read(descriptor, _READ_BYTES)
            if not data:
                self._poller.unregister(descriptor)
                del self._buffers[descriptor]
            elif descriptor == self._control or len(self._buffers[descriptor]) < _MAX_OUTPUT_BYTES:
                self._buffers[descriptor] += data
        return bool(ready)

    def _check_patience(self, patience_seconds: float) -> None:
        """It is measured for a whole turn, since an endless loop may make system calls."""
        if self._kernel.has_ended:
            raise Killed
        if self._turn != self._kernel.turns:
            self._turn, self._turn_began_at, self._busy_since = self._kernel.turns, os.times().elapsed, None
        elif os.times().elapsed - self._turn_began_at >= POLL_SECONDS:
            self._busy_since = self._busy_since or self._busy_seconds()
            if self._busy_seconds() - self._busy_since >= patience_seconds:
                raise self._interrupt()

    def _check_alive(self) -> None:
        with _outside_the_simulation():
            code = self._process.poll()
        if code is not None:
            while self._read(0):
                pass
            raise Exited(code)


def _variables(kernel: Kernel) -> dict[str, str]:
    variables = {"NODE_COMPILE_CACHE": os.path.join(writable_root(), "node-compile-cache"), **os.environ}
    # A Python subject finds the fake programs with `shutil.which`. Node's libraries search PATH themselves.
    if children := kernel.extensions.get("children"):
        [folder] = {os.path.dirname(children.path_of(name)) for name in children.programs}
        variables["PATH"] = os.pathsep.join([*os.get_exec_path(), folder])
    return variables


@cache
def _janitor(pid: int) -> Janitor:
    """A process that was forked needs its own. It ends when that process does."""
    return Janitor()


@contextmanager
def _outside_the_simulation() -> Iterator[None]:
    simulated, this_thread.simulated = this_thread.simulated, None
    try:
        yield
    finally:
        this_thread.simulated = simulated
