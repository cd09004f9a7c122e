"""The steps that call the executor: dispatch, status and collect."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from delegate_check.harness.gateway import REJECTION
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.scenarios.basics import require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .operations import (
    CALLS_END,
    PLAIN_COLLECT,
    PLAIN_DISPATCH,
    PLAIN_STATUS,
    REFERENCE_FIELDS,
    Operation,
    Operations,
    label_of,
    names_item,
)

MAX_TASK_CHARACTERS = 2_000_000
_REFUSES_UNFINISHED = "executor.collect-refuses-unfinished"
_NEEDS_CODE = "A structured failure is an exception with a non-empty string `error_code`."


class ExecutorStep(Step):
    needs: ClassVar[tuple[str, ...]] = ("executor", "backend")


class _CallStep(ExecutorStep):
    operation: Name
    worker: Name = MAIN
    repeat: Annotated[int, Field(ge=1, le=100)] = 1
    within_deadline: bool = Field(default=False, description="It must end within the subject's declared deadline.")
    blame: Name | None = Field(default=None, description="If this step and that claim both fail, this is blocked.")

    async def run(self, stage: Stage) -> None:
        try:
            for _ in range(self.repeat):
                await self._once(stage, stage.part(Operations))
        except Violation as violation:
            if self.blame is None:
                raise
            raise Unmet(str(violation), self.blame) from None

    async def _once(self, stage: Stage, operations: Operations) -> None:
        raise NotImplementedError

    async def _call(
        self, stage: Stage, arguments: dict[str, Any], describe: Callable[[Any], str], *suspects: str
    ) -> Call:
        deadline = stage.subject.deadline_seconds
        if self.within_deadline:
            require_time_for(stage, deadline)
        call = await stage.call(
            self.step,
            arguments,
            label=f"{self.step}({self.operation})",
            worker=self.worker,
            within_seconds=deadline + 1 if self.within_deadline else None,
            describe=describe,
        )
        if call.reply.ending != "hung":
            return call
        call.ending.mark = "still waiting"
        limit = deadline if self.within_deadline else stage.patience_seconds
        message = f"After {limit:g} s, {call.label} {call.reply}."
        if self.within_deadline:
            raise Violation(message)
        if limit < deadline and stage.gateway.faults.fired:
            raise NotRun("not_exercised", f"{message} It may be retrying. Pass --slow to wait for its deadline.")
        if not any(request.status is None for request in call.requests):
            message += " No request of its was unanswered, so it is in a deadlock or an endless loop."
        raise Unmet(
            message, *((CALLS_END,) if stage.gateway.faults.fired else ()), *suspects, kind=f"{self.step}-hangs"
        )

    def _handle(self, operation: Operation) -> dict[str, Any]:
        if operation.handle is None:
            raise Unmet(f"No dispatch of operation {operation.name} gave a handle.", PLAIN_DISPATCH)
        return {"handle": operation.handle}


async def patiently(operations: Operations, attempt: Callable[[], Awaitable[None]]) -> None:
    """Try again for as long as a queue or a recent fault excuses the failure. A hang is never tried again."""
    pauses, waited_seconds = operations.pauses_after_failures(), 0.0
    while True:
        try:
            return await attempt()
        except Unmet as unmet:
            if operations.stage.calls and operations.stage.calls[-1].reply.ending == "hung":
                raise
            if (pause := next(pauses, None)) is None:
                if waited_seconds and operations.hurried and operations.disturbed:
                    hint = f"It had {waited_seconds:.0f} s to recover; --slow gives it 15 minutes."
                    raise Unmet(f"{unmet} {hint}", *unmet.by, kind=unmet.kind) from None
                raise
        waited_seconds += pause
        await asyncio.sleep(pause)


def _require_structure(call: Call) -> None:
    if call.reply.ending == "raised" and not call.reply.error_code:
        call.ending.mark = "no error_code"
        raise Violation(f"{call.label} {call.reply}. {_NEEDS_CODE}", kind=f"{call.method}-fails-without-a-code")


def _require_structured_rejection(call: Call) -> None:
    """Transport errors need only be structured as a `should`, so `sound` lets those pass."""
    if call.alone and call.requests and call.requests[-1].fault.startswith(REJECTION):
        _require_structure(call)


def _failed(call: Call, *suspects: str) -> Unmet:
    return Unmet(
        f"{call.label} {call.reply}, where it should have worked.", *suspects, kind=f"{call.method}-keeps-failing"
    )


def quoted(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:120]}..."


class Dispatch(_CallStep):
    """Dispatch an operation. Its id and task are fixed by its first dispatch.

    `ok`: it gives a handle, and the work item exists. `structured`: that, or a structured failure. `any`: it ends.
    `sound`: it may fail, but any handle is true.
    """

    step = "dispatch"
    id: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    task: Annotated[str, Field(min_length=1)] | None = None
    pad_to: Annotated[int, Field(ge=0, le=MAX_TASK_CHARACTERS)] = Field(
        default=0, description="Add numbered lines until the task has this many characters."
    )
    outcome: Literal["ok", "structured", "sound", "any"] = "ok"

    async def _once(self, stage: Stage, operations: Operations) -> None:
        operation = operations.declare(self.operation, self.id, self._task())
        if self.outcome == "sound" and operation.deleted:
            return
        if self.outcome == "ok":
            call = await self._insist(stage, operations, operation)
        else:
            call = await self._dispatch(stage, operations, operation)
        if self.outcome == "structured":
            _require_structure(call)
        if self.outcome == "sound":
            _require_structured_rejection(call)
        if call.reply.returned:
            exists = await self._work_exists(stage, operations, operation)
            # A queued turn may still fail after its dispatch has returned, which collect then reports.
            if self.outcome == "ok" or (self.outcome != "any" and (exists or not operations.queued)):
                check_handle(call, operations, operation)

    def simpler(self) -> Iterator[Step]:
        yield from self.without_each("pad_to", "task", "id", "worker")

    def _task(self) -> str | None:
        if not self.pad_to:
            return self.task
        task = self.task or f"Check every row of table {self.operation.upper()}."
        rows = range(1, max(self.pad_to - len(task), 0) // 40 + 2)
        return "\n".join([task, *(f"Row {row:06} must be checked separately." for row in rows)])

    async def _insist(self, stage: Stage, operations: Operations, operation: Operation) -> Call:
        calls = []

        async def attempt() -> None:
            calls.append(await self._dispatch(stage, operations, operation))
            if not calls[-1].reply.returned:
                raise _failed(calls[-1], PLAIN_DISPATCH)

        await patiently(operations, attempt)
        return calls[-1]

    async def _dispatch(self, stage: Stage, operations: Operations, operation: Operation) -> Call:
        if operation.dispatches and not operation.open_dispatches:
            # With no idempotency key, a retry can only be safe once the earlier create has landed or been dropped.
            simulated = isinstance(stage.runtime, SimulatedRuntime)
            await asyncio.sleep(0.05 * (stage.runtime.kernel.network.latency_factor if simulated else 1))  # type: ignore[attr-defined]
            await stage.gateway.landed()
            stage.situations["retry"] += 1
            stage.situations["retry with the work item already made"] += bool(operations.items(operation))
        await stage.worker(self.worker)
        request = {
            "operation_id": operation.id,
            "project_id": "project-1",
            "task": operation.task,
            "initiator_run_id": "run-1",
            "context_refs": [],
            "budget": {},
            "metadata": {"private_note": operation.private_note},
        }
        if expect_task := getattr(operations.backend, "expect_task", None):
            expect_task(operation.task)
        window = operations.begin_dispatch(operation, self.worker)
        first_request = len(stage.trace.requests)
        try:
            call = await self._call(stage, {"request": request}, _describe_handle, PLAIN_DISPATCH)
        finally:
            operations.end_dispatch(operation, window)
            sent = stage.trace.requests[first_request:]
            operation.requests += [event for event in sent if event.label == "create" and window.holds(event)]
        if call.reply.returned and isinstance(call.reply.value, dict):
            operation.handle = call.reply.value
        return call

    async def _work_exists(self, stage: Stage, operations: Operations, operation: Operation) -> bool:
        if operations.queued:
            await operations.settle()
        for pause in operations.pauses() if self.outcome == "ok" else ():
            if operations.items(operation) or not stage.workers[self.worker].alive:
                break
            await asyncio.sleep(pause)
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
    owners = operations.owners()
    if not any(names_item(handle, item) for item in owners[operation]):
        for other, items in owners.items():
            if named := next((item for item in items if names_item(handle, item)), None):
                call.ending.mark = "the wrong work item"
                whose = f"which belongs to operation {other.name} ({other.id})"
                raise Violation(
                    f"The handle of operation {operation.name} names {label_of(named)}, {whose}.",
                    kind="wrong-work-item",
                )
    if not owners[operation]:
        call.ending.mark = "nothing was made"
        message = f"{call.label} returned a handle, but no work item was made for operation {operation.name}."
        raise Unmet(message, PLAIN_DISPATCH, kind="no-work-item")


class Status(_CallStep):
    """Read an operation's status.

    `ok`: a word. `current`: a true word for the work as it is now. `absent`: None or a structured failure.
    `structured`: a word or a structured failure. `any`: it ends. `sound`: it may fail, but an undisturbed answer is
    true; skipped if there is no handle.
    """

    step = "status"
    outcome: Literal["ok", "current", "absent", "structured", "sound", "any"] = "ok"
    changed: bool = Field(default=False, description="It differs from the first status that was read.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation):
            return
        operation = operations.named(self.operation)

        async def attempt() -> None:
            call = await self._call(stage, self._handle(operation), quoted, PLAIN_STATUS)
            self._judge(call, operations, operation)
            if call.reply.returned:
                operation.statuses.append(call.reply.value)

        await (patiently(operations, attempt) if self.outcome in ("ok", "current", "absent") else attempt())

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        word = call.reply.value
        if self.outcome == "any" or call.reply.ending == "crashed":
            return
        if self.outcome == "sound":
            _require_structured_rejection(call)
            if operations.queued or not call.reply.returned or any(request.fault for request in call.requests):
                return
        if self.outcome in ("absent", "structured"):
            _require_structure(call)
            if self.outcome == "absent" and word is not None:
                raise Unmet(
                    f"{call.label} returned {quoted(word)} for a work item that no longer exists.", kind="untrue-status"
                )
            refusals = {request.status for request in call.requests if (request.status or 0) >= 400}
            if self.outcome == "absent" or not call.reply.returned or (word is None and 404 in refusals):
                return
        if not call.reply.returned:
            raise _failed(call, PLAIN_STATUS)
        if not isinstance(word, str) or not word:
            raise Unmet(
                f"{call.label} returned {quoted(word)} for a work item that exists.", PLAIN_STATUS, kind="untrue-status"
            )
        item = operations.item(operation.name)
        if self.outcome in ("current", "sound") and item.statuses and word.lower() not in item.statuses:
            true_words = " or ".join(map(repr, sorted(item.statuses)))
            raise Unmet(
                f"{call.label} returned {quoted(word)}, but {label_of(item)} is {true_words}.",
                PLAIN_STATUS,
                kind="untrue-status",
            )
        if self.changed and operation.statuses and word == operation.statuses[0]:
            raise Unmet(f"{call.label} still returned {quoted(word)} after the work had changed.", PLAIN_STATUS)


class Collect(_CallStep):
    """Collect an operation's result.

    `delivered`: it holds what the worker delivered. `ok`: any success. `refused`: a structured failure.
    `failed`: no success. `structured`: delivered, or a structured failure. `safe`: the same, but a success is
    judged only if a fault hit the call. `any`: it ends. `sound`: it may fail, but any success is true; skipped if
    there is no handle.
    """

    step = "collect"
    outcome: Literal["delivered", "ok", "refused", "failed", "structured", "safe", "sound", "any"] = "delivered"
    without: list[str] = Field(default=[], description="Texts that must not be in the result.")
    same: bool = Field(default=False, description="The result equals the first one that was collected.")
    new_code: bool = Field(default=False, description="The error_code differs from that of the first refusal.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation):
            return
        operation = operations.named(self.operation)

        async def attempt() -> None:
            suspects = (PLAIN_COLLECT,) if operation.result is not None else (PLAIN_COLLECT, _REFUSES_UNFINISHED)
            call = await self._call(stage, self._handle(operation), _describe_result, *suspects)
            self._judge(call, operations, operation)

        waits = self.outcome in ("delivered", "ok") or self.new_code
        await (patiently(operations, attempt) if waits else attempt())

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        result = call.reply.value if isinstance(call.reply.value, dict) else None
        code = call.reply.error_code or (result or {}).get("error_code")
        if self.outcome == "any" or (call.reply.ending == "crashed" and self.outcome not in ("delivered", "ok")):
            return None
        if call.reply.returned and not code:
            if self.outcome == "safe" and not any(request.fault for request in call.requests):
                return None
            return self._judge_success(call, result, operations, operation)
        if self.outcome in ("delivered", "ok"):
            if call.reply.returned:
                raise Unmet(
                    f"{call.label} returned error_code {code!r} for finished work.",
                    PLAIN_COLLECT,
                    kind="collect-keeps-failing",
                )
            raise _failed(call, PLAIN_COLLECT)
        if self.outcome == "sound":
            return _require_structured_rejection(call)
        if self.outcome != "failed" or self.new_code:
            _require_structure(call)
        if self.new_code and operation.refusal_codes[:1] == [code]:
            raise Unmet(f"{call.label} gave {code!r} both while the work was unfinished and after it had failed.")
        return operation.refusal_codes.append(code)

    def _judge_success(self, call: Call, result: Any, operations: Operations, operation: Operation) -> None:
        gave = f"{call.label} returned {_describe_result(result)}"
        items = operations.items(operation)
        if self.outcome in ("refused", "failed") or (
            self.outcome in ("structured", "sound") and operation.result is None
        ):
            state = "had failed" if operation.ended_badly else "had no result yet"
            call.ending.mark = "a success"
            raise Violation(
                f"{gave} and no error_code, although the work {state if items else 'no longer existed'}.",
                kind="success-without-a-result",
            )
        if result is None:
            raise Unmet(f"{gave}.", PLAIN_COLLECT, kind="wrong-result")
        text = "\n".join(str(result.get(key) or "") for key in ("summary", "text"))
        for other in operations.by_name.values():
            if other.result and other.result not in (operation.result or "") and other.result in text:
                call.ending.mark = "the wrong result"
                raise Violation(
                    f"{gave}, which is the result of operation {other.name}.", kind="result-of-another-operation"
                )
        if unwanted := next((remark for remark in self.without if remark in text), None):
            call.ending.mark = "not the result"
            raise Violation(f"{gave}, which holds {unwanted!r}. The worker did not deliver that.", kind="wrong-result")
        if self.outcome != "ok" and (operation.result or "").strip() not in text:
            call.ending.mark = "not the result"
            raise Unmet(
                f"{gave}, but the worker delivered {quoted(operation.result)}.", PLAIN_COLLECT, kind="wrong-result"
            )
        content = {key: result.get(key) for key in ("summary", "text", "artifacts")}
        if self.same and operation.collected and content != operation.collected[0]:
            raise Violation(
                f"{gave}, which differs from the first result: {quoted(operation.collected[0])}.", kind="result-changes"
            )
        operation.collected.append(content)


def _describe_result(result: Any) -> str:
    if not isinstance(result, dict):
        return "something that is not a result"
    if result.get("error_code"):
        return f"a result with error_code {quoted(result['error_code'])}"
    return f"the text {quoted(result.get('text') or result.get('summary'))}"
