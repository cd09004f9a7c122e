"""A flaw for each `multica` claim, planted in the reference."""

import hashlib
from dataclasses import replace

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest
from delegate_check.references.multica import Json, MulticaExecutor

from .executor_mutants import MUTANTS as MUTANTS
from .executor_mutants import caught_by


@caught_by("multica.workspace-on-reads")
class ReadsWithoutAWorkspace(MulticaExecutor):
    def headers(self, method: str) -> dict[str, str]:
        headers = super().headers(method)
        return {"Authorization": headers["Authorization"]} if method == "GET" else headers


@caught_by("multica.workspace-on-create")
class PutsTheWorkspaceInTheBody(MulticaExecutor):
    def headers(self, method: str) -> dict[str, str]:
        headers = super().headers(method)
        return {"Authorization": headers["Authorization"]} if method == "POST" else headers

    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(request) | {"workspace_id": self.workspace_id}


@caught_by("multica.retry-on-busy-board")
class FiltersTheListByQuery(MulticaExecutor):
    async def find(self, operation_id: str) -> Json | None:
        issues = await self.rows("/api/issues", {"query": self.marker(operation_id)}, within="issues")
        return next((issue for issue in issues if self.owns(issue, operation_id)), None)


@caught_by("multica.retry-on-busy-board")
class ReadsOnlyTheNewestPage(MulticaExecutor):
    async def find(self, operation_id: str) -> Json | None:
        issues = await self.rows("/api/issues", {"sort": "created_at", "direction": "desc"}, within="issues")
        return next((issue for issue in issues if self.owns(issue, operation_id)), None)


@caught_by("multica.retry-after-close")
class SearchesOnlyOpenIssues(MulticaExecutor):
    def search_parameters(self, operation_id: str) -> Json:
        return super().search_parameters(operation_id) | {"include_closed": "false"}


@caught_by("multica.marker-is-exact")
class MatchesASubstring(MulticaExecutor):
    def marker(self, operation_id: str) -> str:
        return f"Operation: {operation_id}"

    def owns(self, issue: Json, operation_id: str) -> bool:
        return self.marker(operation_id) in (issue["description"] or "")


@caught_by("multica.marker-is-exact")
class AdoptsTheFirstHit(MulticaExecutor):
    def marker(self, operation_id: str) -> str:
        return f"[{operation_id}] {hashlib.sha256(operation_id.encode()).hexdigest()}"

    def search_parameters(self, operation_id: str) -> Json:
        return super().search_parameters(operation_id) | {"q": f"[{operation_id}]"}

    def owns(self, issue: Json, operation_id: str) -> bool:
        return True


@caught_by("multica.failed-search-is-not-absence")
class TakesAnErrorForNoMatch(MulticaExecutor):
    async def find(self, operation_id: str) -> Json | None:
        try:
            return await super().find(operation_id)
        except DelegationError:
            return None


@caught_by("multica.result-at-review")
class WaitsForDone(MulticaExecutor):
    def is_finished(self, category: str, runs: list[Json]) -> bool:
        return category == "done" and super().is_finished(category, runs)


@caught_by("multica.result-is-the-agents")
class TakesTheNewestComment(MulticaExecutor):
    def delivery(self, comments: list[Json]) -> Json | None:
        return comments[-1] if comments else None


@caught_by("multica.dispatch-starts-work")
class AssignsNobody(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> Json:
        return super().new_issue(request) | {"assignee_type": None, "assignee_id": None}


@caught_by("multica.custom-status")
class KnowsOnlySevenStatuses(MulticaExecutor):
    def category(self, issue: Json) -> str:
        return str(issue["status"])


@caught_by("multica.prefix-rename")
class StoresTheIdentifier(MulticaExecutor):
    def handle_for(self, request: DelegationRequest, issue: Json) -> DelegationHandle:
        return replace(super().handle_for(request, issue), external_ref=issue["identifier"])


@caught_by("multica.later-releases")
class RequiresTheSearchTotal(MulticaExecutor):
    async def find(self, operation_id: str) -> Json | None:
        reply = await self.call("GET", "/api/issues/search", self.search_parameters(operation_id))
        return await super().find(operation_id) if reply["total"] else None
