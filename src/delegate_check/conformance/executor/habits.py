"""Learns how a subject speaks. Any error code that works is right, so only plain runs can tell what one means."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from delegate_check.scenarios.basics import InjectFault
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Stage, Staged
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Shortfall

from .calls import ExecutorStep
from .dispatching import Dispatch
from .operations import Habits, Operations
from .reading import Collect
from .remote import Fail, Progress

_DISPATCH_SECONDS = 120
_learnt: WeakKeyDictionary[Subject, dict[type[ExecutorStep], Habits]] = WeakKeyDictionary()


class _Style(ExecutorStep):
    step = "learn-style"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        for name in "ab":
            dispatch = asyncio.ensure_future(Dispatch(operation=name, outcome="any").run(stage))
            dispatch.add_done_callback(lambda task: task.cancelled() or task.exception())
            if name == "b":
                await asyncio.wait([dispatch], timeout=5)
                if dispatch.done() or not operations.items(operations.named(name)):
                    return
                operations.finish_early(operations.named(name), "in case its dispatch waits for that")
            await asyncio.wait([dispatch], timeout=min(_DISPATCH_SECONDS, stage.patience_seconds / 2))
            if operations.named(name).handle is not None:
                operations.habits.blocks = name == "b"
                return


class _Codes(ExecutorStep):
    step = "learn-codes"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        habits = operations.habits

        async def code() -> set[str]:
            await Collect(operation="a", outcome="any").run(stage)
            return set(filter(None, [stage.calls[-1].reply.code]))

        await Dispatch(operation="a").run(stage)
        habits.unfinished |= await code()
        await Progress(operation="a").run(stage)
        habits.unfinished |= await code()
        operations.named("a").refusal_codes = [stage.calls[-1].reply.code]
        await Fail(operation="a").run(stage)
        with suppress(Shortfall):
            await Collect(operation="a", outcome="failed", new_code=True).run(stage)
        final = set(filter(None, [stage.calls[-1].reply.code])) - habits.unfinished
        await InjectFault(kind="reset", times="always", optional=True).run(stage)
        passing = await code()
        # One code that is raised for every kind of trouble does not say that the work is over.
        habits.final = final - passing if stage.calls[-1].requests and not stage.calls[-1].reply.returned else final


class LearnsHabits(Staged):
    """An invariant only so as to be prepared before each run."""

    def __call__(self, stage: Stage) -> None:
        pass

    def prepare(self, stage: Stage) -> None:
        if not stage.step_names & {"dispatch", "story", "converge"}:
            return
        operations = stage.part(Operations)
        if not operations.backend.operation_prefix:  # A real service is not asked for work of our own.
            operations.habits = _learn(stage, _Style)
            if stage.step_names & {"collect", "story", "converge"} and not operations.habits.blocks:
                operations.habits = _learn(stage, _Codes)


def _learn(stage: Stage, lesson: type[ExecutorStep]) -> Habits:
    known = _learnt.setdefault(stage.subject, {})
    if lesson not in known:
        run = run_steps([lesson()], stage.subject, [], 0, replace(stage.options, before_call=None))
        if run.verdict.status == "error":
            raise RuntimeError(run.verdict.message)
        known[lesson] = run.stage.part(Operations).habits
    return known[lesson]
