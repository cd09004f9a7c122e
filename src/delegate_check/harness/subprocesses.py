"""Children of a simulated subject: fake programs that run on the harness's loop, in virtual time.

Only starting, waiting and signalling are replaced. The pipes are real, and so is everything that `subprocess` and
asyncio build on them, down to a full pipe that blocks and a line that is too long for a `StreamReader`.
"""

import asyncio
import dataclasses
import errno
import io
import os
import select
import selectors
import shutil
import subprocess
import tempfile
from asyncio import unix_events
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM
from typing import Any

from .agent_redirect import arguments_by_name, command_of
from .faults import PROGRAM_START
from .kernel import Kernel, Process, SimulatedThread, checkpoint, this_thread
from .launchers import PROGRAM_OF_PACKAGE, find_agent
from .loop import SimulatedLoop, SimulatedSelector, wait_for_descriptors
from .patches.identity import FIRST_PID, kill
from .patches.registry import replace, simulates
from .process_files import ProcessFiles
from .process_table import SUBJECT_GROUP, Entry, ProcessTable, running_as
from .program_endings import Kill
from .program_io import run_on_descriptors
from .programs import MAX_ARGUMENT_BYTES, Invocation, Program

_FATAL_SIGNALS = (SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM)
_real_which, _real_killpg, _real_getpgid = shutil.which, os.killpg, os.getpgid
_real_read, _real_waitpid = os.read, os.waitpid
_real_execute_child = subprocess.Popen._execute_child  # type: ignore[attr-defined]


class Child:
    def __init__(self, pid: int, group: int, argv: list[str], descriptors: list[int]) -> None:
        self.pid, self.group, self.argv, self.descriptors = pid, group, argv, descriptors
        self.parent_pid = parent.process.pid if (parent := running_as.get()) else os.getpid()
        self.exit_code: int | None = None
        self.on_exit: list[Callable[[], object]] = []
        self.task: asyncio.Task[int]
        self.signal = 0

    def close_descriptors(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def kill(self, kill: Kill) -> None:
        self.signal = kill.signal
        kill.send(self.task)


class Children:
    """Built on the harness's loop. From then on the subjects of `kernel` can start `programs`, by name or by path."""

    def __init__(
        self, kernel: Kernel, programs: Mapping[str, Program], on_defect: Callable[[BaseException], None]
    ) -> None:
        self.programs, self.on_defect = programs, on_defect
        self.by_pid: dict[int, Child] = {}
        self.exits_come_first = False
        """Node hears of an exit before the output that is still in the pipe, as when several children end at once."""
        self.loop = asyncio.get_running_loop()
        assert this_thread.simulated is not None
        self._harness = this_thread.simulated.process
        self.table = ProcessTable()
        ProcessFiles(kernel, self.table, lambda: self._folder)
        kernel.extensions.update(children=self, start_subprocess=_start_for_asyncio)

    def start(self, argv: list[str], env: dict[str, str], cwd: str, descriptors: list[int], leads: bool) -> Child:
        pid = SUBJECT_GROUP + 1 + len(self.by_pid)
        child = self.by_pid[pid] = Child(pid, pid if leads else SUBJECT_GROUP, argv, descriptors)
        entry = Entry(self.table, child, child.parent_pid, env, cwd, child.kill, lambda: child.exit_code is None)
        self.table.entries[pid] = entry

        def program(invocation: Invocation) -> Awaitable[int]:
            running_as.set(entry)
            return self.programs[os.path.basename(argv[0])](dataclasses.replace(invocation, pid=pid))

        def begin() -> None:
            child.task = self.loop.create_task(run_on_descriptors(program, argv, env, cwd, descriptors))
            child.task.add_done_callback(end)

        def end(task: asyncio.Task[int]) -> None:
            if not task.cancelled() and (error := task.exception()):
                return self.on_defect(error)
            child.exit_code = -(child.signal or Kill.that_ended(task)) if task.cancelled() else task.result()
            child.close_descriptors()
            for notify in child.on_exit:
                notify()
            return None

        self._harness.on_crash(child.close_descriptors)
        self.loop.call_soon_threadsafe(begin)
        return child

    def path_of(self, name: str) -> str:
        """A file that passes a caller's look at it. It is never executed, since a fake is started by its name."""
        path = Path(self._folder, name)
        if not path.exists():  # Callers remember what they have learnt of a program by its time of change.
            path.touch(mode=0o755)
        return str(path)

    @cached_property
    def _folder(self) -> str:
        folder = tempfile.mkdtemp(prefix="bin-")
        self._harness.on_crash(lambda: shutil.rmtree(folder, ignore_errors=True))
        return folder

    def signal(self, target: int, signal: int) -> None:
        """`target` is a process or, if negative, a group."""
        self.table.signal(target, signal)

    def resolve(self, argv: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]] | None:
        """What to start for a command line. None if we have no such program."""
        agents = self.programs.keys() & PROGRAM_OF_PACKAGE.values()
        return find_agent(argv, env, agents) or ((argv, env) if os.path.basename(argv[0]) in self.programs else None)


