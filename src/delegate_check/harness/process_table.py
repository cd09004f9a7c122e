"""The processes below a simulated subject: its children, and whatever those have started."""

import asyncio
import errno
import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from .program_endings import Kill

SUBJECT_GROUP = 5_000_000
"""Ids from here on are above those of any real process, so a stray signal can reach nothing."""
_FIRST_HELPER_PID = 7_000_000


class Described(Protocol):
    """Read at each look, since a process may change its group or become another program."""

    @property
    def pid(self) -> int: ...
    @property
    def group(self) -> int: ...
    @property
    def argv(self) -> Sequence[str]: ...


@dataclass(eq=False)
class Entry:
    table: "ProcessTable"
    process: Described
    parent_pid: int
    env: Mapping[str, str]
    cwd: str
    kill: Callable[[Kill], None]
    is_alive: Callable[[], bool]
    is_reached_through_parent: bool = False
    """A fake program passes a signal for its group on to the processes that it has started itself."""
    started_at: float = field(default_factory=lambda: time.monotonic())


running_as: ContextVar[Entry | None] = ContextVar("running_as", default=None)
"""The process whose program the current task runs. None wherever no subject can see processes."""


class ProcessTable:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.helper_pids = itertools.count(_FIRST_HELPER_PID)
        self._loop = asyncio.get_running_loop()

    def living(self) -> dict[int, Entry]:
        self.entries = {pid: entry for pid, entry in self.entries.items() if entry.is_alive()}
        return self.entries

    def group_of(self, entry: Entry) -> int:
        """A shell takes itself for the leader of a group, though it may be in the subject's."""
        leader = self.entries.get(entry.process.group)
        return (leader or entry).process.group

    def signal(self, target: int, signal: int) -> None:
        """`target` is a process or, if negative, a group."""
        living = self.living()
        found = [entry for pid, entry in living.items() if target in (pid, -self.group_of(entry))]
        if not found:
            raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
        has_leader = -target in living and not living[-target].is_reached_through_parent
        for entry in found if signal else []:
            if not (has_leader and entry.is_reached_through_parent and entry.parent_pid in living):
                self._loop.call_soon_threadsafe(entry.kill, Kill(signal, whole_group=target < 0))


def list_as_child(process: Described, task: "asyncio.Task[Any]", kill: Callable[[Kill], None]) -> Entry | None:
    """For a fake program that has started a process, which the subject may then find and signal."""
    parent = running_as.get()
    if parent is None or process.pid == parent.process.pid:
        return parent
    entry = Entry(parent.table, process, parent.process.pid, parent.env, parent.cwd, kill, lambda: not task.done())
    entry.is_reached_through_parent = True
    parent.table.entries[process.pid] = entry
    return entry


@dataclass(frozen=True)
class _Helper:
    pid: int
    group: int
    argv: Sequence[str]


def list_native_program(task: "asyncio.Task[Any]") -> None:
    """For a program that is really a Node script, whose child does the work and takes the script with it."""
    if script := running_as.get():

        def kill(kill: Kill) -> None:
            if script.is_alive():
                script.kill(Kill(kill.signal))
            task.cancel()

        native = _Helper(next(script.table.helper_pids), script.table.group_of(script), script.process.argv)
        list_as_child(native, task, kill)
