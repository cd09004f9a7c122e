"""The styles in which an executor keeps the contract. A step asks the style, and never which one it is.

A style is learnt from what the subject does, so declaring a hook that does nothing changes nothing.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache
from typing import TYPE_CHECKING, Any

from delegate_check.scenarios.stage import Call
from delegate_check.scenarios.verdicts import NotRun

from .operation import Operation

if TYPE_CHECKING:
    from .dispatching import Dispatch
    from .operations import Operations
    from .reading import Collect

QUEUE_SECONDS = 120.0


class Style:
    """The plain style: the work item exists once dispatch returns, and status and collect ask the backend."""

    plain_round = "executor.handle-binds-operation"
    """The claim that fails if a plain dispatch makes no work item."""
    lag_seconds = 0.0
    """How far its answers may be behind the truth, besides a brief cache."""
    start_seconds = 0.0
    """How long after dispatch has returned the work may start."""

    def __init__(self, operations: "Operations") -> None:
        self.operations = operations

    async def dispatch(self, operation: Operation, step: "Dispatch") -> None:
        await self.await_dispatch(operation)
        dispatch = step.call_and_judge(self.operations, operation)
        await (dispatch if step.within_deadline else self.start(operation, dispatch))

    async def judge_ending(self, step: "Collect") -> None:
        """For a subject whose result comes from the call that started the work."""

    def excuse_missing_work(self, operation: Operation) -> None:
        """Ends the run if the subject was right to make no work item."""

    async def settle(self) -> None:
        """Give a short-lived cache time to expire, and a queue's worker time to act."""
        if self.operations.stage.runtime.can.virtual_time:
            await asyncio.sleep(5)
        elif self.lag_seconds:
            await asyncio.sleep(0.5)

    async def start(self, operation: Operation, dispatch: Coroutine[Any, Any, None]) -> None:
        """Run the dispatch until the scenario can go on."""
        await dispatch

    async def await_dispatch(self, operation: Operation) -> None:
        """Let a dispatch that `start` left running come to its end."""

    async def await_turn(self) -> None:
        """Let whatever would keep a new call from running come to its end."""

    def answers_by_raising(self, operation: Operation, call: Call | None = None) -> bool:
        """Whether dispatch was right to raise instead of returning a handle, because the work had ended badly."""
        return False

    async def await_work_item(self, operation: Operation, has_tried_to_start: Callable[[], bool]) -> None:
        """Wait for the work item. A subject that usually creates it at once may still leave it to a worker."""
        operations = self.operations
        seconds = 0 if operations.habits.starts_nothing else QUEUE_SECONDS
        await operations.wait_until(lambda: has_tried_to_start() or operations.style is not self, seconds)
        if operations.style is not self:
            await operations.style.await_work_item(operation, has_tried_to_start)

    async def make_way_for(self, operation: Operation) -> None:
        """Finish other work, in case this operation is queued behind it."""

    async def can_read(self, operation: Operation | None, *, insists: bool) -> bool:
        """Whether status and collect can be asked now. If a step `insists`, it cannot do without them."""
        return True

    def require_handle_during_work(self) -> None:
        pass

    def why_not_wait(self, seconds: float, *, needs_handle: bool) -> str | None:
        """Why a scenario cannot let the work last so long, and perhaps use the handle meanwhile."""
        return None


class _Watching(Style):
    """It follows the work in the background, and answers from its own record."""

    lag_seconds = QUEUE_SECONDS


class _Queued(_Watching):
    """Dispatch may only store the work, which a worker starts."""

    start_seconds = QUEUE_SECONDS

    async def await_work_item(self, operation: Operation, has_tried_to_start: Callable[[], bool]) -> None:
        await self.operations.settle()
        await self.operations.wait_until(has_tried_to_start)

    async def make_way_for(self, operation: Operation) -> None:
        """A worker may take one turn at a time."""
        operations = self.operations

        def at_work() -> Operation | None:
            return next((one for one in operations.by_name.values() if one.is_open and operations.items(one)), None)

        while operation.handle is not None:
            if any(one.finished_early for one in operations.by_name.values()):
                await operations.wait_until(lambda: operations.owned(operation) or at_work())
            if operations.owned(operation) or (ahead := at_work()) is None:
                return
            operations.finish_early(ahead, f"in case operation {operation.name} waits behind it")


