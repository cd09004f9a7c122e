"""Runs jobs in a child process, which a subject may crash or hang without taking anything else with it.

If a simulation kills the child, the job starts again in a new child that is told of the death. Runs repeat exactly, so
it can stop that run one step earlier, and report the whole timeline and the line at which the subject would have died.
"""

import atexit
import ctypes
import faulthandler
import gc
import os
import resource
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

from .confinement import inside
from .confinement.places import full_message, remove
from .confinement.python_calls import store_bytecode
from .confinement.seccomp import Gatekeeper
from .fork_server import shared_modules
from .heartbeat import (
    BEAT,
    HUNG,
    IMPORTING,
    OTHER_WORK,
    PHASE,
    RUN,
    SIMULATING,
    THREAD,
    TURN,
    Death,
    Heartbeat,
    new_counters,
    redirect,
)
from .locations import describe_lines
from .process_groups import descendants
from .simulation import prepared_for_subjects
from .watchdog import POLL_SECONDS, REPEAT_HANG_DIVISOR, watchdog_seconds

MAX_DEATHS = 50
"""The most children that may die in one job."""
_IMPORT_PATIENCE = 3
"""The first import may do real work, such as starting a database, so its timeout is this many times longer."""
_CLEAN_UP_SECONDS = 10.0
_SILENT_SECONDS = 1.0
_SET_CHILD_SUBREAPER = 36


class Died(Exception):
    """The job could not be finished. The message says why."""


