"""Calls the service's executor directly, to find out whether a failure is the executor's or the host's."""

import asyncio
from typing import Literal

from pydantic import Field

from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.basics import Armed, InjectFault
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Shortfall, StopAndPass, Violation

from .calls import BackendName, Collect, Converge, Dispatch, Remote
from .declaration import CHANNEL
from .invariants import work_starts_once
from .judge import error_code_in, missing_line, stored_texts, texts_in
from .operation import ENDED, Operation, dispatch_state_of
from .operations import Operations, never_started
from .port import REFERENCES
from .recovery import Settle
from .service import EXECUTOR, EXECUTOR_HOOK_ADVICE, PROJECT, RUN, HostStep, OperationName, text_of
from .tables import columns

_PROBE = "probe"
"""A separate process for calling the executor, since the scenario's own process may be paused."""
_FAULTS_WITHOUT_LATE_CREATE = ("reset", "lose-response", "cut-response", "proxy-error", "reject")
"""Faults that leave no create in flight, so an executor can always avoid a duplicate after them."""


async def _can_reach_executor(operations: Operations, operation: Operation) -> bool:
    await operations.service.start(_PROBE)
    stage, sent = operations.stage, {"key": operation.executor_key}
    reply = await stage.workers[_PROBE].call("reaches_executor", sent, within_seconds=stage.patience_seconds)
    return bool(reply.value)


async def _call_executor(operations: Operations, operation: Operation, name: str, **fields: object) -> Call:
    sent = {"key": operation.executor_key, "name": name, "fields": {"operation_id": operation.id, **fields}}
    label = f"the executor's own {name}({operation.name})"
    return await operations.service.call("ask_executor", sent, label=label, worker=_PROBE)


async def _dispatch_directly(operations: Operations, operation: Operation) -> Call:
    fields = {"project_id": PROJECT, "task": operation.task, "initiator_run_id": RUN, **operation.request_fields}
    return await _call_executor(operations, operation, "dispatch", **fields)


async def _call_executor_about(operations: Operations, operation: Operation, name: str) -> Call | None:
    """Call the executor's `status` or `collect`. Return None if the executor or the handle cannot be found."""
    if not (await operations.service.has("list") and await _can_reach_executor(operations, operation)):
        return None
    handle = operations.find(operation, await operations.service.observe_all("list", PROJECT))
    if not _references_in(handle) and operation.kind.immediate and operations.items(operation):
        operations.repeats_expected = "a duplicate from asking the executor directly"
        handle = (await _dispatch_directly(operations, operation)).reply.value
    if not (references := _references_in(handle)):
        return None
    return await _call_executor(operations, operation, name, executor_key=operation.executor_key, **references)


def _references_in(handle: object) -> dict[str, object]:
    return {name: handle[name] for name in REFERENCES if handle.get(name)} if isinstance(handle, dict) else {}


async def _flaw_of_collect(operations: Operations, operation: Operation) -> str | None:
    """Describe what the executor's own `collect` gets wrong about this operation, or return None."""
    has_one_truth = operations.stage.truth_is_known and not (operation.deliveries and operation.ended_badly)
    if not has_one_truth or (call := await _call_executor_about(operations, operation, "collect")) is None:
        return None
    result = call.reply.value if isinstance(call.reply.value, dict) else {}
    succeeded = call.reply.returned and not error_code_in(result)
    if not operation.deliveries:
        truth = "failed" if operation.ended_badly else "goes on"
        if succeeded:
            return f"its collect gives a result with no error_code, although the work {truth}"
        return None
    if not succeeded:
        gave = f"gives the error_code {error_code_in(result)!r}" if call.reply.returned else call.reply
        return f"its collect {gave}, although the work was delivered"
    lost = missing_line(operation.deliveries[-1].texts, texts_in(result))
    return lost and f"its collect gives the text {result.get('text')!r:.100}, but the worker delivered {lost!r}"