class _Blocking(Style):
    """Dispatch returns only when the work has ended."""

    async def start(self, operation: Operation, dispatch: Coroutine[Any, Any, None]) -> None:
        """It goes on in the background, so that the scenario can play the work that it waits for."""
        task = asyncio.ensure_future(dispatch)
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        while not (await asyncio.wait([task], timeout=2))[0]:
            waits_for_work = operation.is_open or self.operations.is_duplicated(operation)
            if waits_for_work and operation.open_dispatches and self.operations.items(operation):
                operation.blocked_dispatch = task
                return None
        return task.result()

    async def await_dispatch(self, operation: Operation) -> None:
        """Finish the work, so that dispatch can return. Dispatch may keep blocking if the failure is invisible."""
        if (dispatch := operation.blocked_dispatch) is not None:
            if operation.is_open and not operation.deleted and not dispatch.done():
                self.operations.finish_early(operation, "since its dispatch waits for that")
            operation.blocked_dispatch = None
            if operation.ended_badly and operation.truth.unsettled:
                await self.operations.wait_until(dispatch.done)
                if not dispatch.done():
                    self.operations.stage.left_out.append(
                        "work that ended without a sign (its dispatch still waits for one)"
                    )
                    return
            await dispatch

    def answers_by_raising(self, operation: Operation, call: Call | None = None) -> bool:
        was_cut_short = call is not None and (call.reply.ending == "crashed" or operation.truth.state == "needs-input")
        return operation.ended_badly or operation.deleted or was_cut_short

    async def can_read(self, operation: Operation | None, *, insists: bool) -> bool:
        if not await super().can_read(operation, insists=insists) or operation is None:
            return operation is None
        dispatch = operation.blocked_dispatch
        has_asked = dispatch and dispatch.done() and operation.truth.state == "needs-input"
        if dispatch and operation.is_open and not (operation.deleted or has_asked):
            self.operations.stage.left_out.append("asking about unfinished work (its dispatch blocks)")
            return False
        await self.await_dispatch(operation)
        return operation.handle is not None or operation.result is not None

    def require_handle_during_work(self) -> None:
        raise NotRun("not_applicable", "The adapter's dispatch blocks, so nobody has a handle while the work goes on.")

    def why_not_wait(self, seconds: float, *, needs_handle: bool) -> str | None:
        return "its dispatch blocks" if seconds or needs_handle else None


class _OneCallAtATime(_Blocking):
    """A dispatch that blocks holds up every other call."""

    def __init__(self, operations: "Operations") -> None:
        super().__init__(operations)
        self._starting = asyncio.Lock()

    async def start(self, operation: Operation, dispatch: Coroutine[Any, Any, None]) -> None:
        async with self._starting:
            await super().start(operation, dispatch)

    async def await_turn(self) -> None:
        for operation in list(self.operations.by_name.values()):
            if operation.blocked_dispatch is not asyncio.current_task():
                await self.await_dispatch(operation)


class _DispatchOnly(Style):
    async def can_read(self, operation: Operation | None, *, insists: bool) -> bool:
        if insists and self.operations.declaration.dispatch_only:
            raise NotRun("not_applicable", "The adapter only dispatches: it declares `dispatch_only=True`.")
        if insists:  # They may be there under other names, and must not pass unjudged.
            advice = "Give them those names, or declare `@executor(dispatch_only=True)`."
            raise NotRun("not_exercised", f"The adapter has neither `status` nor `collect`. {advice}")
        return False


def style_of(operations: "Operations") -> Style:
    habits = operations.habits
    background = habits.background if operations.kind.immediate else "creates"
    traits = {
        _DispatchOnly: operations.declaration.dispatch_only or habits.lacks_reads,
        _OneCallAtATime: habits.blocks_its_process,
        _Blocking: habits.blocks,
        _Queued: background == "creates",
        _Watching: background == "reads",
    }
    return _combined(*(trait for trait, has_it in traits.items() if has_it))(operations)


@cache
def _combined(*traits: type[Style]) -> type[Style]:
    return type("Combined", (*traits, Style), {})
