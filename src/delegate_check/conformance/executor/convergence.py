"""The step that ends every explored scenario: the faults stop, and each operation has to come right."""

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
from .telling import play_move

_FRESH = "afterwards"


class Converge(ExecutorStep):
    """Stop all faults. Each operation is dispatched if it has no handle, finished, and must give its own result."""

    step = "converge"
    exact: bool = Field(default=True, description="Otherwise any success will do, and only the judge reads it.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await Heal().run(stage)
        stage.runtime.latency_factor = 1
        await stage.gateway.landed()
        lenient = operations.may_have_lost_its_work  # Then the executor need only say so, and go on working.
        for operation in list(operations.by_name.values()):
            await operations.land(operation)
            if operation.handle is None and not (
                operations.habits.blocks and (operation.ended_badly or operation.deleted)
            ):
                await Dispatch(operation=operation.name, outcome="structured" if lenient else "ok").run(stage)
            if (operation.handle or operation.blocked_dispatch) and not operations.is_duplicated(operation):
                while operation.moves and not (lenient or operation.deleted):
                    await play_move(operations, operation)
                for step in () if operations.only_dispatches else _remaining(operation, lenient, self.exact):
                    await step.run(stage)
        needs_comparison = not operations.queued and operations.disturbed
        if lenient or needs_comparison or not operations.by_name:
            await Dispatch(operation=_FRESH).run(stage)
            for operation in operations.by_name.values() if needs_comparison else ():
                if operation.starts_before_work is not None and not operations.is_duplicated(operation):
                    operations.require_started_like(operation, operation.starts_before_work, _FRESH)
            if lenient:
                await Finish(operation=_FRESH).run(stage)
                await Collect(operation=_FRESH, outcome="delivered" if self.exact else "ok", optional=True).run(stage)


def _remaining(operation: Operation, lenient: bool, exact: bool) -> list[Step]:
    name = operation.name
    if operation.deleted:
        return [Status(operation=name, outcome="absent"), Collect(operation=name, outcome="failed")]
    if operation.moves is not None:
        return [
            Status(operation=name, outcome="any"),
            (Collect if lenient else CollectEnding)(operation=name, outcome="any"),
        ]
    if operation.ended_badly:
        return [Collect(operation=name, outcome="failed")]
    if lenient:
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