def _children(thread: SimulatedThread) -> Children | None:
    return thread.kernel.extensions.get("children")


class _PipeEnd(io.FileIO):
    """Waits by giving up the simulation's turn, where a plain file would block the whole simulation."""

    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # type: ignore[assignment]

    def readinto(self, buffer: Any) -> int | None:
        self._wait(selectors.EVENT_READ)
        return super().readinto(buffer)

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), select.PIPE_BUF):
            self._wait(selectors.EVENT_WRITE)
            super().write(view[start : start + select.PIPE_BUF])
        return len(view)

    def _wait(self, event: int) -> None:
        thread = this_thread.simulated
        if thread is None:
            raise BrokenPipeError(errno.EPIPE, "The simulation has ended.")
        while not wait_for_descriptors(thread, {self.fileno(): event}, None):
            pass


def _with_simulated_waits(stream: Any, owner: Process) -> Any:
    """The same pipe, buffered and decoded as `stream` is."""
    binary = getattr(stream, "buffer", stream)
    raw = _PipeEnd(os.dup(stream.fileno()), "w" if stream.writable() else "r")
    owner.on_crash(raw.close)
    wrapped = raw if isinstance(binary, io.FileIO) else type(binary)(raw)
    if isinstance(stream, io.TextIOWrapper):
        flushing = {"line_buffering": stream.line_buffering, "write_through": stream.write_through}
        wrapped = io.TextIOWrapper(wrapped, stream.encoding, stream.errors, **flushing)  # type: ignore[arg-type]
    stream.close()
    return wrapped


@simulates(subprocess.Popen, "_execute_child")
def _execute_child(thread: SimulatedThread, popen: Any, *values: Any) -> None:
    given, children = arguments_by_name(_real_execute_child, values), _children(thread)
    if children is None or not (resolved := children.resolve(*command_of(given))):
        return _real_execute_child(popen, *values)  # type: ignore[no-any-return]  # The guard refuses it.
    (argv, env), cwd = resolved, os.path.abspath(os.fsdecode(given["cwd"] or "."))
    _check_as_exec_would(argv, cwd)
    checkpoint(PROGRAM_START, f"starting {os.path.basename(argv[0])}")
    # An inherited output leads nowhere. An inherited input stays open, as under a terminal or an MCP client.
    ends = [given[name] for name in ("p2cread", "c2pwrite", "errwrite")]
    descriptors = [os.dup(end) if end > 2 else os.open(os.devnull, os.O_RDWR) for end in ends]
    if ends[0] <= 0:
        os.close(descriptors[0])
        descriptors[0], never_written = os.pipe()
        thread.kernel.harness.on_crash(lambda: os.close(never_written))
    popen._close_pipe_fds(
        *(given[name] for name in ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"))
    )
    for name in ("stdin", "stdout", "stderr"):
        if stream := getattr(popen, name):
            setattr(popen, name, _with_simulated_waits(stream, thread.process))
    leads = given["start_new_session"] or given["process_group"] == 0 or given["preexec_fn"] in (os.setsid, os.setpgrp)
    _adopt(popen, children.start(argv, env, cwd, descriptors, leads))
    return checkpoint(PROGRAM_START, f"starting {os.path.basename(argv[0])}", after=True)


def _check_as_exec_would(argv: list[str], cwd: str) -> None:
    if any("\0" in word for word in argv):
        raise ValueError("embedded null byte")
    if any(len(os.fsencode(word)) >= MAX_ARGUMENT_BYTES for word in argv):
        raise OSError(errno.E2BIG, os.strerror(errno.E2BIG), argv[0])
    if not os.path.isdir(cwd):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), cwd)


