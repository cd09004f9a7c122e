"""Steps for leases: pausing an owner past its lease, taking over from it, and converging afterwards."""

import asyncio
from typing import Literal

from pydantic import Field

from delegate_check.scenarios.basics import Armed, InjectFault, require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .declaration import CHANNEL
from .expectations import Snapshot, holds_result
from .judge import ENDS_AS_THE_WORK, error_code_in
from .operation import ENDED, Operation, Record, dispatch_state_of
from .operations import Operations
from .service import OBSERVER, PLAIN_ROUND, PROJECT, RECOVERY_SECONDS, HostStep, OperationName, Service, WorkerName

START_UP_SECONDS = 10
WORKER_CONVERGES = "host.converges-on-start"


class _PastLease(InjectFault):
    needs = ("service",)

    async def run(self, stage: Stage) -> None:
        seconds = stage.part(Service).lease_seconds * 2 + 1
        backend = stage.part(Operations).usual.name if self.backend == "immediate" else self.backend
        armed = self.model_copy(update={"seconds": seconds, "backend": backend})
        await InjectFault.run(armed, stage)
        by_step = stage.part(Armed).by_step
        by_step[id(self)] = by_step.pop(id(armed))


class PausePastLease(_PastLease):
    """Arm a pause that lasts for two leases and a little more, whatever length the subject's lease has."""

    step = "host.pause-past-lease"
    kind: Literal["pause"] = Field(default="pause", description="It is always a pause.")


class DelayPastLease(_PastLease):
    """Hold a request on its way for two leases and a little more, while the process that sent it runs on."""

    step = "host.delay-past-lease"
    kind: Literal["delay"] = Field(default="delay", description="It is always a delay.")


class CrashAtRequest(HostStep):
    """Arm a crash at the next request to the backend whose work is `immediate`."""

    step = "host.crash-at-request"
    worker: WorkerName = MAIN
    optional: bool = Field(default=False, description="The scenario counts even if it never fires.")

    async def run(self, stage: Stage) -> None:
        await InjectFault(kind="crash", backend=stage.part(Operations).usual.name, **dict(self)).run(stage)


class WaitOutLease(HostStep):
    """Let a little more than one lease pass."""

    step = "host.wait-out-lease"

    async def run(self, stage: Stage) -> None:
        await stage.part(Service).wait_out_lease()


class TakeOver(HostStep):
    """Once a lease has passed, a second worker tries to bring the operation to its end, with a new result.

    If it gets there, the record is remembered.
    """

    step = "host.take-over"
    operation: OperationName
    worker: WorkerName = "second"
    witness: bool = Field(default=False, description="The scenario counts only if it gets there.")

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        await service.require("converge", "collect", "list")
        await service.wait_out_lease()
        operation = operations.named(self.operation)
        await service.hook("converge", worker=self.worker)
        await operations.record(operation)  # This updates the operation's id, if the service chose its own.
        operations.deliver(operation)
        if (await operations.call("collect", operation, self.worker)).reply.returned:
            record = await operations.existing_record(operation)
            if record.get("dispatch_state") == "reclaimed" and holds_result(service, operation, record):
                await stage.part(Snapshot).take()
                stage.situations["a successor took over"] += 1
                return
        if self.witness:
            raise NotRun("not_exercised", "No second worker could take the record over from the paused one.")


class TakeLease(HostStep):
    """A second worker begins to collect and dies, so that it holds the lease when a worker paused past its own resumes.

    If the record then shows an owner, it is remembered.
    """

    step = "host.take-lease"
    operation: OperationName
    worker: WorkerName = "second"

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        await service.require("converge", "collect", "list")
        require_time_for(stage, service.lease_seconds * 2)
        await asyncio.sleep(service.lease_seconds * 1.5 + 1)
        await service.hook("converge", worker=self.worker)
        await CrashAtRequest(worker=self.worker, optional=True).run(stage)
        operation = operations.named(self.operation)
        call = await operations.call("collect", operation, self.worker)
        if call.reply.ending == "crashed" and (await operations.existing_record(operation)).get("owner_token"):
            await stage.part(Snapshot).take()


class StartProcesses(HostStep):
    """Start these workers now, so that none has to start while another holds a lock."""

    step = "host.start"
    workers: list[Name] = Field(description="Their names.")

    async def run(self, stage: Stage) -> None:
        for worker in (*self.workers, OBSERVER):
            await stage.part(Service).start(worker)


