"""Runs one list of steps against one subject, and returns the verdict."""

import asyncio
import errno
import os
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate_check.harness.confinement import inside
from delegate_check.harness.confinement.places import full_message, why_full
from delegate_check.harness.kernel import ServerFault, Stuck
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.node.worker import InterruptedTooSoon
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.simulation import had_foreign_threads
from delegate_check.harness.workers import DriverError

from .documents import BadInput
from .stage import Options, Stage, Staged
from .steps import Invariant, Parallel, Steps, flattened, to_data
from .subject import Subject
from .timeline import Moment, Scrubber, to_timeline
from .verdicts import STUCK, LeftOut, NotRun, Shortfall, StopAndPass, Verdict

_MESSAGE_CHARACTERS = 2_000


@dataclass
class Run:
    steps: Steps
    stage: Stage
    verdict: Verdict = field(default_factory=lambda: Verdict("passed"))
    """The verdict on the scenario's own claim."""
    breaches: dict[str, Verdict] = field(default_factory=dict)
    """The verdicts on other claims that were found broken along the way."""
    seconds: float = 0.0
    ended_early: bool = False
    """Whether a step found that the rest of the scenario does not apply."""
    was_left_out: bool = False
    """Whether that came before anything had been tried."""

    @property
    def faults(self) -> Counter[str]:
        return self.stage.gateway.faults.fired

    def scrubber(self) -> Scrubber:
        return Scrubber([*self.stage.secrets, *self.stage.subject.hidden], self.stage.state_dir)

    @property
    def refusals(self) -> list[str]:
        return list(map(self.scrubber(), self.stage.trace.refusals.values())) if self.stage.trace.refusals else []

    def timeline(self) -> list[Moment]:
        return to_timeline(self.stage.trace.events, self.scrubber())


def run_steps(
    steps: Steps,
    subject: Subject,
    invariants: Sequence[Invariant],
    seed: int,
    options: Options,
    *,
    afterwards: Callable[[Run], Awaitable[None]] | None = None,
) -> Run:
    """`afterwards` is called with the run while its fakes are still up."""

    def identity() -> str:
        return repr((subject.source, to_data(steps), seed, options.before_call is None))

    runtime = SimulatedRuntime(seed, identity) if options.can.virtual_time else LoopbackRuntime()
    with inside.new_state_dir() as state_dir:
        run = Run(steps, Stage(subject, runtime, seed, state_dir, options))
        player = _Player(run, invariants, afterwards)
        try:
            with run.stage.on_exit:
                kinds = {kind for step in flattened(steps) for kind in type(step).__mro__}  # With base classes.
                run.stage.step_names = {vars(kind)["step"] for kind in kinds if "step" in vars(kind)}
                run.stage.staged += _staged(invariants)
                for one in run.stage.staged:
                    one.prepare(run.stage)
                inside.empty_own_folders()
                runtime.run(player.play)
        except NotRun as not_run:
            run.verdict = not_run.verdict
        except InterruptedTooSoon:
            return run_steps(steps, subject, invariants, seed, options, afterwards=afterwards)
        except ServerFault as fault:
            run.verdict = NotRun("not_exercised", str(fault)).verdict
        except Stuck as stuck:
            if not player.decided:
                run.verdict, run.seconds = Verdict("failed", str(stuck), kind=STUCK), runtime.trace.clock()
        except (DriverError, BadInput) as error:
            run.stage.was_refused()
            message = run.scrubber()("\n".join([str(error), *runtime.trace.refusals.values()]))
            raise full_folder_error() or BadInput(message) from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
            run.verdict = Verdict("error", f"A bug in delegate-check: {type(error).__name__}: {error} ({places})")
        run.stage.was_refused()
        if (run.verdict.status != "passed" or run.stage.breaches) and (full := full_folder_error()):
            raise full
    refusals = list(runtime.trace.refusals.values()) if player.refusals is None else player.refusals
    if gap := _unmodelled(run):
        if not (run.was_left_out and gap.verdict.reason == "not_exercised"):
            run.verdict = gap.verdict
        run.stage.breaches.clear()
    elif refusals and (run.verdict.status == "failed" or run.verdict.reason == "not_exercised"):
        run.verdict = _after_refusal(run, run.verdict.message, refusals).verdict
    if run.verdict.message or run.stage.breaches or run.stage.breaches_after_a_refusal:
        scrub = run.scrubber()
        run.verdict = replace(run.verdict, message=scrub(run.verdict.message, _MESSAGE_CHARACTERS))
        for claim, message in run.stage.breaches.items():
            advice = run.stage.advice.get((claim, message))
            run.breaches[claim] = Verdict("failed", scrub(message, _MESSAGE_CHARACTERS), kind=claim, advice=advice)
        for claim, message in run.stage.breaches_after_a_refusal.items():
            run.breaches[claim] = _after_refusal(run, message, list(runtime.trace.refusals.values())).verdict
    return run


