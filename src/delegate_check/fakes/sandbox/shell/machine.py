"""What the shells of one sandbox share: files, programs and processes."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Program

MAX_PROCESSES = 2000
KILLED_BY_SIGNAL = 128


@dataclass(eq=False)
class Process:
    pid: int
    group: int
    argv: list[str]
    foreground_of: "Process | None" = None
    """The session's command that it is a part of, unless it was put in the background there."""
    signal: int = 0
    parent_pid: int = 1
    task: asyncio.Task[int] = field(init=False)

    async def wait(self) -> int:
        """The exit code. Killing the one who waits leaves this process alive, as it does a real child."""
        await asyncio.wait([self.task])
        return self.exit_code

    @property
    def exit_code(self) -> int:
        return KILLED_BY_SIGNAL + self.signal if self.task.cancelled() else self.task.result()


class Machine:
    def __init__(self, programs: Mapping[str, Program]) -> None:
        self.programs = dict(programs)
        self.files = MemoryFiles()
        self.processes: dict[int, Process] = {}
        self.gaps: list[str] = []
        """What was asked for that a real machine has and this one does not."""
        self.tasks: list[str] = []
        """Texts that ought to stay data wherever a command line holds them."""
        self.leaks: list[str] = []
        """A sentence for each command line in which one of `tasks` became shell syntax."""
        self.signals_sent = 0
        self.serial_numbers = itertools.count(100)

    def spawn(self, parent: Process | None, body: Callable[[Process], Awaitable[int]]) -> Process:
        """Without `parent`, the process leads a new group."""
        if len(self.processes) >= MAX_PROCESSES:
            raise NotModelled(f"over {MAX_PROCESSES} processes at once")
        pid = next(self.serial_numbers)
        process = self.processes[pid] = Process(pid, pid, ["bash"])
        if parent:
            process.parent_pid = parent.pid
            process.group, process.argv, process.foreground_of = (
                parent.group,
                parent.argv,
                parent.foreground_of or parent,
            )

        async def run() -> int:
            return await body(process)

        process.task = asyncio.ensure_future(run())
        process.task.add_done_callback(lambda _: self.processes.pop(pid))
        return process

    def find(self, target: int) -> list[Process]:
        """A process, or for a negative number a group, as `kill` reads it."""
        running = (process for process in self.processes.values() if not process.task.done())
        return [process for process in running if target in (process.pid, -process.group)]

    def kill(self, target: int, signal: int) -> None:
        for process in self.find(target):
            self.signal(process, signal, with_children=target < 0)

    def kill_foreground(self, command: Process, signal: int) -> None:
        for process in self.processes.values():
            if command in (process, process.foreground_of):
                self.signal(process, signal, with_children=True)

    def signal(self, process: Process, signal: int, *, with_children: bool) -> None:
        self.signals_sent += 1
        process.signal = signal
        Kill(signal, whole_group=with_children).send(process.task)
