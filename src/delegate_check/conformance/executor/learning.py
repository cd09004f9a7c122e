"""The plain runs from which a subject's habits are learnt: one for its style, and one for each ending."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

from delegate_check.engine.common import patience
from delegate_check.scenarios.basics import InjectFault
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Stage, Staged
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Shortfall

from .calls import ExecutorStep
from .dispatching import Dispatch
from .guest import READS
from .habits import Habits, Sample
from .judge import CACHE_SECONDS
from .operations import Operations
from .reading import Collect, Status
from .remote import Delete, Fail, Finish, Progress
from .styles import QUEUE_SECONDS

_DISPATCH_SECONDS = 120
_READING_STEPS = {"status", "collect", "cancel", "story", "converge", "life", "expect-reason"}
_Ending = Literal["delivered", "failed", "cancelled", "gone", "unreachable"]
_ENDINGS: tuple[_Ending, ...] = ("delivered", "failed", "cancelled", "gone", "unreachable")
_learnt: WeakKeyDictionary[Subject, dict[str, Habits]] = WeakKeyDictionary()


class _LearnStyle(ExecutorStep):
    step = "learn-style"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        started = (await stage.worker()).started.value
        operations.habits.lacks_reads = isinstance(started, dict) and started.get("lacks") == READS
        for name in "ab":
            dispatch = asyncio.ensure_future(Dispatch(operation=name, outcome="any").run(stage))
            dispatch.add_done_callback(lambda task: task.cancelled() or task.exception())
            if name == "b":
                await asyncio.wait([dispatch], timeout=5)
                if dispatch.done():
                    return
                if not operations.items(operations.named(name)):
                    await self._finish_the_first(operations)
                    return
                operations.finish_early(operations.named(name), "in case its dispatch waits for that")
            await asyncio.wait([dispatch], timeout=min(_DISPATCH_SECONDS, stage.patience_seconds / 2))
            if _has_reached_nothing(stage):
                await asyncio.wait([dispatch])
            if _has_reached_nothing(stage):
                ending = f"{stage.calls[-1].label} {stage.calls[-1].reply}" if stage.calls else "dispatch did not end"
                operations.habits.reached_no_fake = f"{ending}, and reached no fake. No other dispatch was tried."
                operations.habits.refusals = stage.trace.refusals
                return
            has_returned = dispatch.done() and any(call.reply.returned for call in stage.calls)
            operations.habits.starts_nothing = has_returned and not operations.backend.work_items()
            if operations.named(name).handle is not None:
                operations.habits.blocks = name == "b"
                return

    async def _finish_the_first(self, operations: Operations) -> None:
        """The second dispatch has made nothing, perhaps since the first still holds the process."""
        first, habits = operations.named("a"), operations.habits
        if first.open_dispatches and operations.items(first):
            operations.finish_early(first, "in case its dispatch waits for that")
            await operations.wait_until(lambda: not first.open_dispatches, _DISPATCH_SECONDS)
            habits.blocks = habits.blocks_its_process = first.handle is not None


def _has_reached_nothing(stage: Stage) -> bool:
    return not (stage.trace.requests or stage.runtime.can.shares_interpreter)


def _may_be_cached(stage: Stage) -> bool:
    """The last status sent nothing, and repeats a word that was fetched."""
    reads = [call for call in stage.calls if call.method == "status"]
    fetched = [call.reply.value for call in reads if call.requests]
    return bool(fetched) and not reads[-1].requests and reads[-1].reply.value in fetched


class _LearnWords(ExecutorStep):
    step = "learn-words"
    ending: _Ending

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await Dispatch(operation="a").run(stage)
        before = [await self._sample(operations)] if self.ending == "delivered" else []
        await Progress(operation="a").run(stage)
        before.append(working := await self._sample(operations))
        operations.habits.samples += filter(None, before if self.ending == "delivered" else ())
        steps = {"delivered": Finish(operation="a"), "gone": Delete(operation="a")}
        steps |= {how: Fail(operation="a", how=how) for how in ("failed", "cancelled")}
        await steps.get(self.ending, InjectFault(kind="reset", times="always", optional=True)).run(stage)
        sample = await self._sample(operations)
        # Its own record of the work may lag. Where time is real, that is waited for only if it may keep one.
        may_lag = self.ending != "unreachable" and (stage.runtime.can.virtual_time or operations.style.lag_seconds)
        for pause in patience.pauses(stage, QUEUE_SECONDS if may_lag else 0):
            if not (working and sample and working.collected.code == sample.collected.code):
                break
            await asyncio.sleep(pause)
            sample = await self._sample(operations)
        if sample and sample.state != "unreachable" and sample.collected.returned and not sample.collected.code:
            sample = sample if sample.state == "delivered" else None  # A false success is another claim's to report.
        operations.habits.samples += filter(None, [sample])

    async def _sample(self, operations: Operations) -> Sample | None:
        stage, operation, first = operations.stage, operations.named("a"), len(operations.stage.calls)
        # In a simulation, the step that changed the work has already let a cache expire.
        for pause in (*patience.pauses(stage, 0 if stage.runtime.can.virtual_time else CACHE_SECONDS), 0):
            for step in (Collect, Status):
                with suppress(Shortfall):
                    await step(operation="a", outcome="any").run(stage)
            if not (pause and _may_be_cached(stage)):
                break
            await asyncio.sleep(pause)
        replies = {call.method: call.reply for call in stage.calls[first:]}
        if not replies.keys() >= {"collect", "status"}:
            return None
        word, statuses = replies["status"].value, [item.statuses for item in operations.items(operation)]
        state: _Ending | None = "unreachable" if stage.gateway.faults.armed else None
        word = word if isinstance(word, str) else None
        return Sample(state or operation.truth.state, frozenset[str]().union(*statuses), word, replies["collect"])


class LearnsHabits(Staged):
    """Learns the habits before a subject's first run. It is listed as an invariant only to have `prepare` called."""

    def __call__(self, stage: Stage) -> None:
        pass

    def prepare(self, stage: Stage) -> None:
        if not stage.step_names & {"dispatch", "story", "converge", "life"}:
            return
        operations = stage.part(Operations)
        if operations.declaration.style:
            return
        if operations.backend.operation_prefix:  # A real service is not asked for work of our own.
            return
        known = _learnt.setdefault(stage.subject, {})
        if "style" not in known:
            known["style"] = _learn(stage, _LearnStyle(), Habits())
        reads = stage.step_names & _READING_STEPS and not (
            operations.declaration.dispatch_only or known["style"].lacks_reads
        )
        if reads and "words" not in known and not known["style"].reached_no_fake:
            habits = known["style"]
            for ending in _ENDINGS:
                if ending != "cancelled" or operations.kind.can_cancel:
                    habits = _learn(stage, _LearnWords(ending=ending), habits)
            known["words"] = habits
        operations.adopt(replace(known.get("words" if reads else "style", known["style"])))


class _WithHabits(Staged):
    def __init__(self, habits: Habits) -> None:
        self._habits = replace(habits, samples=list(habits.samples))

    def __call__(self, stage: Stage) -> None:
        pass

    def prepare(self, stage: Stage) -> None:
        stage.part(Operations).adopt(self._habits)


def _learn(stage: Stage, lesson: ExecutorStep, known: Habits) -> Habits:
    run = run_steps([lesson], stage.subject, [_WithHabits(known)], 0, replace(stage.options, before_call=None))
    if run.verdict.status == "error":
        raise RuntimeError(run.verdict.message)
    return run.stage.part(Operations).habits