class Settle(HostStep):
    """Stop all faults and converge, for up to an hour, until no record is pending, collecting or leased."""

    step = "host.settle"
    collect: bool = Field(default=False, description="Open work then finishes, and each record must end as it did.")
    worker: WorkerName = MAIN
    optional: bool = Field(default=False, description="A subject without the hooks for it goes on.")

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        if self.optional and not await service.offers("converge", "list", *(["collect"] if self.collect else [])):
            return
        await service.require("converge", "list")
        stage.gateway.heal()
        await stage.gateway.landed()
        _count_situations(stage)
        if stage.gateway.faults.fired or any(call.reply.ending == "crashed" for call in stage.calls):
            await service.wait_out_lease()
        for seconds in service.pauses():
            await asyncio.sleep(seconds)
            await service.hook("converge", worker=self.worker)
            if not (problem := _unsettled(operations, await operations.records())):
                break
        else:
            operations.suspected_call = _suspected_dispatch(operations)
            message = f"After the faults stopped and the worker had converged, {problem}."
            raise Violation(message, kind="never-converges")
        for operation in operations.by_name.values():
            record = await operations.record(operation)
            if record and operation.reclaimed:
                _check_still_reclaimed(operation, operation.reclaimed, record)
            if record and self.collect and not operation.obstructed:
                with operations.relying_on("collect", operation):
                    await self._collect(operations, operation)

    async def _collect(self, operations: Operations, operation: Operation) -> None:
        record, name = await operations.existing_record(operation), f"operation {operation.name}"
        if record.get("dispatch_state") == "dispatched":
            await operations.require_started(operation)
            if not operation.ended_badly:
                operations.deliver(operation)
            call = await operations.collect_with_retries(operation, self.worker)
            record = await operations.existing_record(operation)
            if operation.ended_badly and not call.reply.returned:
                operations.stage.unjudged["failed work whose record stays open, since `collect` raises"] += 1
                return
        if operation.ended_badly or (operation.may_have_ended and dispatch_state_of(record) in ENDED):
            if record.get("dispatch_state") not in ENDED and not error_code_in(record):
                message = f"The work of {name} has failed, and neither `collect` nor its record says so."
                raise Violation(message, causes=[ENDS_AS_THE_WORK], kind="failure-not-reported")
        elif record.get("dispatch_state") != "reclaimed":
            message = f"The work of {name} is done, and it stays {_state(record)}."
            raise Violation(message, causes=[PLAIN_ROUND], kind="never-collected")


def _check_still_reclaimed(operation: Operation, first: Record, now: Record) -> None:
    if now.get("dispatch_state") != "reclaimed":
        raise Violation(
            f"Operation {operation.name} was `reclaimed`, and went back to {_state(now)}.", kind="state-goes-back"
        )
    for field in ("result", "error_code"):
        if field in first and field in now and first[field] != now[field]:
            raise Violation(
                f"Operation {operation.name} was `reclaimed`, and then its `{field}` changed.", kind="result-changes"
            )


def _count_situations(stage: Stage) -> None:
    creates = [event for event in stage.trace.requests if event.label == "create"]
    texts = [event.text for event in stage.trace.events if event.kind in ("process", "note")]
    lease_seconds = stage.part(Service).lease_seconds
    stale = [worker for worker, seconds in stage.paused_seconds.items() if seconds > lease_seconds]
    reached = {
        "a crash or pause at a commit": any(text.startswith(("before a commit", "after a commit")) for text in texts),
        "a stale owner was refused": any(one.reply.error_code and one.worker in stale for one in stage.calls),
        "creates from several workers": len({event.worker for event in creates}) > 1,
        "a dispatch did not return": not all(one.accepted for one in stage.part(Operations).by_name.values()),
    }
    stage.situations.update(name for name, happened in reached.items() if happened)


def _unsettled(operations: Operations, records: list[Record]) -> str | None:
    for operation in (one for one in operations.by_name.values() if not one.obstructed):
        record = operations.find(operation, records)
        if record is None and (operation.accepted or operations.items(operation)):
            how = "was accepted" if operation.accepted else "has a work item"
            return f"operation {operation.name} {how}, and has no record"
        settled = ("dispatched", *ENDED) if operation.may_have_ended else ("dispatched", "reclaimed")
        if record and record.get("dispatch_state") not in settled:
            return f"operation {operation.name} is still {_state(record)}"
        if record and record.get("owner_token"):
            return f"operation {operation.name} still has an owner"
    return None


def _suspected_dispatch(operations: Operations) -> tuple[Operation, str] | None:
    """Suspect the executor's `dispatch` if an operation has no work item, since its record can then never settle."""
    unstarted = (one for one in operations.by_name.values() if not (one.obstructed or operations.items(one)))
    return next(((one, "dispatch") for one in unstarted), None)


def _state(record: Record) -> str:
    return f"`{record.get('dispatch_state')}`" + (f" ({record['error_code']})" if record.get("error_code") else "")


class AbandonSync(HostStep):
    """A process dies at the first request of a sync, and leaves its lease behind."""

    step = "host.abandon-sync"

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        await service.require("sync", "cursor")
        await InjectFault(kind="crash", backend=CHANNEL.name, worker="doomed").run(stage)
        await service.hook("sync", PROJECT, worker="doomed")
        owner = stage.part(AbandonedLease).owner = await _cursor_owner(service)
        if not owner:
            raise Unmet("A sync that was under way shows no `owner_token` in `cursor`.", "sync.lease-refuses-second")


class AbandonedLease:
    def __init__(self, stage: Stage) -> None:
        self.owner: object = None


async def _cursor_owner(service: Service) -> object:
    cursor = await service.observe("cursor", PROJECT)
    return cursor.get("owner_token") if isinstance(cursor, dict) else None


class ExpectConverged(HostStep):
    """Without being called, the worker dispatches what is pending and frees an abandoned sync's lease."""

    step = "host.expect-converged"
    by: Literal["start-up", "later"] = Field(description="Within 10 s, or within an hour.")

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        seconds = START_UP_SECONDS if self.by == "start-up" else RECOVERY_SECONDS + service.lease_seconds
        require_time_for(stage, seconds)
        waited = 0.0
        while waited < seconds:
            pause = min(waited + 1, seconds - waited)
            await asyncio.sleep(pause)
            waited += pause
            problem = _unsettled(operations, await operations.records())
            abandoned = stage.part(AbandonedLease).owner
            if not problem and abandoned and await _cursor_owner(service) == abandoned:
                problem = "the expired lease of a dead sync is still there"
            if not problem:
                return
        operations.suspected_call = _suspected_dispatch(operations)
        when = f"{seconds:g} s after the worker started" if self.by == "start-up" else "An hour later"
        raise Violation(f"{when}, {problem}.", causes=[WORKER_CONVERGES])
