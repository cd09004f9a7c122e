"""The steps that every scenario has: faults, processes and time."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.harness.faults import Fault, FaultKind
from delegate_check.harness.workers import RUNTIMES

from .format import Name
from .stage import CLOCK_STEP, MAIN, Options, Stage
from .steps import Expansion, KnownStep, Step
from .subject import Subject
from .verdicts import NotRun, StopAndPass

MAX_SECONDS = 30 * 24 * 3600
LONG_WAIT_SECONDS = 10
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
EVERY_FAULT: tuple[dict[str, Any], ...] = (
    {"kind": "refuse"},
    {"kind": "reset"},
    {"kind": "lose-response"},
    {"kind": "cut-response"},
    {"kind": "stall"},
    {"kind": "delay", "seconds": 45},
    {"kind": "deliver-late", "seconds": 20},
    {"kind": "proxy-error", "status": 502, "after": True},
    {"kind": "reject", "status": 429},
    {"kind": "reject", "status": 500},
)
"""What `kind: every` stands for, and `explore` draws from."""
_SLOW_FAULTS = ("stall", "delay", "deliver-late")
"""These wait for many seconds, so they are left out where time is real."""


def require_time_for(stage: Stage, seconds: float) -> None:
    if seconds > LONG_WAIT_SECONDS and stage.options.skips_long_waits:
        raise NotRun("needs", f"It can wait {seconds:g} s of real time. Pass --slow to run it.")


@dataclass
class Armed:
    """The fault that each `fault` step of this run armed."""

    stage: Stage

    def __post_init__(self) -> None:
        self.by_step: dict[int, Fault] = {}


class InjectFault(KnownStep):
    """Arm a fault for the requests that follow. Unless it is `optional`, the scenario only counts if it fired."""

    step = "fault"
    kind: FaultKind | Literal["every"] = Field(
        description="What goes wrong. `every` makes a run of each network fault."
    )
    when: Literal["any", "create", "write", "read", "commit", "event", "callback", "message"] = Field(
        default="any", description="What it can hit."
    )
    at: Annotated[int, Field(ge=1)] | Literal["every-step"] = Field(
        default=1, description="The first of those to hit. `every-step` makes a run of each."
    )
    times: Annotated[int, Field(ge=1)] | Literal["always"] = Field(default=1, description="How many it hits.")
    after: bool = Field(default=False, description="The server acts before the error, crash or pause.")
    seconds: Seconds | None = Field(default=None, description="How long it lasts. Each kind has a default.")
    status: Annotated[int, Field(ge=200, le=599)] | None = Field(
        default=None, description="The HTTP status of an error reply."
    )
    echo: bool = Field(default=False, description="An error reply quotes the request and its token.")
    retry_after: Annotated[int, Field(ge=0, le=MAX_SECONDS)] | None = Field(
        default=None, description="An error reply's Retry-After, in seconds. Without it, 429 and 503 say 2."
    )
    worker: Name | None = Field(default=None, description="Hit this process only.")
    backend: Name | None = Field(default=None, description="Hit requests to this backend only.")
    optional: bool = Field(default=False, description="The scenario counts even if it never fires.")

    async def run(self, stage: Stage) -> None:
        assert isinstance(self.at, int) and self.kind != "every", "The runner makes a run of each."
        require_time_for(stage, self.seconds or (60 if self.kind in ("pause", "deliver-late") else 0))
        if self.kind in ("stall", "partition"):
            require_time_for(stage, stage.subject.deadline_seconds)
        lasts = self.times == "always" or (self.kind == "partition" and "times" not in self.model_fields_set)
        details = self.model_dump(exclude={"kind", "times", "optional"})
        fault = Fault(self.kind, times=None if lasts else int(self.times), **details)
        stage.gateway.faults.arm(fault)
        stage.part(Armed).by_step[id(self)] = fault
        if self.kind == "partition" and self.seconds is not None:
            stage.loop.call_later(self.seconds, setattr, fault, "times", 0)
        if not self.optional:
            target = {"any": "request", "commit": "commit", "message": "child's message"}.get(
                self.when, f"`{self.when}` request"
            )
            sentence = f"The fault `{self.kind}` never fired: the subject made no {target} for it to hit."
            stage.witnesses.append(lambda: None if fault.fired else sentence)

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.kind != "every":
            return None
        named = {f"{fault['kind']} {fault.get('status', '')}".strip(): fault for fault in EVERY_FAULT}
        slow = [name for name in named if options.skips_long_waits and named[name]["kind"] in _SLOW_FAULTS]
        steps = {name: self.model_copy(update=fault) for name, fault in named.items() if name not in slow}
        return Expansion(steps, [f"the sweep of {', '.join(slow)} (pass --slow)"] if slow else [])

    def simpler(self) -> Iterator[Step]:
        yield from self.without_each("times", "at", "echo", "worker")


class SkipUnless(KnownStep):
    """End this variant here, unless the subject or the runtime has something. The row says what was left out."""

    step = "skip-unless"
    need: str = Field(description="A runtime, or another word of `needs`, such as a hook.")
    what: str = Field(description="What is then left out, for the row.")

    async def run(self, stage: Stage) -> None:
        other_runtime = self.need in RUNTIMES and self.need != stage.options.runtime
        if other_runtime or stage.subject.lacks(self.need):
            stage.left_out.append(f"{self.what} (needs {self.need})")
            raise StopAndPass


class Heal(KnownStep):
    """Disarm every fault. Connections that were left hanging are reset."""

    step = "heal"

    async def run(self, stage: Stage) -> None:
        if any(not fault.spent for fault in stage.gateway.faults.armed):
            stage.trace.add("note", "faults stop")
        stage.gateway.heal()


class Restart(KnownStep):
    """Stop a worker in good order: its tasks are cancelled, and may clean up.

    Its next call starts a new process, which has only its folders.
    """

    step = "restart"
    worker: Name = Field(default=MAIN, description="The process to stop.")

    async def run(self, stage: Stage) -> None:
        await stage.stop(self.worker)
        stage.trace.add("process", "process restarted", self.worker)


class Crash(KnownStep):
    """Kill a worker now. No `finally` runs. Its next call starts a new process."""

    step = "crash"
    worker: Name = Field(default=MAIN, description="The process to kill.")

    async def run(self, stage: Stage) -> None:
        stage.crash(self.worker)


class Pause(KnownStep):
    """Freeze a worker for a time, while the scenario goes on."""

    step = "pause"
    seconds: Seconds = Field(description="How long.")
    worker: Name = Field(default=MAIN, description="The process to freeze.")

    async def run(self, stage: Stage) -> None:
        require_time_for(stage, self.seconds)
        stage.pause(self.worker, self.seconds)


class Wait(KnownStep):
    """Let time pass."""

    step = "wait"
    seconds: Seconds = Field(description="How long.")

    async def run(self, stage: Stage) -> None:
        require_time_for(stage, self.seconds)
        await asyncio.sleep(self.seconds)


class StepClock(KnownStep):
    """Move one worker's wall clock, forwards or back, until it restarts."""

    step = "step-clock"
    needs = ("simulated",)
    seconds: Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS)] = Field(
        description="How far. A negative number is back."
    )
    worker: Name = Field(default=MAIN, description="The process whose clock moves.")

    async def run(self, stage: Stage) -> None:
        (await stage.worker(self.worker)).step_clock(self.seconds)
        stage.trace.add("process", f"wall clock stepped by {self.seconds:+g} s", self.worker)
        stage.situations[CLOCK_STEP] += 1


class Latency(KnownStep):
    """Multiply the network's delays, which are 1 to 20 ms each way."""

    step = "latency"
    needs = ("simulated",)
    factor: Annotated[float, Field(gt=0, le=1000)] = Field(description="What to multiply them by.")

    async def run(self, stage: Stage) -> None:
        stage.runtime.latency_factor = self.factor


BASIC_STEPS: tuple[type[Step], ...] = (InjectFault, Heal, SkipUnless, Restart, Crash, Pause, Wait, StepClock, Latency)
