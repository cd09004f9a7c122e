"""The step that ends every explored scenario: the faults stop, and each operation has to come right."""

from delegate_check.harness.network import Network
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.scenarios.basics import Heal
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step

from .calls import ExecutorStep
from .dispatching import Dispatch
from .expectations import Expect
from .operations import Operation, Operations
from .reading import Collect, Status
from .remote import REMARKS, Finish

_FRESH = "afterwards"


class Converge(ExecutorStep):
    """Stop all faults. Each operation is dispatched if it has no handle, finished, and must give its own result."""

    step = "converge"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await Heal().run(stage)
        if isinstance(stage.runtime, SimulatedRuntime):
            stage.runtime.kernel.part(Network).latency_factor = 1
        await stage.gateway.landed()
        # A queued turn may end for good in a fault. Then the executor need only say so, and go on working.
        # So may one whose worker was waiting for it when its process ended.
        interrupted = any(event.kind == "process" for event in stage.trace.events)
        lenient = operations.queued and (operations.disturbed or interrupted)
        for operation in list(operations.by_name.values()):
            if operation.handle is None:
                await Dispatch(operation=operation.name, outcome="structured" if lenient else "ok").run(stage)
            if operation.handle is not None and not operations.is_duplicated(operation):
                for step in _remaining(operations, operation, lenient):
                    await step.run(stage)
        needs_comparison = not operations.queued and operations.disturbed
        if lenient or needs_comparison or not operations.by_name:
            await Dispatch(operation=_FRESH).run(stage)
            for operation in operations.by_name.values() if needs_comparison else ():
                if operation.starts_before_work is not None and not operations.is_duplicated(operation):
                    operations.require_started_like(operation, operation.starts_before_work, _FRESH)
            if lenient:
                await Finish(operation=_FRESH).run(stage)
                await Collect(operation=_FRESH).run(stage)


def _remaining(operations: Operations, operation: Operation, lenient: bool) -> list[Step]:
    name = operation.name
    if operation.deleted:
        return [Status(operation=name, outcome="absent"), Collect(operation=name, outcome="failed")]
    if operation.ended_badly:
        return [Collect(operation=name, outcome="failed")]
    if lenient:
        return [Finish(operation=name, optional=True), Collect(operation=name, outcome="structured")]
    return [
        Expect(operation=name, work_items=1, task_intact=True),
        Finish(operation=name, optional=True),
        Status(operation=name, outcome="current"),
        Collect(operation=name, same=True, without=list(REMARKS)),
        Expect(operation=name, capabilities_true=True),
    ]
