"""The simulated runtime: each worker is a process of the kernel, with its own thread and event loop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from .descriptors import Descriptors
from .gateway import MAX_REQUESTS, Gateway
from .isolation import Isolation
from .kernel import EPOCH_SECONDS, Kernel, SimulatedThread, Stuck
from .locations import describe_caller, describe_thread, describe_wait
from .loop import SimulatedLoop
from .network import Network
from .node.worker import NodeWorker
from .patches.registrations import run_exit_handlers
from .service import Service
from .simulation import simulate
from .trace import Trace
from .workers import RUNTIMES, Failure, Launch, Reply, Worker, answer_call, settle

_Result = TypeVar("_Result")


class SimulatedRuntime:
    can = RUNTIMES["simulated"]
    patience_seconds = 3600.0

    def __init__(self, seed: int, identity: Callable[[], str] = str) -> None:
        """`identity` describes the run, and must return the same text for the same run in any process."""
        self.kernel = kernel = Kernel(seed)
        self.trace = Trace(lambda: kernel.now)
        self.gateway = Gateway(self.trace, silence_seconds=120.0, dial=lambda *to: kernel.part(Network).dial(*to))
        self.gateway.on_defect = kernel.end
        self.gateway.on_overload = lambda: kernel.end(
            Stuck(f"The subject sent more than {MAX_REQUESTS:,} requests in one scenario: an endless loop.")
        )
        kernel.on_escape, kernel.on_output = self.trace.add_escape, self.trace.add_output
        kernel.on_server_output = self.trace.add_server_output
        self._identity = identity
        self._mounted: set[str] = set()

    @property
    def latency_factor(self) -> float:
        return self.kernel.part(Network).latency_factor

    @latency_factor.setter
    def latency_factor(self, factor: float) -> None:
        self.kernel.part(Network).latency_factor = factor

    def run(self, main: Callable[[], Awaitable[_Result]]) -> _Result:
        return simulate(self.kernel, main, describe=self._identity)

    def now(self) -> float:
        return EPOCH_SECONDS + self.kernel.now

    async def mount(self, backend: str, service: Service, worker: str) -> str:
        host = f"{backend.replace('_', '-')}.test"
        if host not in self._mounted:
            self._mounted.add(host)
            self.gateway.carry_callbacks(backend, service)
            self.kernel.part(Network).listen(host, partial(self.gateway.accept, backend, service))
        return f"http://{host}"

    async def launch(self, name: str, launch: Launch) -> Worker:
        if launch.is_node:
            return NodeWorker(name, self.kernel, self.gateway, launch)
        return SimulatedWorker(name, self, launch)


class SimulatedWorker(Worker):
    def __init__(self, name: str, runtime: SimulatedRuntime, launch: Launch) -> None:
        super().__init__(name)
        self.before_next_call: Callable[[], None] | None = None
        self.process = runtime.kernel.process(name)
        self.process.checkpoint = self._checkpoint
        runtime.kernel.part(Isolation).add(self.process, launch.env, launch.application)
        self._gateway = runtime.gateway
        self._loop = SimulatedLoop(runtime.kernel)
        self._guest: asyncio.Future[Any] = self._loop.create_future()
        self._tasks: list[asyncio.Task[None]] = []
        self._last_place = ""
        self._thread = SimulatedThread(self.process, partial(self._main, launch.guest))

    def pause(self) -> None:
        self.process.pause()

    def resume(self) -> None:
        self.process.resume()

    def step_clock(self, seconds: float) -> None:
        self.process.clock_offset_seconds += seconds

    def _kill(self) -> None:
        self.process.crash()

    def _main(self, build_guest: Callable[[], Any]) -> None:
        """The worker's main thread. As in a real process, modules are imported before the event loop runs."""
        asyncio.set_event_loop(self._loop)
        try:
            self._guest.set_result(build_guest())
        except BaseException as error:
            self._guest.set_result(Failure.of(error))
        if logging.root.level != logging.DEBUG:  # Override whatever level the modules chose.
            logging.root.setLevel(logging.DEBUG)
        try:
            self._loop.run_until_simulation_ends()
        finally:
            del self._guest
            self._tasks.clear()

    def _checkpoint(self, label: str, what: str, after: bool) -> None:
        if any(fault.is_due and fault.matches(label, self.name, "") for fault in self._gateway.faults.armed):
            # A driver may learn of its commit in a callback that belongs to no task, so fall back to the last place.
            self._last_place = describe_caller() or (self._last_place if after else "")
            what += f", in {self._last_place}" if self._last_place else ""
        self._gateway.checkpoint(self.name, label, what, after)

    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]:
        prepare, self.before_next_call = self.before_next_call, None
        kernel = self.process.kernel

        async def respond() -> None:
            guest = await self._guest
            if prepare:
                prepare()
            failed_import = isinstance(guest, Failure)
            reply = Reply("raised", failure=guest) if failed_import else await answer_call(guest, method, arguments)
            if method == "stop" and self.process.exit_handlers:
                await asyncio.to_thread(run_exit_handlers, self.process)
            if not kernel.has_ended and reply.ending != "crashed":
                kernel.part(Descriptors).flush()
                settle(answer, reply)

        coroutine = respond()
        self._tasks.append(self._loop.create_task(coroutine))
        return lambda: describe_wait(coroutine) or describe_thread(self._thread.ident)