async def ending_by_executor(operations: Operations, operation: Operation) -> object:
    """Return the error code that the record ended with, if the executor's own `collect` returns it too."""
    record = operations.find(operation, await operations.service.observe_all("list", PROJECT))
    if not (record and dispatch_state_of(record) in ENDED and (code := error_code_in(record))):
        return None
    call = await _call_executor_about(operations, operation, "collect")
    return code if call and isinstance(call.reply.value, dict) and error_code_in(call.reply.value) == code else None


async def _flaw_of_dispatch(operations: Operations, operation: Operation) -> str | None:
    """Describe what the executor's own `dispatch` gets wrong, or return None.

    A new operation is dispatched twice, and its first create gets the same fault as this run did.
    """
    if not (operation.kind.immediate and await _can_reach_executor(operations, operation)):
        return None
    stage, fresh = operations.stage, operations.declare(_PROBE, operation.kind.name)
    fresh.task, fresh.request_fields = operation.task.replace(operation.tag, fresh.tag), operation.request_fields
    fired = [one for one in stage.part(Armed).by_step.values() if one.fired and one.kind in _FAULTS_WITHOUT_LATE_CREATE]
    for fault in fired[-1:] if operation.kind is CHANNEL else ():
        again = InjectFault(kind=fault.kind, status=fault.status, after=fault.after, when="create", optional=True)
        await again.run(stage)
    for _ in range(2):
        call = await _dispatch_directly(operations, fresh)
    if not call.reply.returned:
        return f"its dispatch {call.reply}"
    if problem := never_started(items := operations.items(fresh)):
        return f"its dispatch makes {problem}"
    if problem := operations.mishandled_request(fresh):
        return f"its dispatch {problem}"
    return "its dispatch starts one operation twice" if len(items) > 1 or operations.restarts(fresh) else None


async def _blame_executor(operations: Operations, operation: Operation, method: str) -> None:
    operations.stage.gateway.heal()
    if flaw := await (_flaw_of_dispatch if method == "dispatch" else _flaw_of_collect)(operations, operation):
        raise Violation(f"The flaw is in the executor `{operation.executor_key}`: {flaw}.", claim=EXECUTOR)


async def work_starts_once_on_a_sound_executor(stage: Stage) -> None:
    """An invariant: work starts once. If the run fails and the executor alone shows the flaw, blame the executor."""
    operations = stage.part(Operations)
    try:
        work_starts_once(stage)
    finally:
        suspected_call, operations.suspected_call = operations.suspected_call, None
        if suspected_call and not (
            suspected_call[0].obstructed or _uses_reference_executor(operations, suspected_call[0])
        ):
            await _blame_executor(operations, *suspected_call)


def _uses_reference_executor(operations: Operations, operation: Operation) -> bool:
    return operations.service.options.reference_executor and operation.kind is CHANNEL


