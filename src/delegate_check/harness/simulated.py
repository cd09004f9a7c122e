"""The simulated runtime: each worker is a process of the kernel, with its own thread and event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from .gateway import MAX_REQUESTS, Gateway
from .kernel import EPOCH_SECONDS, Kernel, Strand, Stuck
from .locations import describe_wait
from .loop import SimulatedLoop
from .service import Service
from .simulation import environment, simulate
from .trace import Trace
from .workers import Launch, Reply, Worker, answer_call, settle

_Result = TypeVar("_Result")


class SimulatedRuntime:
    name = "simulated"
    patience_seconds = 3600.0

    def __init__(self, seed: int) -> None:
        self.kernel = kernel = Kernel(seed)
        self.trace = Trace(lambda: kernel.now)
        self.gateway = Gateway(self.trace, silence_seconds=120.0, dial=lambda *to: kernel.network.dial(*to))
        self.gateway.on_defect = kernel.end
        self.gateway.on_overload = lambda: kernel.end(
            Stuck(f"The subject sent more than {MAX_REQUESTS:,} requests in one scenario: an endless loop.")
        )
        kernel.on_escape, kernel.on_output = self.trace.add_escape, self.trace.add_output
        self._seed = seed
        self._workers: list[Worker] = []
        self._mounted: set[str] = set()
        self._variables = ExitStack()

    def run(self, main: Callable[[], Awaitable[_Result]]) -> _Result:
        with self._variables:
            return simulate(self.kernel, main, seed=self._seed)

    def now(self) -> float:
        return EPOCH_SECONDS + self.kernel.now

    async def mount(self, backend: str, service: Service, worker: str) -> str:
        host = f"{backend.replace('_', '-')}.test"
        if host not in self._mounted:
            self._mounted.add(host)
            self.gateway.carry_callbacks(backend, service)
            self.kernel.network.listen(host, partial(self.gateway.accept, backend, service))
        return f"http://{host}"

    async def launch(self, name: str, launch: Launch) -> Worker:
        # Workers that live together share one interpreter, so their modules and variables are shared too.
        if not any(worker.alive for worker in self._workers):
            launch.forget(launch.env)
            self._variables.close()
        self._variables.enter_context(environment(launch.env))
        self._workers.append(SimulatedWorker(name, self, launch.guest()))
        return self._workers[-1]


class SimulatedWorker(Worker):
    def __init__(self, name: str, runtime: SimulatedRuntime, guest: Any) -> None:
        super().__init__(name)
        self.guest = guest
        self.before_next_call: Callable[[], None] | None = None
        self.process = runtime.kernel.process(name)
        self.process.checkpoint = partial(runtime.gateway.checkpoint, name)
        self._loop = SimulatedLoop(runtime.kernel)
        self._tasks: list[asyncio.Task[None]] = []
        Strand(self.process, self._loop.run_for_life)

    def pause(self) -> None:
        self.process.pause()

    def resume(self) -> None:
        self.process.resume()

    def step_clock(self, seconds: float) -> None:
        self.process.clock_offset_seconds += seconds

    def _kill(self) -> None:
        self.process.crash()

    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]:
        prepare, self.before_next_call = self.before_next_call, None

        async def respond() -> None:
            if prepare:
                prepare()
            reply = await answer_call(self.guest, method, arguments)
            if not self.process.kernel.sealed:
                settle(answer, reply)

        coroutine = respond()
        self._tasks.append(self._loop.create_task(coroutine))
        return lambda: describe_wait(coroutine)