def full_folder_error(error: Exception | None = None) -> BadInput | None:
    """Return an error if the disk is full. Whatever went wrong then is not the subject's fault."""
    root = inside.writable_root()
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return BadInput(full_message(os.path.dirname(root), error.strerror))
    why = why_full(root) if inside.own_folders() else None
    return BadInput(full_message(os.path.dirname(root), why)) if why else None


def _after_refusal(run: Run, message: str, refusals: Sequence[str]) -> NotRun:
    """Quote the last refusal, which is the likeliest cause."""
    return NotRun("unsupported", run.scrubber()(f"{refusals[-1]} Then: {message}", _MESSAGE_CHARACTERS))


def _staged(candidates: Sequence[object]) -> list[Staged]:
    return [one for one in candidates if isinstance(one, Staged)]


def _unmodelled(run: Run) -> NotRun | None:
    """Return NotRun if the subject met something that we do not model, since what followed proves nothing."""
    verdict, trace = run.verdict, run.stage.trace
    if verdict.status == "error":
        return None
    responses = [event.response for event in trace.requests if event.response]
    if gap := next((response.unsupported for response in responses if response.unsupported), None):
        return NotRun("unsupported", gap)
    if unmatched := next((response.unmatched for response in responses if response.unmatched), None):
        return NotRun("not_exercised", unmatched)
    hung = verdict.kind == STUCK or any(call.reply.ending == "hung" for call in run.stage.calls)
    if verdict.status == "failed" and hung and had_foreign_threads():
        cause = "A thread that a shared module started on import is outside the simulation. Use --runtime loopback."
        return NotRun("unsupported", f"{cause} {verdict.message}")
    return None


class _Player:
    def __init__(
        self, run: Run, invariants: Sequence[Invariant], afterwards: Callable[[Run], Awaitable[None]] | None
    ) -> None:
        self.run, self.stage, self.invariants, self.afterwards = run, run.stage, invariants, afterwards
        self.decided = False
        self.refusals: list[str] | None = None
        """The refusals that came before the verdict."""
        self._tested_rules = {step.tested_rule() for step in flattened(run.steps)}

    async def play(self) -> None:
        run, stage = self.run, self.stage
        try:
            stage.open()
            await self._sequence(run.steps)
            if missing := next(filter(None, (witness() for witness in stage.witnesses)), None):
                raise NotRun("not_exercised", missing)
        except StopAndPass:
            run.ended_early = True
        except LeftOut as what:
            run.ended_early = run.was_left_out = True
            stage.left_out.append(str(what))
        except Shortfall as shortfall:
            run.verdict = self._verdict_on(shortfall)
        except NotRun as not_run:
            run.verdict = not_run.verdict
        run.seconds, self.decided = stage.trace.clock(), True
        self.refusals = list(stage.trace.refusals.values()) if stage.was_refused() else []
        if self.afterwards:
            await self.afterwards(run)
        event_count, output_count = len(stage.trace.events), len(stage.trace.output)
        stage.gateway.heal()
        for name in list(stage.workers):
            await stage.stop(name)
        del stage.trace.events[event_count:]
        if len(stage.trace.output) > output_count:  # Check what a clean-up, an exit handler or a logging queue wrote.
            with suppress(Shortfall, NotRun):
                await self._check_invariants()
        for check in stage.at_end:
            check()

    def _verdict_on(self, shortfall: Shortfall) -> Verdict:
        rule, causes = shortfall.claim, shortfall.causes
        if rule and rule not in self._tested_rules:
            self.stage.breach(rule, str(shortfall))
            causes = (rule, *causes)
        return Verdict("failed", str(shortfall), causes=causes, kind=rule or shortfall.kind, advice=shortfall.advice)

    async def _sequence(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Parallel):
                await self._run_in_parallel(step)
                continue
            try:
                self.stage.truth_is_known &= step.leaves_work_alone()
                await step.run(self.stage)
            except (Shortfall, NotRun, StopAndPass, LeftOut) as ending:
                # Check the invariants first: a breach may explain whatever the step tripped over.
                await self._check_invariants()
                if isinstance(ending, Shortfall):
                    ending.kind = ending.kind or step.step.replace(".", "-")
                raise
            await self._check_invariants()

    async def _run_in_parallel(self, parallel: Parallel) -> None:
        branches = [asyncio.ensure_future(self._sequence(branch)) for branch in parallel.branches]
        await asyncio.wait(branches, return_when=asyncio.FIRST_EXCEPTION)
        errors = [branch.exception() for branch in branches if branch.done()]
        for branch in branches:
            branch.cancel()
        if error := next(filter(None, errors), None):
            raise error

    async def _check_invariants(self) -> None:
        endings = []
        for invariant in self.invariants:
            try:
                if pending := invariant(self.stage):
                    await pending
            except Shortfall as shortfall:
                endings.append(shortfall)
        if endings:
            raise endings[0]
