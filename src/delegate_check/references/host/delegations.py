"""Dispatch, read, collect and converge. The intent is stored first, and each call to an executor runs under a lease."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Iterable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from delegate_check.contract import (
    DelegatedExecutor,
    DelegationError,
    DelegationHandle,
    DelegationRequest,
    DelegationResult,
)
from delegate_check.references.host.leases import RELEASED, iso_time
from delegate_check.references.host.records import Record, Records
from delegate_check.references.host.requests import OPERATION_ID, intent_of, invalid, request_of
from delegate_check.references.host.results import ResultFiles
from delegate_check.references.host.text import Scrubber

logger = logging.getLogger(__name__)

REFERENCES = ("session_id", "turn_id", "external_ref", "external_url")
REST_IN_LEASES = 0.1
TIMES = ("remote_status_at", "retry_at", "lease_expires_at", "created_at")
CALL_TIMEOUT_SECONDS = 3600
CONVERGING_AT_ONCE = 8
MAX_LIST_SIZE = 1000

T = TypeVar("T")
View = dict[str, Any]


class Delegations:
    def __init__(
        self, records: Records, executors: Iterable[DelegatedExecutor], files: ResultFiles, scrubber: Scrubber
    ) -> None:
        self.records = records
        self.files = files
        self.scrubber = scrubber
        self.executors: dict[str, DelegatedExecutor] = {}
        for executor in executors:
            if self.executors.setdefault(executor.key, executor) is not executor:
                raise ValueError(f"Two executors have the key {executor.key!r}.")

    async def dispatch(self, executor_key: str, request: DelegationRequest, requires: Iterable[str] = ()) -> View:
        """Start the work. Repeating an operation is safe. After a failure the record stays `pending` for the worker."""
        executor = self.executor(executor_key)
        self.check_capabilities(executor, requires)
        self.check_operation_id(request.operation_id)
        intent = intent_of(executor.key, request)
        claimed = await self.records.add(intent) or await self._claim_repeat(intent)
        if claimed is None:
            return self.view(await self.record(request.project_id, request.operation_id))
        return self.view(await self.send(claimed))

    async def read(self, project_id: str, operation_id: str) -> View:
        """The record, with a fresh remote status if the executor answers."""
        return self.view(await self.refresh(await self.record(project_id, operation_id)))

    async def list(self, project_id: str, *, after: str | None = None, limit: int = MAX_LIST_SIZE) -> list[View]:
        """Oldest first, as stored. For the next page, pass the last operation id as `after`."""
        if not 1 <= limit <= MAX_LIST_SIZE:
            raise invalid(f"limit must be from 1 to {MAX_LIST_SIZE}.")
        last = None if after is None else await self.record(project_id, after)
        return [self.view(record) for record in await self.records.of_project(project_id, last, limit)]

    async def collect(self, project_id: str, operation_id: str) -> View:
        """Fetch and store the result. Once it is stored, collecting only reads it back."""
        await self.record(project_id, operation_id)
        claimed = await self.records.claim_for_collect(operation_id)
        if claimed is not None:
            return self.view(await self._fetch(claimed))
        record = await self.record(project_id, operation_id)
        if record["result"] is None:
            message = f"{operation_id} is {record['dispatch_state']}, and cannot be collected now."
            raise DelegationError(message, "delegation_state_invalid")
        return self.view(record)

    async def converge(self) -> None:
        """Advance every open record that has no live owner by one step. One record's error does not stop the rest."""
        waiting = iter(await self.records.unsettled())

        async def drain() -> None:
            for operation_id, state in waiting:
                try:
                    await self.converge_one(operation_id, state)
                except DelegationError as error:
                    logger.warning("%s did not converge (%s): %s", operation_id, error.error_code, error)

        await asyncio.gather(*(drain() for _ in range(CONVERGING_AT_ONCE)))

    async def converge_one(self, operation_id: str, state: str) -> None:
        if state == "pending":
            if claimed := await self.records.claim_for_dispatch(operation_id):
                await self.send(claimed)
            return
        if state == "collecting":
            await self.records.free_abandoned_collect(operation_id)
        if record := await self.records.find(operation_id):
            await self.refresh(record)

    def executor(self, key: str) -> DelegatedExecutor:
        if key not in self.executors:
            known = ", ".join(sorted(self.executors)) or "none"
            raise DelegationError(f"No executor {key[:100]!r} is set up. Known: {known}.", "executor_unavailable")
        return self.executors[key]

    def check_capabilities(self, executor: DelegatedExecutor, requires: Iterable[str]) -> None:
        capabilities = executor.capabilities()
        if missing := [name for name in requires if not capabilities.get(name)]:
            raise DelegationError(f"{executor.key} lacks {', '.join(missing)}.", "executor_capability_missing")

    def check_operation_id(self, operation_id: str) -> None:
        if not OPERATION_ID.fullmatch(operation_id):
            raise invalid("An operation id is a letter or digit, then at most 127 letters, digits or any of _.:-")

    async def record(self, project_id: str, operation_id: str) -> Record:
        record = await self.records.find(self.scrubber.text(operation_id))
        if record is None or record["project_id"] != project_id:
            raise DelegationError("This project has no such delegation.", "delegation_not_found")
        return record

    def view(self, record: Record) -> View:
        # Hide the stored request: its `metadata` is for the executor alone.
        shown = {name: value for name, value in record.items() if name != "request"}
        return shown | {name: iso_time(record[name]) for name in TIMES}

    async def _claim_repeat(self, intent: Record) -> Record | None:
        stored = await self.records.find(intent["operation_id"])
        if stored is None or any(stored[name] != intent[name] for name in ("project_id", "executor_key", "task")):
            raise DelegationError("That operation id belongs to another request.", "delegation_state_invalid")
        return await self.records.claim_for_dispatch(intent["operation_id"])

    async def send(self, claimed: Record) -> Record:
        try:
            reached = await self._under_lease(claimed, self._start_work(claimed))
        except Exception as error:
            failure = self.failure(error, "executor_dispatch_failed")
            await self.records.write_as_owner(claimed, lambda: self.after_failed_dispatch(failure))
            message = f"{claimed['operation_id']} is stored and will be retried ({failure.error_code}): {failure}"
            raise DelegationError(message, "executor_dispatch_failed") from None
        changes = {**reached, "dispatch_state": "dispatched", "error_code": None, **RELEASED}
        return await self.records.write_as_owner(claimed, lambda: changes)

    async def _start_work(self, claimed: Record) -> Mapping[str, Any]:
        executor = self.executor(claimed["executor_key"])
        enqueue = getattr(executor, "enqueue", None)
        reached: dict[str, Any] = {}
        # A pending record that already has a handle was interrupted between storing and enqueueing it.
        if not any(claimed[name] for name in REFERENCES):
            handle = await executor.dispatch(request_of(claimed))
            reached = self.scrubber.value({name: getattr(handle, name, None) for name in REFERENCES})
            reached |= self._status_columns(getattr(handle, "remote_status", None))
            if enqueue is not None:
                await self.records.write_as_owner(claimed, lambda: reached)
        if enqueue is not None:
            await enqueue(handle_of(claimed | reached))
        return reached

    def after_failed_dispatch(self, failure: DelegationError) -> Mapping[str, Any]:
        # Wait before a retry. The create may still be in flight, and a retry now would make a second one.
        retry_at = time.time() + self.records.lease_seconds * REST_IN_LEASES
        return {"error_code": failure.error_code, "retry_at": retry_at, **RELEASED}

    async def refresh(self, record: Record) -> Record:
        if record["dispatch_state"] != "dispatched":
            return record
        read_at = time.time()
        try:
            async with asyncio.timeout(self.records.lease_seconds):
                status = await self.executor(record["executor_key"]).status(handle_of(record))
        except Exception as error:
            failure = self.failure(error, "executor_status_failed")
            logger.warning("No status for %s (%s): %s", record["operation_id"], failure.error_code, failure)
            return record
        if status is None:
            return record
        return await self.records.project_status(record["operation_id"], self.scrubber.value(status), read_at) or record

    async def _fetch(self, claimed: Record) -> Record:
        try:
            executor = self.executor(claimed["executor_key"])
            delivered = await self._under_lease(claimed, executor.collect(handle_of(claimed)))
            result = {field.name: getattr(delivered, field.name, None) for field in fields(DelegationResult)}
            return await self.store_result(claimed, self.scrubber.value(result))
        except Exception as error:
            failure = self.failure(error, "executor_collect_failed")
            changes = {"dispatch_state": "dispatched", "error_code": failure.error_code, **RELEASED}
            await self.records.write_as_owner(claimed, lambda: changes)
            raise failure from None

    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        def changes() -> Mapping[str, Any]:
            try:
                path = self.files.write(claimed["operation_id"], result["text"]) if result["text"] else None
            except OSError as error:
                message = f"The result cannot be written inside the workdir: {error.strerror}."
                raise DelegationError(message, "artifact_write_failed") from None
            return {
                "dispatch_state": "failed" if result["error_code"] else "reclaimed",
                "result": result,
                "artifact_path": path,
                "error_code": result["error_code"],
                **self._status_columns(result["remote_status"]),
                **RELEASED,
            }

        return await self.records.write_as_owner(claimed, changes)

    def _status_columns(self, status: str | None) -> dict[str, Any]:
        return {} if status is None else {"remote_status": self.scrubber.value(status), "remote_status_at": time.time()}

    def failure(self, error: Exception, default_code: str) -> DelegationError:
        """Turn an executor's exception into one that is safe to store, log and return."""
        code = getattr(error, "error_code", None)
        return DelegationError(
            self.scrubber.text(str(error) or type(error).__name__)[:1000],
            self.scrubber.text(code) if code and isinstance(code, str) else default_code,
        )

    async def _under_lease(self, claimed: Record, call: Coroutine[Any, Any, T]) -> T:
        """Renew the lease while a slow call runs, and stop the call as soon as a renewal fails."""
        task = asyncio.create_task(call)
        try:
            async with asyncio.timeout(CALL_TIMEOUT_SECONDS):
                while not (await asyncio.wait([task], timeout=self.records.lease_seconds / 3))[0]:
                    await self.records.renew(claimed)
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


def handle_of(record: Record) -> DelegationHandle:
    return DelegationHandle(**{field.name: record[field.name] for field in fields(DelegationHandle)})
