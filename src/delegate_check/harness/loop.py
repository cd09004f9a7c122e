"""asyncio's own selector loop, run on simulated sockets and the virtual clock. Callbacks keep their FIFO order."""

import asyncio
import select
import selectors
import socket
import sys
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from .kernel import BOOT_SECONDS, InlineThread, Kernel, Killed, Process, SimulatedThread, this_thread
from .network import Network

_real_poll = select.poll
_UNIX_LOOP: Any = vars(asyncio.unix_events)["_UnixSelectorEventLoop"]
_FREE_SPINS = 200
_MAX_SPIN_SECONDS = 1.0
_MAX_AWAITS_IN_UNWINDING = 50


def ready_descriptors(
    kernel: Kernel, wanted: Mapping[int, int], waiter: SimulatedThread | None
) -> list[tuple[int, int]]:
    """Return the descriptors that are ready, with their events.

    `wanted` maps descriptors to selector events. A change in one that is not ready yet wakes `waiter`.
    """
    ready = []
    real = {}
    endpoints = kernel.part(Network).by_descriptor
    for descriptor, events in wanted.items():
        endpoint = endpoints.get(descriptor)
        if endpoint is None:
            real[descriptor] = events
        elif found := events & (endpoint.readable * selectors.EVENT_READ | endpoint.writable * selectors.EVENT_WRITE):
            ready.append((descriptor, found))
        elif waiter is not None and waiter not in endpoint.waiters:
            endpoint.waiters.append(waiter)
    return ready + _poll_real(real) if real else ready


def wait_for_descriptors(
    thread: SimulatedThread, wanted: Mapping[int, int], timeout_seconds: float | None
) -> list[tuple[int, int]]:
    """Wait once for any of the descriptors. The wait may end early with none of them ready."""
    kernel = thread.kernel
    ready = ready_descriptors(kernel, wanted, thread)
    if ready or (timeout_seconds is not None and timeout_seconds <= 0):
        return ready
    endpoints = kernel.part(Network).by_descriptor
    real = {number: events for number, events in wanted.items() if number not in endpoints}

    def poll() -> None:
        waits = kernel.part(Network).real_waits
        if thread.parked and _poll_real(real, max(waits.get(number, 0) for number in real)):
            thread.wake()
        elif thread.parked:
            waits.update(dict.fromkeys(waits.keys() & real, 0))

    if real:
        kernel.before_jump.append(poll)
    try:
        thread.park(timeout_seconds)
    finally:
        if real:
            kernel.before_jump.remove(poll)
    return ready_descriptors(kernel, wanted, None)


def _poll_real(wanted: Mapping[int, int], milliseconds: int = 0) -> list[tuple[int, int]]:
    poller = _real_poll()
    for descriptor, events in wanted.items():
        poller.register(descriptor, to_poll_events(events))
    return [
        (descriptor, wanted[descriptor] & (from_poll_events(found) or wanted[descriptor]))
        for descriptor, found in poller.poll(milliseconds)
    ]


def to_poll_events(events: int) -> int:
    return bool(events & selectors.EVENT_READ) * select.POLLIN | bool(events & selectors.EVENT_WRITE) * select.POLLOUT


def from_poll_events(events: int) -> int:
    return bool(events & select.POLLIN) * selectors.EVENT_READ | bool(events & select.POLLOUT) * selectors.EVENT_WRITE


