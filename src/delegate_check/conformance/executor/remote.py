"""The steps in which the remote worker acts, through the port that every backend has."""

from typing import Annotated, Literal

from pydantic import Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage

from .calls import ExecutorStep
from .operations import Operations, label_of

Text = Annotated[str, Field(min_length=1)]


def default_result(operation: str) -> str:
    return f"Findings for {operation.upper()}: revenue rose by 4.2% and two risks remain open."


class Progress(ExecutorStep):
    """The worker starts, and says something that is not the result."""

    step = "progress"
    operation: Name
    note: Text = "Halfway there: the sources are read, and the summary comes next."

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        item = operations.item(self.operation)
        operations.backend.progress(item.id, self.note)
        stage.remote(f"work on {label_of(item)} starts, with a progress note")
        await operations.settle()


class Finish(ExecutorStep):
    """The worker delivers a result, and the work is complete in every sense that the backend has."""

    step = "finish"
    operation: Name
    result: Text | None = None

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        item, operation = operations.item(self.operation), operations.named(self.operation)
        if await_result := getattr(operations.backend, "await_result", None):  # A real worker chooses its own words.
            operation.result = await await_result(item.id)
        else:
            operation.result = self.result or default_result(self.operation)
            operations.backend.finish(item.id, operation.result)
        stage.remote(f"{label_of(item)} is finished, and its result delivered")
        await operations.settle()


class Fail(ExecutorStep):
    """The work ends without a result. On a backend that cannot cancel, `cancelled` is the same as `failed`."""

    step = "fail"
    operation: Name
    how: Literal["failed", "cancelled"] = "failed"
    message: Text = "The worker ran out of memory."

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        item = operations.item(self.operation)
        cancel = getattr(operations.backend, "cancel", None) if self.how == "cancelled" else None
        if cancel:
            cancel(item.id)
        else:
            operations.backend.fail(item.id, self.message)
        operations.named(self.operation).ended_badly = True
        stage.remote(f"work on {label_of(item)} {'is cancelled' if cancel else 'fails'}")
        await operations.settle()


class Delete(ExecutorStep):
    """The work item vanishes. An adapter that keeps its own record of it drops that through its `forget` hook."""

    step = "delete"
    operation: Name

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        item, handle = operations.item(self.operation), operations.named(self.operation).handle
        keeps_records = "forget" in stage.subject.options.hooks
        if getattr(operations.backend, "needs_forget", False) and (lack := stage.subject.lacks("forget")):
            raise lack
        operations.backend.delete(item.id)
        operations.deleted.add(item.id)
        stage.remote(f"{label_of(item)} is deleted")
        await operations.settle()
        if keeps_records and handle is not None:
            arguments = {"name": "forget", "handle": handle, "arguments": []}
            await stage.call("hook", arguments, label=f"forget({self.operation})")
