"""Runs one list of steps against one subject, and says what became of it."""

import asyncio
import tempfile
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from delegate_check.harness.kernel import Stuck
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.simulation import foreign_thread_count
from delegate_check.harness.workers import DriverError

from .documents import BadInput
from .stage import Options, Stage
from .steps import Invariant, Parallel, Steps
from .story import Moment, Scrubber, tell
from .subject import Subject
from .verdicts import NotRun, Reason, Unmet, Violation

Status = Literal["passed", "failed", "not_run", "error"]
Invariants = Sequence[Callable[[], Invariant]]


@dataclass
class Run:
    """`status` is what the steps and the stopping invariants found. The other invariants are in `breaches`."""

    steps: Steps
    stage: Stage
    status: Status = "passed"
    reason: Reason | None = None
    message: str = ""
    kind: str = ""
    suspects: tuple[str, ...] = ()
    """Claims whose failure would explain this one."""
    invariant: str | None = None
    """The claim of the invariant that stopped the run."""
    breaches: dict[str, str] = field(default_factory=dict)
    stuck: bool = False
    seconds: float = 0.0

    @property
    def faults(self) -> Counter[str]:
        return self.stage.gateway.faults.fired

    def scrubber(self) -> Scrubber:
        return Scrubber(self.stage.secrets, self.stage.state_dir)

    def timeline(self) -> list[Moment]:
        return tell(self.stage.trace.events, self.scrubber())


class _Breach(Violation):
    def __init__(self, message: str, claim: str) -> None:
        super().__init__(message)
        self.claim = claim


def run_steps(
    steps: Steps,
    subject: Subject,
    invariants: Invariants,
    seed: int,
    options: Options,
    *,
    afterwards: Callable[[Run], Awaitable[None]] | None = None,
) -> Run:
    """`afterwards` gets the run while its fakes are still up."""
    runtime = SimulatedRuntime(seed) if options.runtime == "simulated" else LoopbackRuntime()
    with tempfile.TemporaryDirectory(prefix="delegate-check-", ignore_cleanup_errors=True) as state_dir:
        run = Run(steps, Stage(subject, runtime, seed, Path(state_dir), options))
        player = _Player(run, [build() for build in invariants], afterwards)
        try:
            with run.stage.on_exit:
                subject.prepare(run.stage)
                runtime.run(player.play)
        except NotRun as not_run:
            run.status, run.reason, run.message = "not_run", not_run.reason, str(not_run)
        except Stuck as stuck:
            if not player.decided:
                run.status, run.message, run.stuck = "failed", str(stuck), True
                run.seconds = runtime.trace.clock()
        except DriverError as error:
            raise BadInput(run.scrubber()(str(error))) from None
        except BadInput:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
            run.status, run.message = "error", f"A bug in delegate-check: {type(error).__name__}: {error} ({places})"
    _discount_gaps(run)
    if run.message or run.breaches:
        scrub = run.scrubber()
        run.message = scrub(run.message, 2_000)
        run.breaches = {claim: scrub(message, 2_000) for claim, message in run.breaches.items()}
    return run


def _discount_gaps(run: Run) -> None:
    """Where the subject met something that we do not model, what followed says nothing about it."""
    if run.status == "error":
        return
    trace = run.stage.trace
    responses = [event.response for event in trace.requests if event.response]
    needed_outside = run.stuck or bool(run.suspects) or run.reason == "not_exercised"
    verdict: tuple[Reason, str] | None = None
    if gap := next((response.unsupported for response in responses if response.unsupported), None):
        verdict = "unsupported", gap
    elif unmatched := next((response.unmatched for response in responses if response.unmatched), None):
        verdict = "not_exercised", unmatched
    elif needed_outside and trace.escapes:
        verdict = "unsupported", f"{trace.escapes[0]} That was refused. {run.message}"
    elif run.status == "failed" and foreign_thread_count() and (run.stuck or _hung(run)):
        cause = "A thread that a shared module started on import is outside the simulation. Use --runtime loopback."
        verdict = "unsupported", f"{cause} {run.message}"
    if verdict:
        run.status, (run.reason, run.message) = "not_run", verdict
        run.suspects, run.invariant, run.breaches = (), None, {}


def _hung(run: Run) -> bool:
    return any(call.reply.ending == "hung" for call in run.stage.calls)


class _Player:
    def __init__(
        self, run: Run, invariants: list[Invariant], afterwards: Callable[[Run], Awaitable[None]] | None
    ) -> None:
        self.run, self.stage, self.invariants, self.afterwards = run, run.stage, invariants, afterwards
        self.decided = False

    async def play(self) -> None:
        run, stage = self.run, self.stage
        try:
            await stage.open()
            await self._sequence(run.steps)
            if missing := next(filter(None, (witness() for witness in stage.witnesses)), None):
                raise NotRun("not_exercised", missing)
        except Violation as violation:
            run.status, run.message, run.kind = "failed", str(violation), violation.kind
            run.invariant = violation.claim if isinstance(violation, _Breach) else None
        except Unmet as unmet:
            run.status, run.message, run.suspects, run.kind = "failed", str(unmet), unmet.by, unmet.kind
        except NotRun as not_run:
            run.status, run.reason, run.message = "not_run", not_run.reason, str(not_run)
        run.seconds, self.decided = stage.trace.clock(), True
        if self.afterwards:
            await self.afterwards(run)
        told, written = len(stage.trace.events), len(stage.trace.output)
        stage.gateway.heal()
        for name in list(stage.workers):
            await stage.stop(name)
        del stage.trace.events[told:]
        if len(stage.trace.output) > written:  # By a clean-up, an exit handler or a logging queue.
            with suppress(_Breach):
                self._check_invariants()

    async def _sequence(self, steps: Steps) -> None:
        for step in steps:
            try:
                if isinstance(step, Parallel):
                    await self._together(step)
                else:
                    await step.run(self.stage)
            except (Violation, Unmet, NotRun) as ending:
                # A breach that was seen is the better explanation of whatever the step then tripped over.
                if not isinstance(ending, _Breach):
                    self._check_invariants()
                raise
            self._check_invariants()

    async def _together(self, parallel: Parallel) -> None:
        branches = [asyncio.ensure_future(self._sequence(branch)) for branch in parallel.branches]
        await asyncio.wait(branches, return_when=asyncio.FIRST_EXCEPTION)
        errors = [branch.exception() for branch in branches if branch.done()]
        for branch in branches:
            branch.cancel()
        if error := next(filter(None, errors), None):
            raise error

    def _check_invariants(self) -> None:
        breach = None
        for invariant in self.invariants:
            if invariant.claim not in self.run.breaches and (message := invariant.check(self.stage)):
                if invariant.stops:
                    breach = breach or _Breach(message, invariant.claim)
                else:
                    self.run.breaches[invariant.claim] = message
        if breach:
            raise breach
