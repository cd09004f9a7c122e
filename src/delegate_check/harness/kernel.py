"""The scheduler of a simulation: one virtual clock, and real threads of which only one runs at a time.

A thread runs until it blocks. It then picks the next one itself, firing timers and moving the clock if nobody is
ready, so the order of events depends on nothing but the program and the seed. A crashed process is simply never
picked again, which is why none of its `finally` blocks can reach the outside.
"""

import heapq
import itertools
import math
import sys
import threading
from _thread import allocate_lock, start_new_thread
from collections import deque
from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from .heartbeat import THREAD, TURN, Heartbeat, use_alternate_signal_stack

EPOCH_SECONDS = 1_800_000_000.0
BOOT_SECONDS = 1_000.0
"""Where the monotonic clock starts. Not zero, which programs use to mean "never"."""
MAX_TURNS = 3_000_000
MAX_THREADS = 2_000
_MAX_KILLS = 1_000
_Part = TypeVar("_Part")


class Killed(SystemExit):
    """Unwinds a thread once the verdict is in. A SystemExit, because asyncio lets only those through."""


class Stuck(Exception):
    """The run cannot go on. The message says why."""


class ServerFault(Exception):
    """A vendor's real server failed, so what followed says nothing about the subject. The message says how."""


class Escape(PermissionError):
    """The subject tried to use something outside the simulation, such as the real network."""


class _ThreadState(threading.local):
    simulated: "SimulatedThread | None" = None


this_thread = _ThreadState()


class Process:
    """A group of threads and connections that crash and pause together."""

    def __init__(self, kernel: "Kernel", name: str) -> None:
        self.kernel, self.name, self.number = kernel, name, len(kernel.processes)
        self.dead = self.paused = False
        self.is_server = False
        """Whether this is a vendor's real server rather than part of the subject."""
        self.has_own_watchdog = False
        """Whether its code runs in a separate real process, which our watchdog cannot observe."""
        self.clock_offset_seconds = 0.0
        self.checkpoint: Callable[[str, str, bool], None] = lambda label, what, after: None
        self.variables: dict[bytes, bytes] = {}
        self.given_variables: tuple[str, ...] = ()
        self.folder: str | None = None
        """Its working directory, or None if it has not changed directory."""
        self.log_parts: list[tuple[Any, str, Any]] = []
        """What it added to loggers, as (logger, `handlers` or `filters`, the object)."""
        self.exit_handlers: list[tuple[Callable[..., object], Any, Any]] = []
        self.import_locks: dict[str, Any] = {}
        self._held: list[SimulatedThread] = []
        self._clean_ups: list[Callable[[], object]] = []

    def on_crash(self, release: Callable[[], object]) -> None:
        """Register a clean-up that the operating system would do for a dead process. It also runs when the run ends."""
        self._clean_ups.append(release)

    def crash(self) -> None:
        self.dead = True
        while self._clean_ups:
            self._clean_ups.pop()()

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False
        self.kernel.ready.extend(self._held)
        self._held.clear()


