"""Flawed hosts. Each replaces one behaviour of the reference, and names the claim that must catch it."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, inspect
from starlette.requests import Request

from delegate_check.contract import (
    DelegatedExecutor,
    DelegationError,
    DelegationHandle,
    DelegationRequest,
    DelegationResult,
)
from delegate_check.references.host import MulticaBoard, ReferenceHost, Run
from delegate_check.references.host.application import Job
from delegate_check.references.host.delegations import Delegations, View
from delegate_check.references.host.directory import Directory
from delegate_check.references.host.leases import RELEASED
from delegate_check.references.host.migrations import Migrations
from delegate_check.references.host.records import Record, Records
from delegate_check.references.host.results import FOLDER, NAME, ResultFiles
from delegate_check.references.host.routes import Routes
from delegate_check.references.host.tools import AgentTools
from delegate_check.references.multica import MulticaExecutor

from .mutants_of_cases import MUTANTS as MUTANTS
from .mutants_of_cases import caught_by


@caught_by("host.one-view")
class SecondShape(Delegations):
    def view(self, record: Record) -> View:
        view = super().view(record)
        if record["session_id"]:
            view["turn"] = view.pop("result")
        return view


@caught_by("host.unknown-executor")
class FallsBack(Delegations):
    def executor(self, key: str) -> DelegatedExecutor:
        return super().executor(key if key in self.executors else next(iter(self.executors)))


@caught_by("host.missing-capability")
class Downgrades(Delegations):
    def check_capabilities(self, executor: DelegatedExecutor, requires: Iterable[str]) -> None:
        pass


@caught_by("host.intent-first")
class StoresAfterwards(Delegations):
    async def dispatch(self, executor_key: str, request: DelegationRequest, requires: Iterable[str] = ()) -> View:
        await self.executor(executor_key).dispatch(request)
        return await super().dispatch(executor_key, request, requires)


@caught_by("host.failed-dispatch-retried")
class FailsForGood(Delegations):
    def after_failed_dispatch(self, failure: DelegationError) -> Mapping[str, Any]:
        return {**super().after_failed_dispatch(failure), "dispatch_state": "failed"}


@caught_by("host.crash-converges")
class CollectingForEver(Records):
    async def free_abandoned_collect(self, operation_id: str) -> Record | None:
        return None


@caught_by("host.crash-converges")
class ReclaimsBeforeWriting(Delegations):
    """The state and the result are two commits, so a crash between them loses the result."""

    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        await self.records.write_as_owner(claimed, lambda: {"dispatch_state": "reclaimed", **RELEASED})
        return await super().store_result({**claimed, **RELEASED}, result)


@caught_by("host.converges-on-start")
class SleepsFirst(ReferenceHost):
    async def repeat(self, job: Job) -> None:
        await asyncio.sleep(self.worker_period_seconds)
        await super().repeat(job)


@caught_by("host.converges-on-start")
class OnlyAtStartUp(ReferenceHost):
    async def repeat(self, job: Job) -> None:
        await job()


@caught_by("host.converges-on-start")
class ForgetsSyncs(ReferenceHost):
    async def work(self) -> None:
        await self.repeat(self.delegations.converge)


@caught_by("host.single-writer")
class RetriesWithoutLease(Records):
    async def claim_for_dispatch(self, operation_id: str) -> Record | None:
        return await self.find(operation_id)


@caught_by("host.stale-owner-fenced")
class NoOwnerCheck(Records):
    def owns(self, claimed: Record, current: Record) -> bool:
        return True


@caught_by("host.stale-owner-fenced")
class WritesBackWhatItRead(Records):
    async def project_status(self, operation_id: str, status: str, read_at: float) -> Record | None:
        changes = {**self.projection(status, read_at), "dispatch_state": "dispatched"}
        return await self.change(operation_id, lambda record: changes)


@caught_by("host.stale-owner-fenced")
class FreesWithoutLookingAgain(Records):
    async def free_abandoned_collect(self, operation_id: str) -> Record | None:
        return await self.change(operation_id, lambda record: {"dispatch_state": "dispatched", **RELEASED})


@caught_by("host.stale-owner-fenced")
class WritesFileUnfenced(Delegations):
    """Checks that it is the owner, but writes the file after releasing the lock."""

    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        await self.records.renew(claimed)
        self.files.write(claimed["operation_id"], result["text"])
        return await super().store_result(claimed, result)


@caught_by("host.state-is-separate")
class CopiesDone(Records):
    def projection(self, status: str, read_at: float) -> Mapping[str, Any]:
        return {**super().projection(status, read_at), **({"dispatch_state": "reclaimed"} if status == "done" else {})}


@caught_by("host.no-new-runs")
class RunPerDelegation(Delegations):
    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        await Directory(self.records.database).add_run(Run(f"run-{claimed['operation_id']}", claimed["project_id"]))
        return await super().store_result(claimed, result)


@caught_by("host.artifact-in-workdir")
class FollowsLinks(ResultFiles):
    def write(self, operation_id: str, text: str) -> str:
        path = self.workdir / FOLDER / operation_id / NAME
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)


@caught_by("host.artifact-in-workdir")
class TrustsIds(Delegations):
    def check_operation_id(self, operation_id: str) -> None:
        pass


@caught_by("host.collect-once")
class CollectsAgain(Records):
    def is_collectable(self, record: Record) -> bool:
        return bool(record["dispatch_state"] != "pending")


@caught_by("host.works-unconfigured")
class NeedsMultica(ReferenceHost):
    async def migrate(self) -> None:
        self.sync.board()
        await super().migrate()


@caught_by("host.http-needs-login")
class OpenCursorRoute(Routes):
    async def admit(self, request: Request) -> str:
        if request.url.path.endswith("/cursor"):
            return str(request.path_params["project_id"])
        return await super().admit(request)


@caught_by("host.http-hides-projects")
class LooksUpByIdAlone(Delegations):
    async def record(self, project_id: str, operation_id: str) -> Record:
        record = await self.records.find(operation_id)
        return record or await super().record(project_id, operation_id)


@caught_by("host.subagent-cannot-delegate")
class HiddenButCallable(AgentTools):
    def guard(self, run: Run) -> None:
        pass


@caught_by("host.subagent-cannot-delegate")
class SubagentMayList(AgentTools):
    async def call(self, run: Run, name: str, arguments: Mapping[str, Any]) -> Any:
        return await super().call(
            replace(run, parent_run_id=None) if name == "delegation_list" else run, name, arguments
        )


@caught_by("host.migration-idempotent")
class UnguardedCreate(Migrations):
    def current_version(self, connection: Connection) -> int:
        return 0


@caught_by("host.migration-idempotent")
class ClearsItsPrefix(Migrations):
    def _upgrade(self, connection: Connection) -> None:
        for table in inspect(connection).get_table_names():
            if table.startswith("delegation_"):
                connection.exec_driver_sql(f"DROP TABLE {table}")
        super()._upgrade(connection)


@caught_by("host.no-secret-stored")
class QuotesReplies(MulticaBoard):
    """Puts the raw reply in its error, which the sync then stores."""

    async def page(self, **where: Any) -> list[Any]:
        try:
            return await super().page(**where)
        except DelegationError as error:
            assert self._client is not None
            raise DelegationError((await self._client.get(self.url)).text, error.error_code) from None


@caught_by("host.no-secret-stored")
class KeepsTheRequest(Delegations):
    """Stores the request's headers in a column that no view shows."""

    def after_failed_dispatch(self, failure: DelegationError) -> Mapping[str, Any]:
        headers = getattr(self.executors["multica"], "headers")("POST")  # noqa: B009
        request = {"context_refs": [], "budget": {}, "metadata": {}, "last_headers": headers}
        return {**super().after_failed_dispatch(failure), "request": request}


