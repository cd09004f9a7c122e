"""Flawed hosts that only the table's cases catch: a long wait, an orderly stop, lost access, an unusual request."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from delegate_check.contract import DelegationError
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.leases import RELEASED
from delegate_check.references.host.records import Record, Records

from .reference_port import flawed_host

MUTANTS = Mutants(flawed_host)
caught_by = MUTANTS.caught_by
T = TypeVar("T")


@caught_by("host.state-is-separate")
class GivesUpAfterAnHour(Delegations):
    async def refresh(self, record: Record) -> Record:
        if record["dispatch_state"] == "dispatched" and time.time() > record["created_at"] + 3600:
            changes = {"dispatch_state": "failed", "error_code": "stale"}
            return await self.records.change(record["operation_id"], lambda current: changes) or record
        return await super().refresh(record)


@caught_by("host.crash-converges")
class FailsWhatAStopCancels(Delegations):
    async def _under_lease(self, claimed: Record, call: Coroutine[Any, Any, T]) -> T:
        try:
            return await super()._under_lease(claimed, call)
        except asyncio.CancelledError:
            await self.records.write_as_owner(claimed, lambda: {"dispatch_state": "failed", **RELEASED})
            raise


@caught_by("host.failed-dispatch-retried")
class LostAccessIsFinal(Delegations):
    async def _fetch(self, claimed: Record) -> Record:
        try:
            return await super()._fetch(claimed)
        except DelegationError as error:
            if "HTTP 403" in str(error):
                await self.records.change(claimed["operation_id"], lambda current: {"dispatch_state": "failed"})
            raise


@caught_by("host.collect-once")
class CollectsFailuresAgain(Records):
    def is_collectable(self, record: Record) -> bool:
        return record["dispatch_state"] == "failed" or super().is_collectable(record)


@caught_by("host.state-is-separate")
class SendsTheFirstLine(Delegations):
    async def send(self, claimed: Record) -> Record:
        return await super().send({**claimed, "task": claimed["task"].partition("\n")[0]})


@caught_by("host.state-is-separate")
class PutsMetadataInTheTask(Delegations):
    async def send(self, claimed: Record) -> Record:
        return await super().send({**claimed, "task": f"{claimed['task']}\n{claimed['request']['metadata']}"})


@caught_by("host.failed-dispatch-retried")
class RetriesWithoutContext(Records):
    async def claim_for_dispatch(self, operation_id: str) -> Record | None:
        claimed = await super().claim_for_dispatch(operation_id)
        return claimed and {**claimed, "request": {**claimed["request"], "context_refs": []}}


@caught_by("host.failure-keeps-reason")
class ForgetsWhyItFailed(Delegations):
    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        forgotten = {"error_code": "failed", "text": None, "summary": None} if result["error_code"] else {}
        return await super().store_result(claimed, result | forgotten)