class Supervisor:
    """It forks, so its process must have no other threads. On closing, it ends all children of that process."""

    def __init__(self, answer: Callable[[bytes], bytes], *, line: Connection | None, shows_import_output: bool) -> None:
        """`answer` does a job, in the child. If `line` becomes readable during a job, the job is abandoned.

        Without a line, the child is the command itself and keeps the terminal. With one, the child shows what the
        subject prints on import only if `shows_import_output` is set.
        """
        self._answer, self._line, self._shows_import_output = answer, line, shows_import_output
        self._deaths: dict[int, Death] = {}
        self._pid, self._is_busy = 0, False
        self._code: int | None = None
        self._libraries: list[str] = []
        if sys.platform == "linux":  # Adopt what a dead child leaves running, such as a database.
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), *[ctypes.c_ulong(0)] * 3)

    def run(self, job: bytes) -> bytes:
        unexplained = None
        for _ in range(MAX_DEATHS):
            outcome = self._attempt(job)
            if isinstance(outcome, bytes):
                self._is_busy = False
                store_bytecode(self._folder)
                return outcome
            phase, run = self._counters[PHASE], self._counters[RUN]
            self.close()
            self._import_libraries()
            if not outcome.lines and unexplained != (phase, run, outcome):
                unexplained = phase, run, outcome  # It may have been killed from outside, so try once more.
            elif phase == SIMULATING and not (run in self._deaths and self._deaths[run].turn <= outcome.turn):
                self._deaths[run] = outcome
            elif phase == IMPORTING and not outcome.how:
                raise Died(
                    f"The subject does not load: its import does not end, in {describe_lines(outcome.lines)}. "
                    "If it needs longer, set DELEGATE_CHECK_WATCHDOG_SECONDS."
                )
            else:
                raise Died(f"The subject does not load. {outcome}" if phase == IMPORTING else str(outcome))
        raise Died(f"The subject has crashed or hung {MAX_DEATHS} processes in one job. Last: {outcome!s}")

    def pass_on_interrupt(self, number: int, frame: object) -> None:
        """A signal handler. Outside the subject's code, the child can be trusted to shut itself down."""
        if not self._pid or self._counters[PHASE] != OTHER_WORK:
            raise KeyboardInterrupt
        self._signal(signal.SIGTERM)

    def close(self) -> None:
        """End the child and everything that it started, and remove its temporary files."""
        if not self._pid:
            return
        self._child.close()
        if self._is_busy:
            self._signal(signal.SIGTERM)
        started = seen_at = time.monotonic()
        beat = self._counters[BEAT]
        while self._exit_code() is None and (now := time.monotonic()) < started + _CLEAN_UP_SECONDS:
            if self._counters[PHASE] == OTHER_WORK or self._counters[BEAT] != beat:
                seen_at, beat = now, self._counters[BEAT]
            elif now > seen_at + _SILENT_SECONDS:
                break
            time.sleep(0.002)
        self._signal(signal.SIGKILL)
        self._exit_code(0)
        _end_descendants()
        self._gatekeeper.close()
        remove(self._folder)
        self._dump.close()
        self._pid, self._shows_import_output = 0, False

    def _attempt(self, job: bytes) -> bytes | Death:
        watchdog_seconds()  # Validate the setting before anything starts.
        if not self._pid:
            self._start()
        self._is_busy = True
        with suppress(OSError):
            self._child.send_bytes(job)
        while isinstance(message := self._next_message(), inside.Question):
            if self._line:
                self._line.send(message)
            self._child.send_bytes(self._line.recv_bytes() if self._line else message.answer())
        return message

    def _next_message(self) -> bytes | Death | inside.Question:
        patience_seconds, progress, still_seconds = watchdog_seconds(), None, 0.0
        # Also poll for the child's exit: its end of the pipe may stay open in a process that it started.
        lines = [self._child, *filter(None, [self._line])]
        while not (ready := wait(lines, POLL_SECONDS)) and self._exit_code() is None:
            counters = self._counters
            if counters[PHASE] == OTHER_WORK or (counters[BEAT], counters[TURN]) != progress:
                progress, still_seconds = (counters[BEAT], counters[TURN]), 0.0
                continue
            still_seconds += POLL_SECONDS
            is_late = still_seconds >= patience_seconds * (_IMPORT_PATIENCE if counters[PHASE] == IMPORTING else 1)
            known = [death.lines[:1] for death in self._deaths.values() if not death.how]
            if is_late or (known and still_seconds >= patience_seconds / REPEAT_HANG_DIVISOR):
                self._signal(signal.SIGUSR1)
                time.sleep(POLL_SECONDS / 2)
                if (death := self._death(HUNG)).lines[:1] in known or is_late:
                    self._signal(signal.SIGKILL)
                    return death
        if self._line in ready:
            raise EOFError
        with suppress(EOFError, OSError):
            if ready:
                if isinstance(message := self._child.recv(), inside.Question):
                    return message
                self._libraries = message or self._libraries
                return self._child.recv_bytes()
        return self._death(self._exit_code(0) or 0)

    def _import_libraries(self) -> None:
        """Import the child's libraries here. More deaths are likely, and imports are most of a new child's cost."""
        with prepared_for_subjects():
            for name in self._libraries:
                with suppress(Exception):
                    import_module(name)

    def _death(self, exit_code: int) -> Death:
        self._dump.seek(0)
        dump = self._dump.read().decode("unicode_escape", "replace")
        self._dump.seek(0)
        self._dump.truncate()
        return Death.of(exit_code, dump, self._counters[THREAD], self._counters[TURN])

    def _signal(self, number: int) -> None:
        if self._exit_code() is None:
            os.kill(self._pid, number)

    def _exit_code(self, options: int = os.WNOHANG) -> int | None:
        if self._code is None and (found := os.waitpid(self._pid, options))[0]:
            self._code = os.waitstatus_to_exitcode(found[1])
        return self._code

    def _start(self) -> None:
        self._child, theirs = Pipe()
        gate, their_gate = socket.socketpair()
        self._code = None
        held = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            try:
                self._counters, self._dump = new_counters(), tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                self._folder = os.path.realpath(tempfile.mkdtemp(prefix="delegate-check-"))
            except OSError as error:
                raise Died(full_message(os.environ.get("TMPDIR", "/tmp"), error.strerror)) from None
            self._pid = os.fork()
            if self._pid == 0:
                gate.close()
                inside.State.supervised = inside.Supervised(self._folder, their_gate, theirs)
                self._be_child(theirs, held)
            self._gatekeeper = Gatekeeper(gate)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)
        theirs.close()
        their_gate.close()

    def _be_child(self, line: Connection, mask: set[int]) -> NoReturn:
        try:
            atexit._clear()
            for other in filter(None, [self._child, self._line]):
                other.close()
            Heartbeat.counters, Heartbeat.dump, Heartbeat.deaths = self._counters, self._dump.fileno(), self._deaths
            Heartbeat.counters[THREAD] = threading.get_ident()
            faulthandler.enable(Heartbeat.dump)
            faulthandler.register(signal.SIGUSR1, Heartbeat.dump)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if self._line:
                Heartbeat.terminal = {
                    descriptor: os.dup(descriptor) for descriptor in (1, 2) if self._shows_import_output
                }
                redirect(dict.fromkeys((0, 1, 2), os.open(os.devnull, os.O_RDWR)))
            gc.set_threshold(50_000)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while True:
                job, modules = line.recv_bytes(), len(sys.modules)
                answer = self._answer(job)
                line.send(shared_modules() if len(sys.modules) != modules else None)
                line.send_bytes(answer)
        finally:
            try:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                atexit._run_exitfuncs()
            finally:
                os._exit(0)


def _end_descendants() -> None:
    """Send SIGINT before SIGKILL, so that a database server can free its shared memory."""
    for number in (signal.SIGINT, signal.SIGKILL):
        deadline = time.monotonic() + _SILENT_SECONDS
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                os.kill(pid, number)
        with suppress(ChildProcessError):
            while time.monotonic() < deadline:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.002)
