"""The step that dispatches an operation, and what makes its handle true."""

import asyncio
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Call, Stage, with_settings
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import StopAndPass, Unmet, Violation

from .calls import (
    CallStep,
    Padding,
    padded,
    patiently,
    quoted,
    require_structure,
    require_structured_rejection,
    unexpected_failure,
)
from .operation import REFERENCE_FIELDS, Operation, names_item
from .operations import PLAIN_DISPATCH, Operations

REFUSES_FOR_GOOD = "After an unknown outcome the adapter refused the operation for good, as `at_most_once` allows."
_USE_THE_WORLD = "Take the address from `world`, or declare the variable that holds it with `env=`."


class Dispatch(CallStep):
    """Dispatch an operation. Its id and task are fixed by its first dispatch.

    `ok`: it gives a handle, and the work item exists. `structured`: that, or a structured failure. `any`: it ends.
    `sound`: it may fail, but any handle is true.
    """

    step = "dispatch"
    id: Annotated[str, Field(min_length=1, max_length=1000)] | None = Field(
        default=None, description="The request's `operation_id`, if not one of ours."
    )
    task: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="The request's `task`, if not one of ours."
    )
    budget: dict[str, Any] = Field(default={}, description="The request's `budget`.")
    quoting: Name | None = Field(default=None, description="The task quotes all that this operation's worker was told.")
    pad_to: Padding = 0
    outcome: Literal["ok", "structured", "sound", "any"] = Field(default="ok", description="What the call must give.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if operations.habits.reached_no_fake:
            stage.trace.refusals |= operations.habits.refusals
            raise Unmet(operations.habits.reached_no_fake, PLAIN_DISPATCH, kind="no-work-item").advising(_USE_THE_WORLD)
        operation = operations.declare(self.operation, self.id, self._task(operations))
        operation.budget = operation.budget or self.budget
        if self.outcome == "sound" and operation.deleted:
            return None
        return await operations.style.dispatch(operation, self)

    async def call_and_judge(self, operations: Operations, operation: Operation) -> None:
        stage = operations.stage
        if self.outcome == "ok":
            call = await self._dispatch_until_it_works(stage, operations, operation)
        else:
            call = await self._dispatch(stage, operations, operation)
        if self.outcome == "structured":
            require_structure(call)
        if self.outcome == "sound":
            require_structured_rejection(call)
        if call.reply.returned:
            exists = await self._work_exists(stage, operations, operation, call)
            # A queued turn may still fail after its dispatch has returned, which collect then reports.
            if self.outcome == "ok" or (self.outcome != "any" and (exists or not operations.style.start_seconds)):
                check_handle(call, operations, operation)

    def simpler(self) -> Iterator[Step]:
        yield from self.without_each("pad_to", "quoting", "task", "id", "worker")

    def _task(self, operations: Operations) -> str | None:
        if self.quoting:
            return f"Find out why this stalled:\n\n{operations.item(self.quoting).text}\n\nReport the cause."
        if not self.pad_to:
            return self.task
        return padded(self.task or f"Check every row of table {self.operation.upper()}.", self.pad_to)

    async def _dispatch_until_it_works(self, stage: Stage, operations: Operations, operation: Operation) -> Call:
        calls = []

        async def attempt() -> None:
            calls.append(await self._dispatch(stage, operations, operation))
            if not (calls[-1].reply.returned or operations.style.answers_by_raising(operation, calls[-1])):
                raise unexpected_failure(calls[-1], PLAIN_DISPATCH)

        try:
            await patiently(operations, attempt)
        except Unmet:
            if operations.declaration.at_most_once and operation.in_doubt and calls and calls[-1].reply.error_code:
                stage.note_limit(REFUSES_FOR_GOOD)
                raise StopAndPass from None
            raise
        return calls[-1]

    async def _dispatch(self, stage: Stage, operations: Operations, operation: Operation) -> Call:
        if operation.dispatches and not operation.open_dispatches:
            # With no idempotency key, a retry can only be safe once the earlier create has landed or been dropped.
            await asyncio.sleep(0.05 * stage.runtime.latency_factor)
            await stage.gateway.landed()
            stage.situations["retry"] += 1
            stage.situations["retry with the work item already made"] += bool(operations.items(operation))
        await stage.worker(self.worker)
        request: dict[str, Any] = {
            "operation_id": operation.id,
            "project_id": "project-1",
            "task": operation.task,
            "initiator_run_id": "run-1",
            "context_refs": [],
            "budget": operation.budget,
            "metadata": {"private_note": operations.private_note},
            **operation.request_fields,
        }
        for key, value in operations.declaration.metadata.items():
            value = with_settings(value, await stage.world(self.worker)) if isinstance(value, str) else value
            request["metadata"] = {key: value, **request["metadata"]}
        operations.backend.expect_task(operation.task)
        window = operations.begin_dispatch(operation, self.worker)
        first_request = len(stage.trace.requests)
        try:
            call = await self._call(stage, {"request": request}, _describe_handle, PLAIN_DISPATCH)
        finally:
            operations.end_dispatch(operation, window)
            sent = stage.trace.requests[first_request:]
            operation.requests += [event for event in sent if event.label == "create" and window.holds(event)]
        if not call.reply.returned and operations.disturbed:
            turned_away = any(one.label == "create" and 400 <= (one.status or 0) < 500 for one in call.requests[-1:])
            operation.in_doubt |= call.reply.ending == "crashed" or (bool(call.requests) and not turned_away)
        if call.reply.returned and isinstance(call.reply.value, dict):
            operation.handle = call.reply.value
        return call

    async def _work_exists(self, stage: Stage, operations: Operations, operation: Operation, call: Call) -> bool:
        sent_before = len(stage.trace.requests) - len(call.requests)

        def has_tried_to_start() -> bool:
            tried = self.outcome != "ok" and operations.style.start_seconds and len(stage.trace.requests) > sent_before
            return bool(tried or operations.items(operation) or not stage.workers[self.worker].alive)

        if operations.style.start_seconds or not operations.items(operation):
            await operations.style.await_work_item(operation, has_tried_to_start)
        if self.outcome == "ok":
            await operations.style.make_way_for(operation)
        return bool(operations.items(operation))


def _describe_handle(handle: Any) -> str:
    if not isinstance(handle, dict):
        return "something that is not a handle"
    references = [f"{key}={quoted(handle[key])}" for key in REFERENCE_FIELDS if handle.get(key) is not None]
    return f"a handle with {', '.join(references) or 'no reference'}"


def check_handle(call: Call, operations: Operations, operation: Operation) -> None:
    handle = call.reply.value
    if not isinstance(handle, dict):
        raise Unmet(
            f"{call.label} returned something that has none of a handle's fields.", PLAIN_DISPATCH, kind="bad-handle"
        )
    if handle.get("operation_id") != operation.id:
        found = quoted(handle.get("operation_id"))
        raise Unmet(
            f"The handle of {call.label} has operation_id {found}, not {operation.id!r}.",
            PLAIN_DISPATCH,
            kind="bad-handle",
        )
    owned = operations.owned(operation)
    if not any(names_item(handle, item) for item in owned):
        for other in operations.by_name.values():
            if named := next((item for item in operations.owned(other) if names_item(handle, item)), None):
                call.ending.mark = "the wrong work item"
                whose = f"which belongs to operation {other.name} ({other.id})"
                raise Violation(
                    f"The handle of operation {operation.name} names {label_of(named)}, {whose}.",
                    kind="wrong-work-item",
                )
    if not owned:
        call.ending.mark = "nothing was made"
        message = f"{call.label} returned a handle, but no work item was made for operation {operation.name}."
        advice = None
        if not (call.requests or operations.style.start_seconds) and operation.dispatches == 1:
            message += " If it remembers an earlier scenario, keep that state in `world.state_dir` or on the instance."
        if why := operations.backend.why_no_work():
            message, advice = f"{message} {why[0]}", why[1]
        raise Unmet(message, PLAIN_DISPATCH, kind="no-work-item").advising(advice)
