"""A worker of the loopback runtime: calls go to a real process as JSON lines, and a crash is SIGKILL."""

import asyncio
import codecs
import os
import re
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .gateway import Gateway
from .heartbeat import Death
from .kernel import Stuck
from .process_groups import Janitor, Leader, signal_family
from .protocol import MAX_LINE_BYTES, BadAnswer, call_line, read_answer
from .workers import DriverError, Reply, Worker, settle

_READ_BYTES = 2**20
"""No pipe holds more, so one read empties it."""
_LOOK_SECONDS = 0.2
_EXIT_SECONDS = 2.0
_LAST_OUTPUT_CHARACTERS = 2_000
_KEPT_OUTPUT_CHARACTERS = 50_000
"""Enough for the tracebacks of a crash."""
_QUOTED_CHARACTERS = 300


@dataclass(frozen=True)
class Supervision:
    gateway: Gateway
    janitor: Janitor
    abort: Callable[[BaseException], None]
    silence_seconds: float
    """How long a process may take to start, and a driver may do nothing about a call."""


class ProcessWorker(Worker):
    def __init__(
        self,
        name: str,
        process: Leader,
        pipes: tuple[asyncio.WriteTransport, int, int],
        supervision: Supervision,
        *,
        is_driver: bool,
        is_node: bool = False,
    ) -> None:
        super().__init__(name)
        self._process, self._supervision, self._is_driver = process, supervision, is_driver
        self._is_users_driver = is_driver and not is_node
        self._calls, self._stdout, self._stderr = pipes
        self._trace, self._loop = supervision.gateway.trace, asyncio.get_running_loop()
        self._answers: dict[int, asyncio.Future[Reply]] = {}
        self._open_calls: dict[int, str] = {}
        self._unfinished_line = bytearray()
        self._last_output = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._paused = self._stopping = False
        self._active_at = self._trace.clock()
        self._closed_at: float | None = None
        for descriptor, read in ((self._stdout, self._read_answers), (self._stderr, self._read_output)):
            os.set_blocking(descriptor, False)
            self._loop.add_reader(descriptor, read)
        self._timer = self._loop.call_later(_LOOK_SECONDS, self._look)

    def pause(self) -> None:
        if self.alive:
            self._paused = True
            signal_family(self._process, signal.SIGSTOP)

    def resume(self) -> None:
        if self.alive and self._paused:
            self._paused, self._active_at = False, self._trace.clock()
            signal_family(self._process, signal.SIGCONT)

    def _kill(self) -> None:
        self._timer.cancel()
        self._supervision.janitor.end(self._process)
        self._read_output()
        if not self._calls.is_closing():
            self._calls.abort()
        for descriptor in (self._stdout, self._stderr):
            self._loop.remove_reader(descriptor)
            os.close(descriptor)

    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]:
        number = len(self._answers) + 1
        self._answers[number], self._open_calls[number] = answer, method
        self._active_at = self._trace.clock()
        self._stopping |= method == "stop"
        if not self._calls.is_closing():
            self._calls.write(call_line(number, method, arguments, to_driver=self._is_driver))
        return self._where_it_waits

    def _where_it_waits(self) -> str:
        last_lines = self._last_output.strip().splitlines()[-1:]
        return "its own process" + "".join(f", which last wrote {_quoted(line)}" for line in last_lines)

    def _read(self, descriptor: int) -> bytes | None:
        """None if there is nothing yet. Empty at the end."""
        with suppress(BlockingIOError):
            if not (data := os.read(descriptor, _READ_BYTES)):
                self._loop.remove_reader(descriptor)
            return data
        return None

    def _read_output(self) -> None:
        if text := self._decoder.decode(self._read(self._stderr) or b""):
            self._trace.add_output("output", text, self.name)
            self._last_output = (self._last_output + text)[-_KEPT_OUTPUT_CHARACTERS:]

    def _read_answers(self) -> None:
        data = self._read(self._stdout)
        # What it logged before it answered must be in the trace when the call is judged.
        self._read_output()
        if data == b"" and self._closed_at is None:
            self._closed_at = self._trace.clock()
            self._timer.cancel()
            self._timer = self._loop.call_later(0.01, self._look)
        for piece in (data or b"").splitlines(keepends=True):
            self._unfinished_line += piece
            if len(self._unfinished_line) > MAX_LINE_BYTES:
                self._broke(f"wrote a line of more than {MAX_LINE_BYTES // 2**20} MiB.")
            elif piece.endswith(b"\n"):
                line, self._unfinished_line = bytes(self._unfinished_line).strip(), bytearray()
                if line:
                    self._take(line)
            if not self.alive:
                return

    def _take(self, line: bytes) -> None:
        try:
            number, reply = read_answer(line, self._open_calls, from_driver=self._is_driver)
        except BadAnswer as problem:
            self._broke(f"wrote a line that is not an answer: {_quoted(line.decode(errors='replace'))}. {problem}")
        else:
            del self._open_calls[number]
            settle(self._answers[number], reply)

    def _look(self) -> None:
        """The end of its output does not show every exit, since a child of its may hold the pipe."""
        self._timer = self._loop.call_later(_LOOK_SECONDS, self._look)
        code, now = self._process.poll(), self._trace.clock()
        if code is not None:
            self._read_answers()
        if code is not None or (self._closed_at is not None and now - self._closed_at > _EXIT_SECONDS):
            self._ended(code)
        elif self._is_silent(now):
            method = next(iter(self._open_calls.values()))
            hint = "Does it end each answer with a newline, and flush?" if self._is_users_driver else ""
            limit = f"{self._supervision.silence_seconds:g} s (half of DELEGATE_CHECK_CALL_SECONDS)"
            self._broke(f"did not answer `{method}`, and sent no request for {limit}. {hint}".rstrip())

    def _ended(self, code: int | None) -> None:
        if code is None:
            how = "closed its standard output"
        else:
            how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        method = next(iter(self._open_calls.values()), None)
        if self._stopping:
            self.crash()
        elif code is not None and not self._is_driver and (death := Death.of(code, self._last_output)).lines:
            self.crash()
            self._supervision.abort(Stuck(str(death)))
        else:
            self._broke(f"{how} before it answered `{method}`." if method else f"{how} before it was told to stop.")

    def _is_silent(self, now: float) -> bool:
        """A call that waits on a backend, or rests after a fault, is the adapter's matter, and so a claim's."""
        if not self._open_calls or self._paused or self._stopping:
            return False
        if "start" not in self._open_calls.values() and not self._is_users_driver:
            return False
        requests = self._trace.requests
        active_at = max(self._active_at, requests[-1].seconds if requests else 0)
        if now - active_at < self._supervision.silence_seconds or self._supervision.gateway.faults.fired:
            return False
        return all(request.status is not None for request in requests)

    def _broke(self, what: str) -> None:
        if not self.alive:
            return
        self.crash()
        message = f"The {'driver' if self._is_users_driver else 'worker process'} {what}"
        if self._unfinished_line.strip():
            message += f"\nIts unfinished line: {_quoted(self._unfinished_line[:2_000].decode(errors='replace'))}"
        output = self._last_output.strip()
        if len(output) > _LAST_OUTPUT_CHARACTERS:
            output = "..." + re.sub(r"^[\w-]{0,100}", "", output[-_LAST_OUTPUT_CHARACTERS:])
        message += f"\nIts last output:\n{output}" if output else "\nIt wrote nothing to standard error."
        self._supervision.abort(DriverError(message))


def _quoted(line: str) -> str:
    """Cut between words, because a short piece of a secret could no longer be recognised and hidden."""
    if len(line) <= _QUOTED_CHARACTERS:
        return repr(line)
    return repr(re.sub(r"[\w-]{0,100}$", "", line[:_QUOTED_CHARACTERS], count=1)) + "..."
