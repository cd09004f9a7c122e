"""Steps that ask the service's executor directly, to tell its flaws from those of the host around it."""

import asyncio
from typing import Literal

from pydantic import Field

from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.basics import InjectFault
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Shortfall, Violation

from .calls import BackendName, Collect, Converge, Dispatch, Remote
from .judge import error_code_in, missing_line, places_of, texts_in
from .operation import Operation
from .operations import Operations
from .recovery import Settle
from .service import PROJECT, REACHING, RUN, HostStep, OperationName
from .tables import columns

_REFERENCES = ("session_id", "turn_id", "external_ref", "external_url")


async def _reaches(operations: Operations, operation: Operation) -> bool:
    await operations.service.start(MAIN)
    stage, sent = operations.stage, {"key": operation.executor_key}
    return bool((await stage.workers[MAIN].call("reaches_executor", sent, within_seconds=stage.patience_seconds)).value)


async def _ask(operations: Operations, operation: Operation, name: str, **fields: object) -> Call:
    sent = {"key": operation.executor_key, "name": name, "fields": {"operation_id": operation.id, **fields}}
    label = f"the executor's own {name}({operation.name})"
    return await operations.service.call("ask_executor", sent, label=label, worker=MAIN)


async def _collect_directly(operations: Operations, operation: Operation) -> Call | None:
    """None if the record does not show the handle."""
    record = operations.find(operation, await operations.service.observe_all("list", PROJECT)) or {}
    references = {name: record[name] for name in _REFERENCES if record.get(name)}
    if not references and operation.kind.immediate and operations.items(operation):
        references = _references_in(await _dispatch_directly(operations, operation))
    if not references:
        return None
    return await _ask(operations, operation, "collect", executor_key=operation.executor_key, **references)


async def _dispatch_directly(operations: Operations, operation: Operation) -> Call:
    return await _ask(operations, operation, "dispatch", project_id=PROJECT, task=operation.task, initiator_run_id=RUN)


def _references_in(call: Call) -> dict[str, object]:
    handle = call.reply.value if isinstance(call.reply.value, dict) else {}
    return {name: handle[name] for name in _REFERENCES if handle.get(name)}


class TryExecutor(HostStep):
    """One delegation through the service. If it goes wrong, the executor is asked directly, and must answer truly."""

    step = "host.try-executor"
    backend: BackendName | None = Field(default=None, description="Nothing is done if the subject has none for it.")
    work: Literal["progress", "finish", "fail"] = Field(default="finish", description="What the remote worker does.")
    fault: Literal["cut-response", "proxy-error"] | None = Field(
        default=None, description="What becomes of the reply to the first create."
    )

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await operations.service.require("dispatch", "collect", "list")
        if self.backend and self.backend not in operations.kinds and operations.kinds:
            return
        operations.on_trial, operation = True, operations.declare("a", self.backend)
        try:
            await self._round(operations, operation)
        except Shortfall as trouble:
            stage.gateway.heal()
            if not await _reaches(operations, operation):
                message = f"{trouble} To tell whose flaw that is, it needs to find the executor. {REACHING}"
                raise NotRun("needs", message) from None
            if flaw := await self._flaw(operations, operation):
                raise Violation(f"The flaw is in the executor `{operation.executor_key}`: {flaw}.") from None

    async def _round(self, operations: Operations, operation: Operation) -> None:
        stage = operations.stage
        if self.fault and await operations.service.has("converge"):
            await self._arm(stage)
            await Dispatch(operation="a", outcome="any").run(stage)
            await Settle().run(stage)
        else:
            await Dispatch(operation="a").run(stage)
        if len(operations.items(operation)) > 1 or operations.restarts(operation):
            raise Violation("The work was started twice.")
        await Remote(operation="a", does=self.work).run(stage)
        await Collect(operation="a", outcome="ok" if self.work == "finish" else "any").run(stage)

    async def _flaw(self, operations: Operations, operation: Operation) -> str | None:
        if operation.kind.immediate and not operation.truths:
            return await self._flaw_of_dispatch(operations, operations.declare("b", operation.kind.name))
        if not operation.truths or (call := await _collect_directly(operations, operation)) is None:
            raise NotRun("not_exercised", f"The host never got as far as collecting from `{operation.executor_key}`.")
        result = call.reply.value if isinstance(call.reply.value, dict) else {}
        succeeded = call.reply.returned and not error_code_in(result)
        if not operation.deliveries:
            truth = "failed" if operation.ended_badly else "goes on"
            return f"its collect gives a result with no error_code, although the work {truth}" if succeeded else None
        if not succeeded:
            gave = f"gives the error_code {result['error_code']!r}" if call.reply.returned else call.reply
            return f"its collect {gave}, although the work was delivered"
        lost = missing_line(operation.deliveries[-1].texts, texts_in(result))
        return lost and f"its collect gives the text {result.get('text')!r:.100}, but the worker delivered {lost!r}"

    async def _arm(self, stage: Stage) -> None:
        if self.fault:
            await InjectFault(kind=self.fault, when="create", after=True, optional=True).run(stage)

    async def _flaw_of_dispatch(self, operations: Operations, operation: Operation) -> str | None:
        await self._arm(operations.stage)
        for _ in range(2):
            call = await _dispatch_directly(operations, operation)
        if not call.reply.returned:
            return f"its dispatch {call.reply}"
        if not (count := len(operations.items(operation))):
            return "its dispatch makes no work item that holds the task"
        return "its dispatch starts one operation twice" if count > 1 or operations.restarts(operation) else None


class ExpectStatusFollows(HostStep):
    """The work finishes, and `converge` runs for up to an hour. The record's `remote_status` must follow."""

    step = "host.expect-status-follows"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation, service = operations.named(self.operation), operations.service
        await Converge().run(stage)
        before = await operations.existing_record(operation)
        if "remote_status" not in before:
            raise NotRun("needs", "It needs `list` to show `remote_status`.")
        await Remote(operation=self.operation).run(stage)
        for seconds in service.pauses():
            await asyncio.sleep(seconds)
            await Converge().run(stage)
            if (await operations.existing_record(operation)).get("remote_status") != before["remote_status"]:
                return
        references = {name: before[name] for name in _REFERENCES if before.get(name)}
        if references and await _reaches(operations, operation):
            call = await _ask(operations, operation, "status", executor_key=operation.executor_key, **references)
            if call.reply.value in (None, before["remote_status"]):
                raise NotRun("not_exercised", "The executor gives no new status for work that has finished.")
        raise Violation(f"The work has finished, and `converge` leaves `remote_status` at {before['remote_status']!r}.")


class ExpectArtifactsKept(HostStep):
    """The service has stored a reference to each remote file that its executor gives for the operation."""

    step = "host.expect-artifacts-kept"
    operation: Name = Field(description="One that has been collected.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        truth = operation.deliveries[-1] if operation.deliveries else Truth("waiting")
        stored = places_of(operations.service, await operations.existing_record(operation))
        if not (lost := missing_line(truth.artifacts, [*stored, *(columns(operations.service) or {}).values()])):
            return
        call = await _collect_directly(operations, operation) if await _reaches(operations, operation) else None
        if call and not missing_line([lost], texts_in(call.reply.value)):
            raise Violation(f"The executor gives a reference to the file {lost}, and the service has not stored it.")
        stage.left_out.append(f"a result with a file (no reference to it was seen from `{operation.executor_key}`)")