class TryExecutor(HostStep):
    """Run one delegation through the service. If it goes wrong, call the executor directly and judge its answer."""

    step = "host.try-executor"
    backend: BackendName | None = Field(default=None, description="Nothing is done if the subject has none for it.")
    work: Literal["progress", "finish", "fail"] = Field(default="finish", description="What the remote worker does.")
    fault: Literal["cut-response", "proxy-error"] | None = Field(
        default=None, description="What becomes of the reply to the first create."
    )

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await operations.service.require("dispatch", "collect", "list")
        if self.backend and operations.kinds and not operations.kind_of(self.backend):
            stage.unjudged["skipped, since the subject has no such executor"] += 1
            return
        operation = operations.declare("a", self.backend)
        if _uses_reference_executor(operations, operation):
            raise NotRun("not_applicable", " ".join(operations.service.options.substitutions()))
        try:
            await self._delegate_once(operations)
        except Shortfall as shortfall:
            operations.repeats_expected = "a duplicate by the host, which its own claims judge"
            operations.suspected_call = None
            if not await _can_reach_executor(operations, operation):
                message = (
                    f"{shortfall} To tell whose flaw that is, it needs to find the executor. {EXECUTOR_HOOK_ADVICE}"
                )
                raise NotRun("needs", message) from None
            calls_before = len(stage.calls)
            await _blame_executor(operations, operation, "collect" if operation.truths else "dispatch")
            if len(stage.calls) == calls_before:
                raise NotRun("not_exercised", f"The host never got as far as collecting. {shortfall}") from None
            stage.unjudged["a flaw of the host, which its own claims judge"] += 1

    async def _delegate_once(self, operations: Operations) -> None:
        stage = operations.stage
        if self.fault and await operations.service.offers("converge"):
            await InjectFault(kind=self.fault, when="create", after=True, optional=True).run(stage)
            await Dispatch(operation="a", outcome="any").run(stage)
            await Settle().run(stage)
        else:
            await Dispatch(operation="a").run(stage)
        work_starts_once(stage)
        await Remote(operation="a", does=self.work).run(stage)
        await Collect(operation="a", outcome="ok" if self.work == "finish" else "any").run(stage)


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
        call = await _call_executor_about(operations, operation, "status")
        if call and call.reply.value in (None, before["remote_status"]):
            raise NotRun("not_exercised", "The executor gives no new status for work that has finished.")
        raise Violation(f"The work has finished, and `converge` leaves `remote_status` at {before['remote_status']!r}.")


class ExpectReason(HostStep):
    """The work fails and is collected. The executor's reason, or else its error code, must be stored or raised."""

    step = "host.expect-reason"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await operations.service.require("dispatch", "collect", "list")
        if (operation := operations.by_name.get(self.operation)) is None:
            stage.left_out.append("an executor of a kind that the subject lacks")
            raise StopAndPass
        await Remote(operation=self.operation, does="fail").run(stage)
        collected = await operations.collect_with_retries(operation)
        places = stored_texts(operations.service, await operations.existing_record(operation))
        places += [] if collected.reply.returned else [text_of(collected)]
        if not missing_line([operation.words().error], places):
            return
        if not await _can_reach_executor(operations, operation):
            raise NotRun("needs", f"It needs to ask the executor for its reason. {EXECUTOR_HOOK_ADVICE}")
        if (call := await _call_executor_about(operations, operation, "collect")) is None:
            stage.left_out.append(
                f"a failure on the {operation.kind.name} backend (`list` shows no handle to ask about)"
            )
            raise StopAndPass
        code = error_code_in(call.reply.value) if isinstance(call.reply.value, dict) else None
        if not (reason := said if (said := operation.words().error) in text_of(call) else code):
            stage.left_out.append(f"a failure on the {operation.kind.name} backend (its executor gives no reason)")
            raise StopAndPass
        if (tables := columns(operations.service)) is not None and missing_line(
            [str(reason)], [*places, *tables.values()]
        ):
            raise Violation(f"The executor gives the reason {reason!r}, and the service has not kept it.")


class ExpectArtifactsKept(HostStep):
    """The service has stored a reference to each remote file that its executor gives for the operation."""

    step = "host.expect-artifacts-kept"
    operation: Name = Field(description="One that has been collected.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation = operations.named(self.operation)
        truth = operation.deliveries[-1] if operation.deliveries else Truth("waiting")
        stored = stored_texts(operations.service, await operations.existing_record(operation))
        tables = columns(operations.service)
        if tables is None or not (lost := missing_line(truth.artifacts, [*stored, *tables.values()])):
            return
        call = await _call_executor_about(operations, operation, "collect")
        if call and not missing_line([lost], texts_in(call.reply.value)):
            raise Violation(f"The executor gives a reference to the file {lost}, and the service has not stored it.")
        stage.left_out.append(f"a result with a file (no reference to it was seen from `{operation.executor_key}`)")
