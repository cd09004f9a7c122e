"""Everything that one run of a scenario has: its fakes, its workers and its trace. Steps act on it."""

import asyncio
import itertools
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, TypeVar, cast

from delegate_check.harness.confinement import inside
from delegate_check.harness.confinement.openings import NO_OPENINGS, Openings
from delegate_check.harness.faults import Fault
from delegate_check.harness.protocol import PROTOCOL_VERSION
from delegate_check.harness.trace import Event
from delegate_check.harness.workers import RUNTIMES, Abilities, Launch, Reply, Runtime, Worker

from .backend import BackendKind, Fake, FakeType
from .subject import Subject
from .timeline import secret_forms
from .verdicts import NotRun

MAIN = "main"
CLOCK_STEP = "a clock step"
"""One of the `situations`."""
MAX_WORKERS = 16
PLACEHOLDER = re.compile(r"\{(state_dir|\w+\.\w+)\}")
_STOP_SECONDS = 30.0
_ARRIVAL_SECONDS = 0.05
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Call:
    """One finished call of the subject."""

    label: str
    method: str
    arguments: Mapping[str, Any]
    worker: str
    reply: Reply
    requests: list[Event]
    """What that worker sent meanwhile."""
    alone: bool
    """No other call was open on that worker, so the requests are this call's, or its background work's."""
    ending: Event
    number: int
    """Calls are numbered as they begin."""


@dataclass(eq=False)
class _OpenCall:
    is_alone: bool


@dataclass(frozen=True)
class Options:
    """How a whole command was asked to run. It is sent to `--jobs` workers, so it holds only plain data."""

    seed: int = 0
    runtime: str = "simulated"
    slow: bool = False
    """Run scenarios that wait for minutes even where time is real."""
    postgres: str | None = None
    real_clis: bool = False
    openings: Openings = NO_OPENINGS
    before_call: Callable[["Stage", int, str], None] | None = None
    """For `replay --pdb`: told the number and the worker of each call."""

    @property
    def can(self) -> Abilities:
        return RUNTIMES[self.runtime]

    @property
    def skips_long_waits(self) -> bool:
        """Time is real, and the user has not asked to wait for minutes."""
        return not (self.can.virtual_time or self.slow)


class Staged:
    """A declaration, a fake or an invariant that takes part in each run."""

    def prepare(self, stage: "Stage") -> None:
        """Before the run, outside the simulation. It may raise NotRun."""

    def attach(self, stage: "Stage") -> None:
        """At the start of the run, on its event loop."""