def _adopt(popen: Any, child: Child) -> None:
    def poll(**ignored: Any) -> int | None:
        popen.returncode = child.exit_code
        return child.exit_code

    def wait(timeout: float | None) -> int | None:
        if thread := this_thread.simulated:
            child.on_exit.append(thread.wake)
            if not thread.wait_until(lambda: child.exit_code is not None, timeout):
                raise subprocess.TimeoutExpired(popen.args, timeout or 0)
        return poll()

    popen.pid, popen._internal_poll, popen._wait = child.pid, poll, wait


async def _start_for_asyncio(loop: SimulatedLoop, protocol: Any, *args: Any, **options: Any) -> Any:
    connected = loop.create_future()
    transport = unix_events._UnixSubprocessTransport(loop, protocol, *args, waiter=connected, **options)  # type: ignore[attr-defined]
    child = loop._kernel.extensions["children"].by_pid[transport.get_pid()]

    def exited() -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(transport._process_exited, child.exit_code)

    def abandon() -> None:
        """Left open, these would turn to the closed loop whenever the garbage collector got to them."""
        transport._closed = True
        for pipe in filter(None, transport._pipes.values()):
            pipe.pipe._pipe = None

    assert this_thread.simulated is not None
    this_thread.simulated.process.on_crash(abandon)
    if child.exit_code is None:
        child.on_exit.append(exited)
    else:
        exited()
    await connected
    return transport


replace(SimulatedLoop, "_make_read_pipe_transport", unix_events._UnixSelectorEventLoop._make_read_pipe_transport)  # type: ignore[attr-defined]
replace(SimulatedLoop, "_make_write_pipe_transport", unix_events._UnixSelectorEventLoop._make_write_pipe_transport)  # type: ignore[attr-defined]
simulates(subprocess, "_PopenSelector")(lambda thread: SimulatedSelector())


@simulates(os, "kill", everywhere=True)
def _kill(thread: SimulatedThread, target: int, signal: int) -> None:
    children = _children(thread)
    if children is None or abs(target) < SUBJECT_GROUP:
        return kill(thread, target, signal)
    if target == -SUBJECT_GROUP:
        raise thread.kernel.escape("The subject signalled its own process group: its child leads no group of its own.")
    if signal and signal not in _FATAL_SIGNALS:
        raise thread.kernel.escape(f"The subject sent a child signal {signal}, which is not simulated.")
    return children.signal(target, signal)


@simulates(os, "killpg", everywhere=True)
def _killpg(thread: SimulatedThread, group: int, signal: int) -> None:
    return _real_killpg(group, signal) if group < SUBJECT_GROUP else _kill(thread, -group, signal)


@simulates(os, "getpgid", everywhere=True)
def _getpgid(thread: SimulatedThread, pid: int) -> int:
    children = _children(thread)
    if children is None or 0 < pid < FIRST_PID:
        return _real_getpgid(pid)
    os.kill(pid or os.getpid(), 0)
    entry = children.table.entries.get(pid)
    return children.table.group_of(entry) if entry else SUBJECT_GROUP


simulates(os, "getpgrp", everywhere=True)(lambda thread: _getpgid(thread, 0))


@simulates(os, "waitpid", everywhere=True)
def _waitpid(thread: SimulatedThread, pid: int, options: int) -> tuple[int, int]:
    children = _children(thread)
    child = children.by_pid.get(pid) if children else None
    if child is None or child.parent_pid != os.getpid():
        return _real_waitpid(pid, options)
    if not options & os.WNOHANG:
        child.on_exit.append(thread.wake)
        thread.wait_until(lambda: child.exit_code is not None, None)
    if child.exit_code is None:
        return 0, 0
    return pid, -child.exit_code if child.exit_code < 0 else child.exit_code << 8


@simulates(os, "read", everywhere=True)
def _read(thread: SimulatedThread, descriptor: int, size: int) -> bytes:
    """From a terminal or a pipe, a plain read would keep the child that writes there from ever running."""
    children = _children(thread)
    if children and children.by_pid and thread.process is not thread.kernel.harness and os.get_blocking(descriptor):
        while not wait_for_descriptors(thread, {descriptor: selectors.EVENT_READ}, None):
            pass
    return _real_read(descriptor, size)


@simulates(shutil, "which", everywhere=True)
def _which(thread: SimulatedThread, cmd: Any, *args: Any, **options: Any) -> Any:
    children, name = _children(thread), os.path.basename(cmd)
    real = None if children and name in PROGRAM_OF_PACKAGE.values() else _real_which(cmd, *args, **options)
    if real is None and children and (name in children.programs or name == "npx"):
        return os.fspath(cmd) if os.path.dirname(cmd) else children.path_of(name)
    return real