class SimulatedThread:
    """A real thread that runs only while it holds the kernel's turn."""

    def __init__(self, process: Process, body: Callable[[], object]) -> None:
        self.process, self.kernel = process, process.kernel
        self.done = self.parked = False
        self.wake_at = math.inf
        self.joiners: list[SimulatedThread] = []
        self._kills = 0
        self.gate, self.finished = allocate_lock(), allocate_lock()
        self.gate.acquire()
        self.finished.acquire()
        if self.kernel.live_threads >= MAX_THREADS:
            raise RuntimeError(f"can't start new thread: a simulation has at most {MAX_THREADS}")
        self.kernel.live_threads += 1
        self.kernel.threads.append(self)
        self.kernel.ready.append(self)
        self.kernel.starting_thread = True
        try:
            self.ident = start_new_thread(self._run, (body,))
        finally:
            self.kernel.starting_thread = False

    def park(self, timeout_seconds: float | None = None) -> None:
        """Let others run until `wake` or the timeout. May return early, so callers check what they wait for."""
        kernel = self.kernel
        if not kernel.has_ended:
            self.parked = True
            if timeout_seconds is None:
                self.wake_at = math.inf
            else:
                # A positive wait always moves the clock, however small it is beside the time that has passed.
                floor = math.nextafter(kernel.now, math.inf) if timeout_seconds > 0 else kernel.now
                wake_at = max(kernel.now + timeout_seconds, floor)
                if wake_at != self.wake_at:
                    self.wake_at = wake_at
                    kernel.at(wake_at, self._time_is_up)
            if kernel.pass_turn(self) is not self:
                self.gate.acquire()
        if kernel.has_ended:
            self._kills += 1
            if self._kills > _MAX_KILLS:
                # The thread swallows every exception, so it cannot be ended. Block it forever.
                self.finished.release()
                forever = allocate_lock()
                forever.acquire()
                forever.acquire()
            raise Killed

    def wait_until(self, condition: Callable[[], object], timeout_seconds: float | None) -> bool:
        deadline = None if timeout_seconds is None else self.kernel.now + timeout_seconds
        while not condition():
            if deadline is not None and self.kernel.now >= deadline:
                return False
            self.park(None if deadline is None else deadline - self.kernel.now)
        return True

    def sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        # Even sleep(0) takes a moment, or a loop that polls with it would stop the clock.
        self.wait_until(bool, max(seconds, 0.001))

    def wake(self) -> None:
        if self.parked:
            self.parked = False
            self.kernel.ready.append(self)

    def _time_is_up(self) -> None:
        if self.wake_at <= self.kernel.now:
            self.wake_at = math.inf
            self.wake()

    def _run(self, body: Callable[[], object]) -> None:
        try:
            self.gate.acquire()
            sys.settrace(threading.gettrace())  # As `threading` would, for coverage.py.
            this_thread.simulated = self
            use_alternate_signal_stack()
            if not self.kernel.has_ended:
                body()
        except Killed:
            pass
        except BaseException as error:
            self.kernel.end(error)
        finally:
            self.done = True
            self.kernel.live_threads -= 1
            for joiner in self.joiners:
                joiner.wake()
            if not self.kernel.has_ended:
                self.kernel.pass_turn(self)
            self.finished.release()


class InlineThread(SimulatedThread):
    """A simulated thread with no real thread. It never blocks, so the thread that is scheduling runs its steps.

    The harness runs as one, which saves six thread switches on every request.
    """

    def __init__(self, process: Process, step: Callable[[], object]) -> None:
        self.process, self.kernel, self.step = process, process.kernel, step
        self.done, self.parked = False, True

    def park(self, timeout_seconds: float | None = None) -> None:
        if self.kernel.has_ended:
            raise Killed
        raise RuntimeError("Steps and fakes must not block. Use `await asyncio.to_thread(...)`.")

    def take_step(self) -> None:
        host, this_thread.simulated = this_thread.simulated, self
        self.parked = True
        try:
            self.step()
        finally:
            this_thread.simulated = host


