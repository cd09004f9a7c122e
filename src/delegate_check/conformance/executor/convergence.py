"""The step that ends every explored scenario: the faults stop, and each operation has to come right."""

import asyncio
from functools import partial

from pydantic import Field

from delegate_check.scenarios.basics import Heal
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step

from .calls import ExecutorStep
from .dispatching import Dispatch
from .expectations import Expect
from .operation import Operation
from .operations import Operations
from .reading import Collect, CollectEnding, Status
from .remote import REMARKS, Finish
from .story_steps import play_move

_FRESH = "afterwards"
_HANG_UP_SECONDS = 0.5
"""For the backend to learn that a process has ended."""


class Converge(ExecutorStep):
    """Stop all faults. Each operation is dispatched if it has no handle, finished, and must give its own result."""

    step = "converge"
    needs = (*ExecutorStep.needs, "contract")
    exact: bool = Field(default=True, description="Otherwise any success will do, and only the judge reads it.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await Heal().run(stage)
        stage.runtime.latency_factor = 1
        await stage.gateway.landed()
        await asyncio.sleep(_HANG_UP_SECONDS)
        has_lost_work = False
        for operation in list(operations.by_name.values()):
            await operations.style.await_dispatch(operation)
            if operation.handle is None and operations.how_it_was_lost(operation):
                await Dispatch(operation=operation.name, outcome="structured").run(stage)
            if operation.handle is None and not (
                operations.style.answers_by_raising(operation) or operations.how_it_was_lost(operation)
            ):
                await Dispatch(operation=operation.name).run(stage)
            if operation.handle and not operations.owned(operation):
                await operations.style.await_work_item(operation, partial(operations.has_work_item, operation))
            if lost := operations.how_it_was_lost(operation):
                has_lost_work = True  # The executor need only say so, and go on working.
                stage.unjudged[f"no result was demanded after {lost}"] += 1
            if (operation.handle or operation.blocked_dispatch) and not operations.is_duplicated(operation):
                while operation.moves and not (lost or operation.deleted):
                    await play_move(operations, operation)
                if await operations.style.can_read(None, insists=False):
                    for step in _remaining(operation, bool(lost), self.exact):
                        await step.run(stage)
        needs_comparison = not operations.style.start_seconds and operations.disturbed
        if has_lost_work or needs_comparison or not operations.by_name:
            await Dispatch(operation=_FRESH).run(stage)
            for operation in operations.by_name.values() if needs_comparison else ():
                if operation.starts_before_work is not None and not operations.is_duplicated(operation):
                    operations.require_started_like(operation, operation.starts_before_work, _FRESH)
            if has_lost_work:
                await Finish(operation=_FRESH).run(stage)
                await Collect(operation=_FRESH, outcome="delivered" if self.exact else "ok", optional=True).run(stage)


def _remaining(operation: Operation, is_lost: bool, exact: bool) -> list[Step]:
    name = operation.name
    if operation.deleted:
        return [Status(operation=name, outcome="absent"), Collect(operation=name, outcome="failed")]
    if operation.moves is not None:
        collect = Collect if is_lost else CollectEnding
        return [Status(operation=name, outcome="any"), collect(operation=name, outcome="any")]
    if operation.ended_badly:
        return [Collect(operation=name, outcome="failed")]
    if is_lost:
        return [Finish(operation=name, optional=True), Collect(operation=name, outcome="structured")]
    if not exact:
        return [Finish(operation=name, optional=True), Status(operation=name), Collect(operation=name, outcome="ok")]
    return [
        Expect(operation=name, work_items=1, task_intact=True),
        Finish(operation=name, optional=True),
        Status(operation=name, outcome="current"),
        Collect(operation=name, same=True, without=list(REMARKS)),
        Expect(operation=name, capabilities_true=True),
    ]