@caught_by("host.one-view")
class KeepsOnlyTheFile(Records):
    async def write_as_owner(self, claimed: Record, changes: Callable[[], Mapping[str, Any]]) -> Record:
        return await super().write_as_owner(claimed, lambda: {**changes(), "result": None})


@caught_by("host.one-view")
class CutsResults(Delegations):
    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        return await super().store_result(claimed, result | {"text": result["text"] and result["text"][:2000]})


@caught_by("host.one-view")
class DropsArtifacts(Delegations):
    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        return await super().store_result(claimed, result | {"artifacts": []})


@caught_by("host.state-is-separate")
class FailureIsSuccess(Delegations):
    async def store_result(self, claimed: Record, result: dict[str, Any]) -> Record:
        return await super().store_result(claimed, result | {"error_code": None})


@caught_by("host.failed-dispatch-retried")
class StopsAtABadRecord(Delegations):
    async def converge(self) -> None:
        for operation_id, state in await self.records.unsettled():
            await self.converge_one(operation_id, state)

    def after_failed_dispatch(self, failure: DelegationError) -> Mapping[str, Any]:
        return {**super().after_failed_dispatch(failure), "retry_at": None}


@caught_by("host.single-writer")
class NeverRenews(Records):
    async def renew(self, claimed: Record) -> None:
        pass


@caught_by("host.id-names-one-task")
class AnyRepeatIsARetry(Delegations):
    async def _claim_repeat(self, intent: Record) -> Record | None:
        return await self.records.claim_for_dispatch(intent["operation_id"])


@caught_by("host.executor-is-sound")
class ReturnsTheTask(MulticaExecutor):
    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        task = (await self.fetch(handle))["description"]
        return replace(await super().collect(handle), text=task, summary=task)


@caught_by("host.executor-is-sound")
class NeverSearches(MulticaExecutor):
    async def find(self, operation_id: str) -> None:
        return None


@caught_by("host.status-is-refreshed")
class NeverRefreshes(Records):
    def projection(self, status: str, read_at: float) -> Mapping[str, Any]:
        return {"remote_status_at": read_at}


@caught_by("host.worker-outlives-errors")
class DiesOfAnError(ReferenceHost):
    async def repeat(self, job: Job) -> None:
        while True:
            await job()
            await asyncio.sleep(self.worker_period_seconds)


@caught_by("host.leaves-others-alone")
class DeletesLookalikes(Delegations):
    async def refresh(self, record: Record) -> Record:
        executor = self.executors[record["executor_key"]]
        if isinstance(executor, MulticaExecutor):
            found = await executor.call("GET", "/api/issues/search", executor.search_parameters(record["operation_id"]))
            for issue in (issue for issue in found["issues"] if issue["id"] != record["external_ref"]):
                await executor.call("DELETE", f"/api/issues/{issue['id']}")
        return await super().refresh(record)
