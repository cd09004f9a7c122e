"""A worker of the simulated runtime that is a real Node process. It runs only while its thread has the turn."""

import asyncio
import codecs
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..gateway import Gateway
from ..heartbeat import Death, never_yields
from ..isolation import Isolation
from ..kernel import Kernel, SimulatedThread
from ..locations import is_ours
from ..protocol import MAX_LINE_BYTES, BadAnswer, call_line, read_answer
from ..watchdog import REPEAT_HANG_DIVISOR, watchdog_seconds
from ..workers import DriverError, Launch, Reply, Worker, settle
from .process import Exited, NeverYields, NodeProcess
from .system_calls import SystemCalls

_OUTSIDE = (
    "The subject waited for something outside the simulation, such as a native addon's input or output. "
    "Use --runtime loopback."
)
_IMPORT_FACTOR = 3
"""A process's imports get the watchdog's time this often."""
_last_hangs: dict[tuple[str, ...], str] = {}
"""By command. A subject that has hung before is given less time, or each further scenario would wait as long."""


class InterruptedTooSoon(Exception):
    """The shortened wait stopped a subject at a new place, where it may only have been slow. Run the steps again."""


class NodeWorker(Worker):
    def __init__(self, name: str, kernel: Kernel, gateway: Gateway, launch: Launch) -> None:
        super().__init__(name)
        self._kernel, self._process = kernel, kernel.process(name)
        self._process.checkpoint = partial(gateway.checkpoint, name)
        kernel.part(Isolation).add(self._process, launch.env, None)
        self._stdin = bytearray()
        self._answers: dict[int, asyncio.Future[Reply]] = {}
        self._open_calls: dict[int, str] = {}
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._is_stopping = False
        self._thread = SimulatedThread(self._process, partial(self._live, tuple(launch.command)))
        self._process.has_own_watchdog = True
        self._system = SystemCalls(self._thread, self._stdin)

    def pause(self) -> None:
        self._process.pause()

    def resume(self) -> None:
        self._process.resume()

    def step_clock(self, seconds: float) -> None:
        self._process.clock_offset_seconds += seconds

    def _kill(self) -> None:
        self._process.crash()

    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]:
        number = len(self._answers) + 1
        self._answers[number], self._open_calls[number] = answer, method
        self._is_stopping |= method == "stop"
        self._stdin += call_line(number, method, arguments, to_driver=True)
        self._thread.wake()
        return self._system.describe_wait

    def _live(self, command: tuple[str, ...]) -> None:
        node = NodeProcess(command, self._kernel)
        patience_seconds, last_hang = watchdog_seconds(), _last_hangs.get(command)
        self._process.on_crash(node.kill)
        try:
            while True:
                is_starting = "start" in self._open_calls.values()
                factor = _IMPORT_FACTOR if is_starting else 1 / REPEAT_HANG_DIVISOR if last_hang else 1
                at, *call = node.next_call(patience_seconds * factor)
                self._system.sleep_until(at)  # It may have fired timers of its own meanwhile.
                self._take_output(node)
                node.reply(*self._system.perform(*call))
        except Exited as exited:
            self._take_output(node)
            if self._is_stopping:
                self.crash()
            else:
                self._kernel.give_up(self._process, str(Death.of(exited.code, "")))
        except NeverYields as hang:
            place = _place(hang.stack or ())
            if factor < 1 and last_hang != _without_line(place):
                del _last_hangs[command]
                raise InterruptedTooSoon from None
            _last_hangs[command] = _without_line(place)
            if hang.stack is None:
                self._kernel.on_escape(_OUTSIDE)
            self._kernel.give_up(self._process, never_yields(place))

    def _take_output(self, node: NodeProcess) -> None:
        """What it logged before it answered must be in the trace when the call is judged."""
        if node.stderr:
            self._kernel.output(self._process, "output", self._decoder.decode(node.stderr))
            node.stderr.clear()
        *lines, unfinished = node.stdout.split(b"\n")
        node.stdout[:] = unfinished
        if any(len(line) > MAX_LINE_BYTES for line in (*lines, unfinished)):
            raise DriverError(f"The worker process wrote a line of more than {MAX_LINE_BYTES // 2**20} MiB.")
        for line in filter(bytearray.strip, lines):
            try:
                number, reply = read_answer(bytes(line), self._open_calls, from_driver=True)
            except BadAnswer as problem:
                raise DriverError(f"The worker process wrote a line that is not an answer. {problem}") from None
            del self._open_calls[number]
            settle(self._answers[number], reply)


def _place(innermost_first: Sequence[tuple[str, int, str]]) -> str:
    """In the subject's own code if that is on the stack, and otherwise in a library."""
    frames = [frame for frame in innermost_first if not is_ours(frame[0])]
    frames.sort(key=lambda frame: f"{os.sep}node_modules{os.sep}" in frame[0])
    if not frames:
        return "its code"
    file, line, function = frames[0]
    is_compiled = file.endswith("ts") and line <= 2  # tsx puts a whole file on one line.
    return f"{function} ({Path(file).name}{'' if is_compiled else f':{line}'})"


def _without_line(place: str) -> str:
    return place.partition(":")[0]
