"""examples/typescript/flawed.ts in Python, flaw for flaw."""

import httpx

from delegate_check import executor
from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult


class FlawedExecutor:
    key = "multica"

    def __init__(self, multica):
        self.workspace_id = multica.workspace_id
        headers = {"Authorization": f"Bearer {multica.token}"}
        self.client = httpx.AsyncClient(base_url=multica.url, headers=headers, timeout=20, verify=False)

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        marker = f"Operation: {request.operation_id}"
        page = await self.issues(query=request.operation_id, limit=20)
        known = [issue for issue in page["issues"] if marker in (issue["description"] or "")]
        fields = {"title": request.task.strip().split("\n")[0][:100], "description": f"{marker}\n\n{request.task}"}
        issue = known[0] if known else await self.issues(body=fields)
        reference, status = issue["identifier"], issue["status"]
        return DelegationHandle(request.operation_id, self.key, external_ref=reference, remote_status=status)

    async def status(self, handle):
        return (await self.issues(f"/{handle.external_ref}"))["status"]

    async def collect(self, handle):
        issue = await self.issues(f"/{handle.external_ref}")
        return DelegationResult(summary=issue["title"], text=issue["description"], remote_status=issue["status"])

    async def issues(self, path="", body=None, **query):
        query["workspace_id"] = self.workspace_id
        response = await self.client.request("POST" if body else "GET", f"/api/issues{path}", params=query, json=body)
        if not response.is_success:
            raise DelegationError(f"Multica said {response.status_code}", "multica_request_failed")
        return response.json()


@executor(backend="multica")
async def twin(world):
    adapter = FlawedExecutor(world.multica)
    async with adapter.client:
        yield adapter
