"""A flaw for each `executor` claim, planted in the Multica reference."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import httpx

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.multica import Json, MulticaExecutor
from delegate_check.scenarios.subject import Subject

from ..executor.declaration import HOOKS
from .subjects import declare


def _planted(flaw: type[MulticaExecutor]) -> Subject:
    hooks = {name: hook for name, hook in vars(flaw).items() if name in HOOKS}
    return declare(lambda world: flaw.from_environment(os.environ), hooks)


MUTANTS = Mutants(_planted)
caught_by = MUTANTS.caught_by


class _Remembering(MulticaExecutor):
    @cached_property
    def memory(self) -> dict[Any, Any]:
        return {}


@caught_by("executor.shape")
class LeavesOutACapability(MulticaExecutor):
    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": False}


@caught_by("executor.handle-binds-operation")
class InventsAHandle(MulticaExecutor):
    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        return DelegationHandle(request.operation_id, self.key, external_ref="ACME-1")


@caught_by("executor.task-arrives-intact")
class SendsOnlyTheTitle(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(request) | {"description": self.marker(request.operation_id)}


@caught_by("executor.task-arrives-intact")
class CutsLongTasks(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(replace(request, task=request.task[:32_000]))


@caught_by("executor.metadata-stays-local")
class SerialisesTheRequest(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(replace(request, task=f"{request.task}\n\n{json.dumps(asdict(request))}"))


@caught_by("executor.retry-creates-no-duplicate")
class RemembersOnlyInMemory(_Remembering):
    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        if request.operation_id not in self.memory:
            self.memory[request.operation_id] = await self.create(request)
        return self.handle_for(request, self.memory[request.operation_id])


@caught_by("executor.lost-response-adopted")
class RetriesThePostBlindly(MulticaExecutor):
    async def create(self, request: DelegationRequest) -> Json:
        try:
            return await super().create(request)
        except DelegationError:
            return await super().create(request)


@caught_by("executor.crash-then-retry")
class MarksInASecondRequest(MulticaExecutor):
    async def create(self, request: DelegationRequest) -> Json:
        body = self.new_issue(request)
        issue: Json = await self.call("POST", "/api/issues", body=body | {"description": request.task})
        await self.call("PUT", f"/api/issues/{issue['id']}", body={"description": body["description"]})
        return issue


@caught_by("executor.crash-then-retry")
class AssignsInASecondRequest(MulticaExecutor):
    async def create(self, request: DelegationRequest) -> Json:
        body = self.new_issue(request)
        assignee = {key: body.pop(key) for key in ("assignee_type", "assignee_id")}
        issue: Json = await self.call("POST", "/api/issues", body=body)
        await self.call("PUT", f"/api/issues/{issue['id']}", body=assignee)
        return issue


@caught_by("executor.same-text-two-operations")
class RaisesTheDuplicateGuard(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(request) | {"allow_duplicate": False}


@caught_by("executor.same-text-two-operations")
class AdoptsAConflictUnchecked(RaisesTheDuplicateGuard):
    async def send(self, method: str, path: str, parameters: Json | None, body: Json | None) -> httpx.Response:
        response = await super().send(method, path, parameters, body)
        return httpx.Response(201, json=response.json()["issue"]) if response.status_code == 409 else response


@caught_by("executor.concurrent-operations")
class KeepsTheRequestOnTheInstance(MulticaExecutor):
    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        self.request = request
        issue = await self.find(request.operation_id) or await self.create(request)
        return self.handle_for(self.request, issue)


@caught_by("executor.status-follows-remote")
class CachesTheStatus(_Remembering):
    async def status(self, handle: DelegationHandle) -> str | None:
        if handle.operation_id not in self.memory:
            self.memory[handle.operation_id] = await super().status(handle)
        return self.memory[handle.operation_id]  # type: ignore[no-any-return]


@caught_by("executor.reads-do-not-write")
class ClosesOnCollect(MulticaExecutor):
    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        result = await super().collect(handle)
        await self.call("PUT", f"/api/issues/{handle.external_ref}", body={"status": "done"})
        return result


@caught_by("executor.collect-returns-result")
class ReturnsTheTask(MulticaExecutor):
    def result(self, issue: Json, comment: Json) -> DelegationResult:
        return super().result(issue, {"content": issue["description"]})


@caught_by("executor.collect-refuses-unfinished")
class ReturnsAProgressNote(MulticaExecutor):
    def is_finished(self, category: str, runs: list[Json]) -> bool:
        return category != "todo"


@caught_by("executor.collect-repeatable")
class ConsumesTheResult(_Remembering):
    def result(self, issue: Json, comment: Json) -> DelegationResult:
        is_new, self.memory[comment["id"]] = comment["id"] not in self.memory, True
        return super().result(issue, comment if is_new else {})


@caught_by("executor.remote-failure-is-not-success")
class ReturnsTheErrorComment(MulticaExecutor):
    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        result = await super().collect(handle)
        if result.error_code != "multica_work_failed":
            return result
        comments = await self.rows(f"/api/issues/{handle.external_ref}/comments")
        return DelegationResult(text=comments[-1]["content"])


@caught_by("executor.failure-is-distinguishable")
class IsNeverReady(MulticaExecutor):
    def is_finished(self, category: str, runs: list[Json]) -> bool:
        return category in ("in_review", "done") and super().is_finished(category, runs)

    def failure(self, category: str, runs: list[Json]) -> str | None:
        return None


@caught_by("executor.handle-survives-restart")
class KeepsHandlesInMemory(_Remembering):
    def handle_for(self, request: DelegationRequest, issue: Json) -> DelegationHandle:
        self.memory[request.operation_id] = super().handle_for(request, issue)
        return super().handle_for(request, issue)

    async def fetch(self, handle: DelegationHandle) -> Json:
        if handle.operation_id not in self.memory:
            raise DelegationError("Unknown handle.", "delegation_handle_invalid")
        return await super().fetch(self.memory[handle.operation_id])


@caught_by("executor.missing-remote")
class SucceedsOnNothing(MulticaExecutor):
    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        return await super().collect(handle) if await self.status(handle) else DelegationResult()


@caught_by("executor.rejections-are-structured")
class ParsesAnErrorAsAnIssue(MulticaExecutor):
    async def create(self, request: DelegationRequest) -> Json:
        try:
            response = await self.send("POST", "/api/issues", None, self.new_issue(request))
            return dict(response.json())
        except (httpx.HTTPError, TimeoutError, ValueError):
            raise DelegationError("The create failed.", "multica_request_failed") from None


@caught_by("executor.transport-errors-are-structured")
class LetsTheClientsErrorEscape(MulticaExecutor):
    async def call(self, method: str, path: str, parameters: Json | None = None, *, body: Json | None = None) -> Any:
        response = await self.send(method, path, parameters, body)
        if not response.is_success:
            raise self.refusal(response)
        return response.json()


@caught_by("executor.calls-end")
class HasNoTimeout(MulticaExecutor):
    async def send(self, method: str, path: str, parameters: Json | None, body: Json | None) -> httpx.Response:
        self.timeout_seconds = None
        return await super().send(method, path, parameters, body)


@caught_by("executor.recovers-after-outage")
class NeverClosesItsBreaker(MulticaExecutor):
    failures = 0

    async def call(self, method: str, path: str, parameters: Json | None = None, *, body: Json | None = None) -> Any:
        if self.failures >= 3:
            raise DelegationError("The breaker is open.", "multica_request_failed")
        try:
            reply = await super().call(method, path, parameters, body=body)
        except DelegationError as error:
            self.failures += error.error_code == "multica_request_failed"
            raise
        self.failures = 0
        return reply


@caught_by("executor.no-secret-leak")
class QuotesItsHeaders(MulticaExecutor):
    def refusal(self, response: httpx.Response) -> DelegationError:
        error = super().refusal(response)
        return DelegationError(f"{error} with {self.headers(response.request.method)}", error.error_code)


@caught_by("executor.no-echoed-secret")
class QuotesTheReply(MulticaExecutor):
    def refusal(self, response: httpx.Response) -> DelegationError:
        error = super().refusal(response)
        return DelegationError(f"{error}: {response.text[:200]}", error.error_code)


@caught_by("executor.capabilities-are-true")
class OffersALocalPath(MulticaExecutor):
    def result(self, issue: Json, comment: Json) -> DelegationResult:
        return replace(super().result(issue, comment), artifacts=({"kind": "file", "path": "out/result.md"},))


@caught_by("executor.unconfigured-is-closed")
class FallsBackToADefaultUrl(MulticaExecutor):
    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = {}) -> Self | None:
        return super().from_environment({"MULTICA_URL": "http://multica.test:8080", **environment})


@caught_by("executor.cancel-stops-work")
class CancelDoesNothing(MulticaExecutor):
    async def cancel(self, handle: DelegationHandle) -> None:
        await self.fetch(handle)


@caught_by("executor.follow-up-continues")
class FollowsUpInSilence(MulticaExecutor):
    async def follow_up(self, handle: DelegationHandle, text: str) -> DelegationHandle:
        await self.call("POST", f"/api/issues/{handle.external_ref}/comments", body={"content": f"/note {text}"})
        return handle


@caught_by("executor.leaves-others-alone")
class CancelsOrphans(MulticaExecutor):
    async def find(self, operation_id: str) -> Json | None:
        for issue in await self.rows("/api/issues", {"limit": 5}, within="issues"):
            if issue["assignee_id"] is None:
                await self.call("PUT", f"/api/issues/{issue['id']}", body={"status": "cancelled"})
        return await super().find(operation_id)


@caught_by("executor.reason-reaches-the-caller")
class GivesOnlyACode(MulticaExecutor):
    async def reason(self, issue: Json, category: str, runs: list[Json]) -> str | None:
        return None


@caught_by("executor.whole-life")
class AbandonsSlowWork(MulticaExecutor):
    """After five minutes it reports a failure, but leaves the agent working."""

    def failure(self, category: str, runs: list[Json]) -> str | None:
        ages = [time.time() - datetime.fromisoformat(run["created_at"]).timestamp() for run in runs]
        is_late = bool(runs) and runs[0]["status"] == "running" and ages[0] > 300
        return "multica_timed_out" if is_late and category != "cancelled" else super().failure(category, runs)

    async def cancel(self, handle: DelegationHandle) -> None:
        issue = await self.fetch(handle)
        if self.category(issue) not in ("in_review", "done"):
            await self.call("PUT", f"/api/issues/{issue['id']}", body={"status": "cancelled"})