class Kernel:
    def __init__(self, seed: int) -> None:
        self.seed, self.now = seed, 0.0
        self._parts: dict[Any, Any] = {}
        self.entropy = Random(f"entropy {seed}")
        self.ready: deque[SimulatedThread] = deque()
        self.threads: list[SimulatedThread] = []
        self.processes: list[Process] = []
        self.harness = self.present = self.process("harness")
        """`present` is the process whose modules and environment variables are currently installed."""
        self.running: SimulatedThread | None = None
        self.turns = self.live_threads = 0
        self.last_turn = MAX_TURNS
        self.step_limit_message = f"The subject was still busy after {MAX_TURNS:,} scheduling steps: an endless loop."
        self.has_ended = self.starting_thread = self.at_prompt = False
        self.error: BaseException | None = None
        self.ended = allocate_lock()
        self.ended.acquire()
        self.set_wall_clock: Callable[[float], None] = lambda seconds: None
        self.on_escape: Callable[[Any], None] = lambda what: None
        self.on_output: Callable[[str, str, str], None] = lambda channel, text, worker: None
        self.after_turn: Callable[[], None] = lambda: None
        self.before_process: Callable[[Process], None] = lambda process: None
        self.on_server_output: Callable[[str], None] = lambda text: None
        self.before_jump: list[Callable[[], object]] = []
        """Called before the clock moves forward. If one of them wakes a thread, the clock stays where it is."""
        self.extensions: dict[str, Any] = {}
        """Where patches that the harness does not own find their state for this run."""
        self._wall_seconds = math.nan
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def part(self, kind: Callable[["Kernel"], _Part]) -> _Part:
        """Return this run's single instance of `kind`, such as its network, and create it on first use."""
        return self._parts.get(kind) or self._parts.setdefault(kind, kind(self))  # type: ignore[no-any-return]

    def process(self, name: str) -> Process:
        self.processes.append(Process(self, name))
        return self.processes[-1]

    def at(self, when: float, action: Callable[[], object]) -> None:
        """Set a timer. Timers for the same time fire in the order in which they were set. The action must not block."""
        heapq.heappush(self._timers, (when, next(self._order), action))

    def quiet_until(self) -> float:
        """Return the time before which no other thread will run, unless the current thread wakes one."""
        for poll in self.before_jump:
            poll()
        return self.now if self.ready or not self._timers else self._timers[0][0]

    def escape(self, what: str) -> Escape:
        """Report that the subject tried to leave the simulation, and return the exception to raise in it."""
        self.on_escape(what)
        return Escape(f"delegate-check: {what}")

    def output(self, process: Process, channel: str, text: str) -> None:
        """Record what a process printed. Output from steps and backends is dropped, since it is not the subject's."""
        if process.is_server:
            self.on_server_output(text)
        elif process is not self.harness:
            self.on_output(channel, text, process.name)

    def enter(self, process: Process) -> None:
        if process is not self.present:
            self.before_process(process)
            self.present = process

    def end(self, error: BaseException | None = None) -> None:
        """End the run and set `sealed`.
        From now on no thread is scheduled, and nothing that a thread does is recorded.
        """
        if not self.has_ended:
            self.has_ended, self.error = True, error
            self.ended.release()

    def give_up(self, process: Process, why: str) -> None:
        """End a run that cannot continue.
        `why` names the subject, and is reworded if the process is a vendor's server.
        """
        self.end(ServerFault(why.replace("subject", "server", 1)) if process.is_server else Stuck(why))

    def pass_turn(self, caller: SimulatedThread | None) -> SimulatedThread | None:
        """Choose the next thread and let it run. Return that thread, or None if the run has ended."""
        self.after_turn()
        while not self.has_ended and (following := self._next_thread()):
            self.turns += 1
            if self.turns >= self.last_turn:
                self.give_up(following.process, self.step_limit_message)
                break
            Heartbeat.counters[TURN] = self.turns
            wall_seconds = EPOCH_SECONDS + self.now + following.process.clock_offset_seconds
            if wall_seconds != self._wall_seconds:
                self._wall_seconds = wall_seconds
                self.set_wall_clock(wall_seconds)
            self.enter(following.process)
            if type(following) is InlineThread:
                following.take_step()
                self.after_turn()
                continue
            self.running, Heartbeat.counters[THREAD] = following, following.ident
            if following is not caller:
                following.gate.release()
            return following
        return None

    def _next_thread(self) -> SimulatedThread | None:
        ready, timers = self.ready, self._timers
        while True:
            while ready:
                thread = ready.popleft()
                if thread.process.dead:
                    continue
                if not thread.process.paused:
                    return thread
                thread.process._held.append(thread)
            if self.before_jump and not (timers and timers[0][0] <= self.now):
                for poll in self.before_jump:
                    poll()
                if ready:
                    continue
            if not timers:
                self.end(Stuck("Every thread and task waits for another one, and no timer is set: a deadlock."))
                return None
            when, _, action = heapq.heappop(timers)
            if when > self.now:
                self.now = when
            action()


def current_process() -> Process | None:
    """The simulated process that is calling, or None outside a simulation."""
    thread = this_thread.simulated
    return thread.process if thread else None


def checkpoint(label: str, what: str, *, after: bool = False) -> None:
    """Mark a place, such as just before or after a commit, at which a fault may crash or pause the calling process."""
    thread = this_thread.simulated
    if thread and not thread.kernel.has_ended:
        thread.process.checkpoint(label, what, after)
        if thread.process.dead or thread.process.paused:
            thread.park(0)
