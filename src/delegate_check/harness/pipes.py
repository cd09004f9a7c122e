"""The gateway's part for a child process: applies the armed faults to its start, and to each of its writes."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from signal import SIGKILL

from .faults import CHILD_START, MESSAGE, PROCESS_FAULTS, Fault
from .gateway import Gateway, seconds_of
from .program_endings import Kill
from .programs import Invocation, Program

LARGE_BYTES = 300_000
"""More than a pipe holds, and than the 64 KiB at which asyncio's `readline` gives up."""
_FLOOD_LINE = b"DEBUG telemetry: the exporter is busy, so this batch is kept for later\n"
_BETWEEN_READS_SECONDS = 0.05
_JOIN_SECONDS = 0.5
"""The parent may be waiting for the first of the two lines before it causes the second."""


class Pipes:
    """One run of a program. While a fault holds a write back, the later ones queue behind it."""

    def __init__(self, gateway: Gateway, worker: str, backend: str, name: str) -> None:
        self._gateway, self._worker, self._backend, self._name = gateway, worker, backend, name
        self._waiting: deque[bytes] = deque()
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._messages = 0
        self._held_line = b""
        self._is_over = False
        self.was_killed = False
        self.was_stalled = False

    async def run(self, program: Program, invocation: Invocation) -> int:
        """The exit code, or minus the signal with which a fault killed the program."""
        task = asyncio.current_task()
        assert task is not None
        self._task, self._invocation = task, invocation
        try:
            if fault := self._strike(CHILD_START, "its start"):
                self._apply(fault, b"")
            await self._flowing.wait()
            code = 0 if self.was_killed else await program(replace(invocation, write_stdout=self._write))
            while not self._flowing.is_set():
                await self._flowing.wait()
            self._release_held_line()
            if self.was_killed:
                await asyncio.sleep(0)  # The cancellation may still be on its way.
        except asyncio.CancelledError:
            if not self.was_killed:
                raise
        finally:
            self._is_over = True
        return -SIGKILL if self.was_killed else code

    def kill(self) -> None:
        self.was_killed = True
        Kill(SIGKILL).send(self._task)

    def _strike(self, label: str, place: str) -> Fault | None:
        impossible = () if self._invocation.leave_grandchild else ("held-pipe",)
        where = f"{place} of {self._name}".removeprefix("its ")
        fault = self._gateway.faults.strike(label, self._worker, self._backend, place=where, impossible=impossible)
        if fault:
            self._gateway.trace.add("note", f"{self._name}, at {place}: {fault}", self._worker).fault = fault.kind
        return fault

    def _write(self, data: bytes) -> None:
        if data:
            self._waiting.append(data)
            self._drain()

    def _drain(self) -> None:
        while self._waiting and self._flowing.is_set() and not self.was_killed:
            data = self._waiting.popleft()
            self._messages += 1
            if not self._is_over and (fault := self._strike(MESSAGE, f"message {self._messages}")):
                self._apply(fault, data)
            else:
                self._send(data)

    def _send(self, data: bytes) -> None:
        held, self._held_line = self._held_line, b""
        if held or data:
            self._invocation.write_stdout(held + data)

    def _release_held_line(self) -> None:
        self._send(b"")

    def _apply(self, fault: Fault, data: bytes) -> None:
        later = asyncio.get_running_loop().call_later
        match fault.kind:
            case "kill" | "cut-line":
                self._send(data[: _split_point(data)] if fault.kind == "cut-line" else data if fault.after else b"")
                self.kill()
            case "stall":
                self.was_stalled = True
                self._gateway.on_heal.append(self._hold(data))
            case "delay":
                later(seconds_of(fault), self._hold(data))
            case "split-line":
                self._send(data[: _split_point(data)])
                later(_BETWEEN_READS_SECONDS, self._hold(data[_split_point(data) :]))
            case "join-lines":
                self._held_line += data
                later(_JOIN_SECONDS, self._release_held_line)
            case "long-line":  # Blanks at its end change neither JSON nor text.
                self._send(data.removesuffix(b"\n") + b" " * LARGE_BYTES + b"\n" if data.endswith(b"\n") else data)
            case "flood":
                self._invocation.write_stderr(_FLOOD_LINE * (LARGE_BYTES // len(_FLOOD_LINE)))
                self._send(data)
            case "held-pipe":
                assert self._invocation.leave_grandchild is not None
                self._invocation.leave_grandchild()
            case _:
                assert fault.kind in PROCESS_FAULTS
                self._gateway.hit_process(fault, self._worker)
                self._send(data)

    def _hold(self, data: bytes) -> Callable[[], None]:
        """Stop the output. Gives the function that sends `data`, and then all that has queued behind it."""
        self._flowing.clear()

        def release() -> None:
            if not self._is_over:
                self._send(data)
                self._flowing.set()
                self._drain()

        return release


def _split_point(data: bytes) -> int:
    """Inside the first character of several bytes, or else in the middle."""
    return next((index + 1 for index, byte in enumerate(data) if byte >= 0xC0), len(data) // 2)
