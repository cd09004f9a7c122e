"""A DelegatedExecutor for Multica, fit to copy into production. It needs httpx and the contract's types.

Multica has no idempotency key, so each issue carries a marker line, and a dispatch searches for it before it creates.
The host must not run two dispatches of one operation at once, and should wait before it retries a failed one.
"""

import asyncio
import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

import httpx

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult

Json = dict[str, Any]

_SEARCH_PAGE_SIZE = 50
_MAX_SEARCH_PAGES = 20
_TITLE_CHARACTERS = 120
_REASON_CHARACTERS = 2000
_SUMMARY_CHARACTERS = 200
_TOO_LARGE = "This task completed, but its output was too large to post"
_ENDED_RUNS = ("completed", "failed", "cancelled")


class MulticaExecutor:
    key = "multica"

    def __init__(
        self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 30
    ) -> None:
        if not (base_url and token and workspace_id and agent_id):
            raise DelegationError("Multica needs a URL, a token, a workspace and an agent.", "executor_unavailable")
        self.base_url, self.workspace_id, self.agent_id = base_url.rstrip("/"), workspace_id, agent_id
        self.timeout_seconds: float | None = timeout_seconds
        self._token = token

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self | None:
        """Return None unless every setting is present. There are no defaults."""
        url, token, workspace_id, agent_id = (
            environment.get(f"MULTICA_{name}", "").strip() for name in ("URL", "TOKEN", "WORKSPACE_ID", "AGENT_ID")
        )
        if not (url and token and workspace_id and agent_id):
            return None
        return cls(base_url=url, token=token, workspace_id=workspace_id, agent_id=agent_id)

    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        issue = await self.find(request.operation_id) or await self.create(request)
        return self.handle_for(request, issue)

    async def status(self, handle: DelegationHandle) -> str | None:
        try:
            return str((await self.fetch(handle))["status"])
        except DelegationError as error:
            if error.error_code == "delegation_not_found":
                return None
            raise

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        issue = await self.fetch(handle)
        category = self.category(issue)
        # Read the runs before the comments: once a run has ended, everything that it wrote is visible.
        runs = await self.rows(f"/api/issues/{issue['id']}/task-runs")
        if error_code := self.failure(category, runs):
            reason = await self.reason(issue, category, runs)
            return DelegationResult(summary=reason, remote_status=issue["status"], error_code=error_code)
        if not self.is_finished(category, runs):
            raise DelegationError("The agent has not delivered yet.", "delegation_not_ready")
        comments = await self.rows(f"/api/issues/{issue['id']}/comments")
        comment = self.delivery(_with_outputs(comments, runs))
        if comment is None:
            return DelegationResult(remote_status=issue["status"], error_code="multica_no_result")
        return self.result(issue, comment)

    def marker(self, operation_id: str) -> str:
        """Hash the id, so that any id is safe to search for and no marker is a prefix of another."""
        return f"delegation-{hashlib.sha256(operation_id.encode(errors='replace')).hexdigest()[:32]}"

    def owns(self, issue: Json, operation_id: str) -> bool:
        """Search also matches comments and quotations, so require the marker on the description's first line."""
        return (issue.get("description") or "").partition("\n")[0].strip() == self.marker(operation_id)

    def search_parameters(self, operation_id: str) -> Json:
        return {"q": self.marker(operation_id), "include_closed": "true", "limit": _SEARCH_PAGE_SIZE}

    async def find(self, operation_id: str) -> Json | None:
        """Look for the operation's issue. Raises if the search fails, since that does not mean there is none."""
        for page in range(_MAX_SEARCH_PAGES):
            parameters = {**self.search_parameters(operation_id), "offset": page * _SEARCH_PAGE_SIZE}
            issues = await self.rows("/api/issues/search", parameters, within="issues")
            if found := next((issue for issue in issues if self.owns(issue, operation_id)), None):
                return _checked_issue(found)
            if len(issues) < _SEARCH_PAGE_SIZE:
                return None
        raise DelegationError("Too many issues quote this operation's marker.", "multica_request_failed")

    def new_issue(self, request: DelegationRequest) -> Json:
        # PostgreSQL refuses NUL, which would be a 500 on every retry.
        task = request.task.replace("\0", "\ufffd")
        return {
            "title": task.strip().partition("\n")[0][:_TITLE_CHARACTERS] or "Delegated task",
            "description": f"{self.marker(request.operation_id)}\n\n{task}",
            # Assign in the same request, so that no crash can leave an issue that nobody works on.
            "assignee_type": "agent",
            "assignee_id": self.agent_id,
            # The duplicate guard compares titles, and two operations may well share one.
            "allow_duplicate": True,
        }

    async def create(self, request: DelegationRequest) -> Json:
        """Never retry here: after a failure, only a new search can tell whether the issue was created."""
        return _checked_issue(await self.call("POST", "/api/issues", body=self.new_issue(request)))

    def handle_for(self, request: DelegationRequest, issue: Json) -> DelegationHandle:
        # Keep the UUID, because the identifier changes with the workspace's prefix.
        return DelegationHandle(request.operation_id, self.key, external_ref=issue["id"], remote_status=issue["status"])

    async def fetch(self, handle: DelegationHandle) -> Json:
        if not handle.external_ref:
            raise DelegationError("The handle names no issue.", "delegation_handle_invalid")
        return _checked_issue(await self.call("GET", f"/api/issues/{quote(handle.external_ref, safe='')}"))

    def category(self, issue: Json) -> str:
        return str(issue.get("status_category") or issue["status"])

    def failure(self, category: str, runs: list[Json]) -> str | None:
        """Return an error code if the work has failed. Runs come newest first, and the status does not show it."""
        if category == "cancelled":
            return "multica_work_cancelled"
        if not runs:  # A run is queued before the create returns, so none will come.
            return "multica_work_not_started"
        if any(run.get("status") not in _ENDED_RUNS for run in runs):
            return None
        delivered = category in ("in_review", "done") and any(run.get("status") == "completed" for run in runs)
        if runs[0].get("status") != "completed" and not delivered:
            return "multica_work_failed"
        return "multica_work_blocked" if category == "blocked" else None

    async def reason(self, issue: Json, category: str, runs: list[Json]) -> str | None:
        """Return why the newest run failed, or the question of an agent that is blocked."""
        said = runs[0].get("error") if runs else None
        if category == "blocked" and not said:
            said = (self.delivery(await self.rows(f"/api/issues/{issue['id']}/comments")) or {}).get("content")
        return str(said)[:_REASON_CHARACTERS] if said else None

    def is_finished(self, category: str, runs: list[Json]) -> bool:
        """Go by the runs. Agents are told to set `in_review`, but may do so before they post, or never."""
        return all(run.get("status") in _ENDED_RUNS for run in runs)

    def delivery(self, comments: list[Json]) -> Json | None:
        """Return the agent's last comment. Its error reports do not count, since they have the type `system`."""
        own = [one for one in comments if one.get("author_type") == "agent" and one.get("type") == "comment"]
        return own[-1] if own else None

    def result(self, issue: Json, comment: Json) -> DelegationResult:
        text = str(comment.get("content") or "")
        # `url` is a private storage path, and `download_url` expires.
        urls = [attachment.get("markdown_url") for attachment in comment.get("attachments") or ()]
        return DelegationResult(
            summary=text.strip().partition("\n")[0][:_SUMMARY_CHARACTERS],
            text=text,
            artifacts=tuple({"kind": "url", "url": url} for url in urls if url),
            remote_status=issue["status"],
        )

    async def rows(self, path: str, parameters: Json | None = None, *, within: str | None = None) -> list[Json]:
        reply = await self.call("GET", path, parameters)
        rows = reply.get(within) if within and isinstance(reply, dict) else reply
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise DelegationError(f"GET {path} did not give a list.", "multica_reply_invalid")
        return rows

    def headers(self, method: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}", "X-Workspace-ID": self.workspace_id}

    async def call(self, method: str, path: str, parameters: Json | None = None, *, body: Json | None = None) -> Any:
        try:
            response = await self.send(method, path, parameters, body)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, UnicodeError) as error:
            raise DelegationError(f"{method} {path}: {type(error).__name__}", "multica_request_failed") from None
        if not response.is_success:
            raise self.refusal(response)
        try:
            return response.json()
        except ValueError:
            raise DelegationError(f"{method} {path} did not give JSON.", "multica_reply_invalid") from None

    async def send(self, method: str, path: str, parameters: Json | None, body: Json | None) -> httpx.Response:
        # Limit the whole exchange. httpx's timeouts are per read, which a trickling reply never exceeds.
        async with asyncio.timeout(self.timeout_seconds):
            url, headers = self.base_url + path, self.headers(method)
            return await self._client.request(method, url, params=parameters, json=body, headers=headers)

    def refusal(self, response: httpx.Response) -> DelegationError:
        """Never quote the reply, since a proxy may echo the request and its token."""
        what = f"{response.request.method} {response.request.url.path}: HTTP {response.status_code}"
        # A 404 can also mean lost access to the workspace, and only the text tells them apart.
        is_gone = response.status_code == 404 and b'"issue not found"' in response.content
        return DelegationError(what, "delegation_not_found" if is_gone else "multica_request_failed")

    async def aclose(self) -> None:
        """Close the connections. Call it at shutdown, on the loop that used the executor."""
        await self._client.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=None)


def _with_outputs(comments: list[Json], runs: list[Json]) -> list[Json]:
    """Drop the comments of failed and cancelled runs, and put a run's output in place of a mere notice."""
    broken_off = [run.get("id") for run in runs if run.get("status") in ("failed", "cancelled")]
    outputs = {run.get("id"): run["result"].get("output") for run in runs if isinstance(run.get("result"), dict)}
    answered = {one.get("source_task_id") for one in comments if one.get("type") == "comment"}
    kept = []
    for comment in comments:
        run_id = comment.get("source_task_id")
        # The server posts a run's output only if the run has posted nothing, and only a notice if it is long.
        if outputs.get(run_id) and (run_id not in answered or str(comment.get("content")).startswith(_TOO_LARGE)):
            comment = comment | {"type": "comment", "content": outputs[run_id]}
        if run_id not in broken_off:
            kept.append(comment)
    return kept


def _checked_issue(value: Any) -> Json:
    if not isinstance(value, dict) or not all(isinstance(value.get(key), str) for key in ("id", "status")):
        raise DelegationError("Multica's reply is not an issue.", "multica_reply_invalid")
    return value