class SimulatedSelector(selectors.SelectSelector):
    def __init__(self) -> None:
        super().__init__()
        self.waiter: SimulatedThread | None = None
        self._spins = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        thread = this_thread.simulated
        if thread is None or thread.kernel.has_ended:
            raise Killed
        if timeout is not None and timeout <= 0:
            self._advance_time_while_spinning(thread)
        else:
            self._spins = 0
        keys: dict[int, selectors.SelectorKey] = self._fd_to_key  # type: ignore[attr-defined]
        if not keys and timeout == 0:
            return []
        wanted = {number: key.events for number, key in keys.items()}
        if timeout == 0:  # The common case, which needs no wait.
            ready = ready_descriptors(thread.kernel, wanted, None)
        else:
            self.waiter = thread
            ready = wait_for_descriptors(thread, wanted, timeout)
            self.waiter = None
        return [(keys[number], events) for number, events in ready if number in keys] if ready else []

    def _advance_time_while_spinning(self, thread: SimulatedThread) -> None:
        """Advance virtual time for a loop that polls with `sleep(0)`, which relies on time passing as it spins."""
        self._spins += 1
        if self._spins % _FREE_SPINS == 0 or self._spins > _FREE_SPINS * 50:
            thread.sleep(min(self._spins * 1e-6 * (self._spins // (_FREE_SPINS * 10) + 1), _MAX_SPIN_SECONDS))


class SimulatedLoop(asyncio.selector_events.BaseSelectorEventLoop):
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._simulated_selector = SimulatedSelector()
        super().__init__(self._simulated_selector)
        self._unix_server_sockets: dict[socket.socket, int] = {}
        self._clock_resolution = 1e-6
        self.set_debug(False)

    def time(self) -> float:
        return BOOT_SECONDS + self._kernel.now

    def call_soon_threadsafe(self, callback: Callable[..., object], *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if this_thread.simulated is None:
            if not self._kernel.has_ended:
                self._kernel.on_escape("A thread that the simulation did not start called into the event loop.")
            return asyncio.Handle(callback, args, self, context)
        return self._queue(asyncio.Handle(callback, args, self, context))

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        """This is the most frequent call in a run, so `_queue` is inlined here."""
        if self._closed:  # type: ignore[attr-defined]
            raise RuntimeError("Event loop is closed")
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))  # type: ignore[attr-defined]
        if (waiter := self._simulated_selector.waiter) and waiter.parked:
            waiter.wake()
        return handle

    def _queue(self, handle: asyncio.Handle) -> asyncio.Handle:
        self._ready.append(handle)  # type: ignore[attr-defined]
        if waiter := self._simulated_selector.waiter:
            waiter.wake()
        return handle

    def _make_self_pipe(self) -> None:
        """No self-pipe is needed, because a callback wakes the loop's thread directly."""

    create_unix_connection = _UNIX_LOOP.create_unix_connection
    create_unix_server = _UNIX_LOOP.create_unix_server
    _close_self_pipe = _write_to_self = _make_self_pipe

    def add_signal_handler(self, sig: int, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        """A simulated process gets no signals."""

    def remove_signal_handler(self, sig: int) -> bool:
        return False

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        return socket.getaddrinfo(host, port, **options)

    async def _make_subprocess_transport(self, protocol: Any, args: Any, shell: bool, *rest: Any, **named: Any) -> Any:
        start = self._kernel.extensions.get("start_subprocess")
        if start is None:
            program = args.split()[0] if shell else args[0]
            raise self._kernel.escape(f"The subject tried to start the program {program!r}.")
        return await start(self, protocol, args, shell, *rest, **named)

    def run_until_simulation_ends(self) -> None:
        """Run until the simulation is over, and then unwind whatever is left."""
        asyncio.set_event_loop(self)
        try:
            while True:
                with suppress(SystemExit, KeyboardInterrupt):
                    self.run_forever()
                if self._kernel.has_ended:
                    return
        finally:
            self._unwind()

    def _unwind(self) -> None:
        """Finish the remaining tasks now, or the garbage collector would run their `finally` blocks in a later
        scenario.
        """
        self.set_exception_handler(lambda loop, context: None)
        asyncio.events._set_running_loop(self)
        # anyio keeps a reference to a task that ends inside a cancel scope, which would leak the whole run.
        anyio_states = getattr(sys.modules.get("anyio._backends._asyncio"), "_task_states", {})
        try:
            for task in asyncio.all_tasks(self):
                task._log_destroy_pending = False  # type: ignore[attr-defined]
                _finish(task.get_coro())
                anyio_states.pop(task, None)
            for generator in list(self._asyncgens):  # type: ignore[attr-defined]
                with suppress(BaseException):
                    (closing := generator.aclose()).send(None)
                    _finish(closing)
        finally:
            asyncio.events._set_running_loop(None)
            asyncio.set_event_loop(None)
            self.close()


def _finish(coroutine: Any) -> None:
    """Throw into a coroutine until it ends.

    `close()` gives up at a `finally` that awaits, and the rest of that block could later wait forever for a lock.
    """
    with suppress(BaseException):
        for _ in range(_MAX_AWAITS_IN_UNWINDING):
            coroutine.throw(Killed())
        coroutine.close()


class InlineLoop(SimulatedLoop):
    """The harness's own loop, whose callbacks and timers the kernel runs directly."""

    def __init__(self, process: Process) -> None:
        super().__init__(process.kernel)
        self._simulated_selector.waiter = InlineThread(process, self._run_ready)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> Any:
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        self._kernel.at(when - BOOT_SECONDS, lambda: timer.cancelled() or self._queue(timer))
        return timer

    def add_reader(self, fd: Any, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        self._watch_descriptors()
        super().add_reader(fd, callback, *args)

    def add_writer(self, fd: Any, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        self._watch_descriptors()
        super().add_writer(fd, callback, *args)

    def _watch_descriptors(self) -> None:
        """Start polling descriptors, since nothing selects on this loop.
        Only the pipes of child processes need this.
        """
        if self._poll_descriptors not in self._kernel.before_jump:
            self._kernel.before_jump.append(self._poll_descriptors)

    def _poll_descriptors(self) -> None:
        keys = self._simulated_selector.get_map()
        for descriptor, events in _poll_real({key.fd: key.events for key in keys.values()}) if keys else ():
            for event, handle in zip((selectors.EVENT_READ, selectors.EVENT_WRITE), keys[descriptor].data, strict=True):
                if events & event:
                    self._queue(handle)

    def run_first(self, first: Callable[[], Coroutine[Any, Any, Any]]) -> None:
        """Start the harness's first task, and block the calling thread until the simulation ends."""
        assert this_thread.simulated is not None
        self._first = self.create_task(first())
        try:
            this_thread.simulated.wait_until(bool, None)
        finally:
            self._unwind()

    def _run_ready(self) -> None:
        ready = self._ready  # type: ignore[attr-defined]
        host_loop = asyncio.events._get_running_loop()
        # This may run on a thread whose own task is in a blocking call. Python 3.14 allows one current task per thread.
        host_task = asyncio.current_task(host_loop) if host_loop else None
        if host_loop and host_task:
            asyncio._leave_task(host_loop, host_task)
        asyncio.events._set_running_loop(self)
        try:
            for _ in range(len(ready)):
                handle = ready.popleft()
                if not handle._cancelled and not self._kernel.has_ended:
                    handle._run()
        finally:
            asyncio.events._set_running_loop(host_loop)
            if host_loop and host_task:
                asyncio._enter_task(host_loop, host_task)