class Stage:
    def __init__(self, subject: Subject, runtime: Runtime, seed: int, state_dir: Path, options: Options) -> None:
        self.subject, self.runtime, self.state_dir, self.options = subject, runtime, state_dir, options
        self.trace, self.gateway = runtime.trace, runtime.gateway
        self.choices = Random(f"stage {seed}")
        self.backends: dict[str, Fake] = {
            kind.name: kind.build(runtime, Random(f"{kind.name} {seed}")) for kind in subject.backends
        }
        self.staged = [one for one in (subject.declaration, *self.backends.values()) if isinstance(one, Staged)]
        self.secrets = [
            value
            for backend in self.backends.values()
            for key, value in backend.settings().items()
            if key.endswith("token") and value
        ]
        self.trace.sought += [form for secret in self.secrets for form in secret_forms(secret)]
        self.workers: dict[str, Worker] = {}
        self.calls: list[Call] = []
        self.situations: Counter[str] = Counter()
        """What `explore` reports as reached."""
        self.limits: list[str] = []
        """What went wrong and is a limit of the backend, not a fault of the subject."""
        self.breaches: dict[str, str] = {}
        """The claims that were seen broken, with the first message of each."""
        self.advice: dict[tuple[str, str], str | None] = {}
        """For a breach, what replaces its claim's usual advice."""
        self.breaches_after_a_refusal: dict[str, str] = {}
        self.was_refused_on_import = False
        self.left_out: list[str] = []
        """What the scenario stands for, and this backend or runtime could not play."""
        self.unjudged: Counter[str] = Counter()
        """How many answers or breaches the judge let pass, by the reason in plain words."""
        self.a_call_crashed = False
        self.step_names: set[str] = set()
        self.truth_is_known = True
        """No step has changed the work behind the judge's back."""
        self.witnesses: list[Callable[[], str | None]] = []
        """Called at the end. One that returns a reason, such as a fault that never fired, makes it `not_exercised`."""
        self.world_extras: dict[str, Any] = {}
        """More attributes for the World of workers that start from now on. None removes a backend."""
        self.env_extras: dict[str, str | None] = {}
        self.at_end: list[Callable[[], None]] = []
        """Called once the subject's processes have stopped. They may note a breach."""
        self.on_exit = ExitStack()
        """Closed after the run, outside the simulation."""
        self._call_numbers = itertools.count()
        self._parts: dict[Any, Any] = {}
        self._starting: dict[str, asyncio.Lock] = {}
        self._open_calls: dict[str, list[_OpenCall]] = {}
        self._last_active: dict[str, float] = {}
        self.paused_seconds: dict[str, float] = {}
        """For each worker that was ever paused, how long in all."""
        self._paused_until: dict[Worker, float] = {}
        self.gateway.faults.records_points = options.can.repeats_exactly
        self.gateway.on_process_fault = self._hit

    def part(self, kind: Callable[["Stage"], _Part]) -> _Part:
        """This run's one `kind(stage)`, where a suite keeps its state."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return self._parts[kind]  # type: ignore[no-any-return]

    def find_part(self, kind: type[_Part]) -> _Part | None:
        """The part that is a `kind`, if a step has made one."""
        return next((part for part in self._parts.values() if isinstance(part, kind)), None)

    def backend(self, kind: BackendKind[FakeType]) -> FakeType:
        for own in self.subject.backends:
            if kind.name in (own.name, own.based_on and own.based_on.name):
                return cast(FakeType, self.backends[own.name])
        raise NotRun("not_applicable", f"The subject does not use the {kind.name} backend.")

    def breach(self, claim: str, message: str, advice: str | None = None) -> None:
        """Record that another claim is broken. The scenario goes on."""
        if not self.was_refused():
            self.breaches.setdefault(claim, message)
            self.advice.setdefault((claim, message), advice)
        elif claim not in self.breaches:
            self.breaches_after_a_refusal.setdefault(claim, message)

    def note_limit(self, limit: str) -> None:
        if limit not in self.limits:
            self.limits.append(limit)

    def was_refused(self) -> bool:
        """The subject was kept from doing something, so what goes wrong from here on may not be its fault."""
        for refusal in inside.new_refusals():
            self.trace.add_escape(refusal)
            self.was_refused_on_import |= refusal.during != "run"
        return bool(self.trace.refusals)

    def _note_refusals(self, reply: Reply) -> None:
        self.was_refused()
        if (failure := reply.failure) and (missed := inside.missed_variable(failure.printed, list(self.subject.env))):
            self.trace.add_escape(replace(missed, place=failure.place))

    def remote(self, text: str) -> Event:
        """Add to the timeline what a person or an agent did at the backend."""
        return self.trace.add("remote", text)

    async def world(self, worker: str) -> dict[str, Any]:
        world: dict[str, Any] = {"state_dir": str(self.state_dir)}
        serverless = [kind.name for kind in self.subject.backends if not kind.has_server]
        for name, backend in self.backends.items():
            address = {} if name in serverless else {"url": await self.runtime.mount(name, backend, worker)}
            world[name] = {**address, **backend.settings()}
        return world | self.world_extras

    async def worker(self, name: str = MAIN) -> Worker:
        """That worker, started if it is not running. `worker.started` says how its factory fared."""
        if name not in self.workers and len(self.workers) >= MAX_WORKERS:
            raise NotRun("unsupported", f"A scenario has at most {MAX_WORKERS} workers.")
        async with self._starting.setdefault(name, asyncio.Lock()):
            if name not in self.workers or not self.workers[name].alive:
                await self._start(name)
            return self.workers[name]

    async def call(
        self,
        method: str,
        arguments: Mapping[str, Any],
        *,
        label: str,
        worker: str = MAIN,
        within_seconds: float | None = None,
        describe: Callable[[Any], str] = lambda value: "",
    ) -> Call:
        """Call a method of the guest. If the factory failed, so does the call. A worker that hangs is killed."""
        process = await self.worker(worker)
        self.trace.add("call", label, worker)
        number = next(self._call_numbers)
        if self.options.before_call:
            self.options.before_call(self, number, worker)
        first_request = len(self.trace.requests)
        others = self._open_calls.setdefault(worker, [])
        for other in others:
            other.is_alone = False
        others.append(open_call := _OpenCall(is_alone=not others))
        reply = process.started
        try:
            if reply.returned:
                limit = self.patience_seconds if within_seconds is None else within_seconds
                reply = await process.call(method, arguments, within_seconds=limit)
        finally:
            self._last_active[worker] = self.trace.clock() if not reply.returned else -1
            others.remove(open_call)
        self._note_refusals(reply)
        outcome = f"returned {describe(reply.value)}".rstrip() if reply.returned else str(reply)
        if reply.failure and reply.failure.place:
            outcome += f", in {reply.failure.place}"
        ending = self.trace.add("reply", f"{label} {outcome}", worker)
        self.a_call_crashed |= reply.ending == "crashed"
        if reply.ending == "hung" or not process.started.returned:
            process.crash()
        requests = [event for event in self.trace.requests[first_request:] if event.worker == worker]
        self.calls.append(Call(label, method, arguments, worker, reply, requests, open_call.is_alone, ending, number))
        return self.calls[-1]

    @property
    def patience_seconds(self) -> float:
        if not self.options.skips_long_waits:
            return max(self.runtime.patience_seconds, self.subject.deadline_seconds)
        return self.runtime.patience_seconds

    async def stop(self, name: str) -> None:
        """An orderly end, in which the factory's clean-up runs."""
        worker = self.workers.get(name)
        if worker and worker.alive:
            worker.resume()
            await worker.call("stop", {}, within_seconds=_STOP_SECONDS)
            worker.crash()

    def crash(self, name: str) -> None:
        worker = self.workers.get(name)
        if worker and worker.alive:
            self.trace.add("process", "process crashed", name)
            worker.crash()

    def pause(self, name: str, seconds: float) -> None:
        worker = self.workers.get(name)
        if worker and worker.alive:
            loop = self.loop
            self.trace.add("process", f"process paused for {seconds:g} s", name)
            self.paused_seconds[name] = self.paused_seconds.get(name, 0) + seconds
            until = self._paused_until[worker] = max(loop.time() + seconds, self._paused_until.get(worker, 0))
            worker.pause()
            loop.call_soon(loop.call_at, until, self._resume, worker, until)

    def is_idle(self, name: str) -> bool:
        """That worker has started, no call is open on it, and what a failed one had sent has arrived."""
        worker, last = self.workers.get(name), self._last_active.get(name, 0)
        has_rested = self.trace.clock() - last > _ARRIVAL_SECONDS * self.runtime.latency_factor
        return bool(worker and worker.alive and worker.started.returned and has_rested) and not self._open_calls.get(
            name
        )

    def is_running(self, worker: Worker) -> bool:
        return worker.alive and self._paused_until.get(worker, 0) <= self.loop.time()

    def open(self) -> None:
        self.loop = asyncio.get_running_loop()
        for refusal in inside.lasting_refusals():
            self.trace.add_escape(refusal)
        for one in self.staged:
            one.attach(self)

    def _resume(self, worker: Worker, until: float) -> None:
        if worker.alive and self._paused_until[worker] == until:
            self.trace.add("process", "process resumed", worker.name)
            worker.resume()

    def _hit(self, fault: Fault, worker: str, seconds: float) -> None:
        if fault.kind == "crash":
            self.crash(worker)
        else:
            self.pause(worker, seconds)

    async def _start(self, name: str) -> None:
        subject = self.subject
        world = await self.world(name)
        variables = {
            key: text and with_settings(text, world) for key, text in {**subject.env, **self.env_extras}.items()
        }
        is_driver = bool(subject.command and not subject.worker_module)
        module = subject.worker_module or (f"{__package__}.child", subject.source)
        command = subject.command if is_driver else (sys.executable, "-m", *module)
        launch = Launch(subject.new_guest, command, variables, subject.application, is_driver, subject.is_node)
        worker = self.workers[name] = await self.runtime.launch(name, launch)
        arguments = {"protocol": PROTOCOL_VERSION, "world": world}
        worker.started = await worker.call("start", arguments, within_seconds=self.runtime.patience_seconds)
        self._note_refusals(worker.started)
        if not worker.started.returned:
            self.trace.add("process", f"the factory {worker.started}", name)


def with_settings(text: str, world: Mapping[str, Any]) -> str:
    """The text with each placeholder, such as `{a2a.url}`, filled in."""

    def setting(placeholder: re.Match[str]) -> str:
        part, _, key = placeholder[1].partition(".")
        return str((world.get(part) or {}).get(key, "") if key else world[part])

    return PLACEHOLDER.sub(setting, text)
