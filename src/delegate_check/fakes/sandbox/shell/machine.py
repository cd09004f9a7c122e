"""What the shells of one sandbox share: files, programs and processes."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.harness.process_table import list_as_child, running_as
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Program

MAX_PROCESSES = 2000
MAX_WAIT_SECONDS = 30 * 24 * 3600
KILLED_BY_SIGNAL = 128

Output = Callable[[bytes], None]


def now() -> float:
    return asyncio.get_running_loop().time()


class Bell:
    """Wakes whoever waits for something to change."""

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] = []

    def ring(self, *_: object) -> None:
        while self._waiters:
            self._waiters.pop(0).set_result(None)

    async def wait(self, until: float = math.inf) -> bool:
        """False if it has not rung by that time on the loop's clock."""
        rung = asyncio.get_running_loop().create_future()
        self._waiters.append(rung)
        try:
            await asyncio.wait([rung], timeout=None if until == math.inf else min(until - now(), MAX_WAIT_SECONDS))
        finally:
            if not rung.done():
                self._waiters.remove(rung)
        return rung.done()


@dataclass(eq=False)
class Process:
    pid: int
    group: int
    argv: list[str]
    parent: "Process | None" = None
    ignored: frozenset[int] = frozenset()
    """Signals that do nothing to it. Its children inherit them."""
    outputs: tuple[Output, ...] = ()
    """What it keeps open. A pipe does not end while a process has it here."""
    background: bool = False
    disowned: bool = False
    signal: int = 0
    task: asyncio.Task[int] = field(init=False)

    async def wait(self) -> int:
        """The exit code. Killing the one who waits leaves this process alive, as it does a real child."""
        await asyncio.wait([self.task])
        return self.exit_code

    @property
    def exit_code(self) -> int:
        return KILLED_BY_SIGNAL + self.signal if self.task.cancelled() else self.task.result()

    def is_below(self, ancestor: "Process") -> bool:
        """Whether `ancestor` started it, with nothing between them put in the background."""
        return self is ancestor or bool(self.parent and not self.background and self.parent.is_below(ancestor))


class Listed(NamedTuple):
    pid: int
    group: int
    parent_pid: int
    argv: Sequence[str]


class Machine:
    sh_is_dash = True
    is_local = False
    """Its files are the host's, among which are the real programs that ours stand in for."""

    def __init__(self, programs: Mapping[str, Program]) -> None:
        self.programs = dict(programs)
        self.files = MemoryFiles()
        self.processes: dict[int, Process] = {}
        self.gaps: list[str] = []
        """What was asked for that a real machine has and this one does not."""
        self.tasks: list[str] = []
        """Texts that ought to stay data wherever a command line holds them."""
        self.notes: list[str] = []
        """A sentence for each rule of the real machine that has just cost the subject something."""
        self.signals_sent = 0
        self.serial_numbers = itertools.count(100)
        self._outputs_changed = Bell()

    def spawn(
        self, parent: Process | None, body: Callable[[Process], Awaitable[int]], pid: int | None = None
    ) -> Process:
        """Without `parent`, the process leads a new group."""
        if len(self.processes) >= MAX_PROCESSES:
            raise NotModelled(f"over {MAX_PROCESSES} processes at once")
        pid = pid or next(self.serial_numbers)
        process = Process(pid, parent.group, parent.argv, parent, parent.ignored) if parent else Process(pid, pid, [])
        self.processes[pid] = process

        async def run() -> int:
            running_as.set(listed)
            try:
                return await body(process)
            except Exception as error:
                # Nobody may be waiting for this process, and our own fault must not read as the subject's.
                self.gaps.append(f"`{' '.join(process.argv)[:60]}`, which met {error!r:.100}")
                raise

        def note_signal(task: asyncio.Task[int]) -> None:
            process.signal = process.signal or Kill.that_ended(task)  # A scenario's signal does not come through us.

        process.task = asyncio.ensure_future(run())
        process.task.add_done_callback(note_signal)
        listed = list_as_child(
            process, process.task, lambda kill: self.signal(process, kill.signal, with_children=kill.whole_group)
        )
        process.task.add_done_callback(lambda _: self.processes.pop(pid))
        process.task.add_done_callback(self._outputs_changed.ring)
        return process

    def hold(self, process: Process, *outputs: Output) -> None:
        process.outputs = outputs
        self._outputs_changed.ring()

    async def released(self, *outputs: Output) -> None:
        """Waits as the reader of a pipe does: until no process could write to it any more."""
        while any(output in process.outputs for process in self.processes.values() for output in outputs):
            await self._outputs_changed.wait()

    def find(self, target: int) -> list[Process]:
        """A process, or for a negative number a group, as `kill` reads it."""
        running = (process for process in self.processes.values() if not process.task.done())
        return [process for process in running if target in (process.pid, -process.group)]

    def send(self, target: int, signal: int) -> bool:
        """As `kill` does. False if there is no such process. On the subject's machine it sees all that are there."""
        if sender := running_as.get():
            try:
                sender.table.signal(target, signal)
            except ProcessLookupError:
                return False
            return True
        found = bool(self.find(target))
        if signal:
            self.kill(target, signal)
        return found

    def listing(self) -> list[Listed]:
        if reader := running_as.get():
            table = reader.table
            return [
                Listed(pid, table.group_of(entry), entry.parent_pid, entry.process.argv)
                for pid, entry in table.living().items()
            ]
        return [
            Listed(one.pid, one.group, one.parent.pid if one.parent else 1, one.argv) for one in self.processes.values()
        ]

    def runs_below(self, task: "asyncio.Task[Any] | None", ancestor: Process) -> bool:
        return any(process.task is task and process.is_below(ancestor) for process in self.processes.values())

    def kill(self, target: int, signal: int) -> None:
        for process in self.find(target):
            self.signal(process, signal, with_children=target < 0)

    def signal(self, process: Process, signal: int, *, with_children: bool) -> None:
        if signal not in process.ignored:
            self.signals_sent += 1
            process.signal = signal
            Kill(signal, whole_group=with_children).send(process.task)
