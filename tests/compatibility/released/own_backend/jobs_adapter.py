"""The vendor's adapter. It knows nothing of the fake."""

import os
from typing import Any
from urllib.parse import quote

import httpx

from delegate_check import DelegationError, DelegationHandle, DelegationRequest, DelegationResult


class JobsExecutor:
    key = "jobs"

    def __init__(self) -> None:
        self.url, self.token = os.environ.get("JOBS_URL", ""), os.environ.get("JOBS_TOKEN", "")
        if not (self.url and self.token):
            raise DelegationError("Set JOBS_URL and JOBS_TOKEN.", "executor_unavailable")

    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        job = await self.send("POST", "/jobs", {"task": request.task}, self.idempotency_key(request))
        return DelegationHandle(request.operation_id, self.key, external_ref=job["id"], remote_status=job["state"])

    def idempotency_key(self, request: DelegationRequest) -> dict[str, str]:
        return {"Idempotency-Key": quote(request.operation_id)}

    async def status(self, handle: DelegationHandle) -> str | None:
        return (await self.send("GET", f"/jobs/{handle.external_ref}"))["state"]

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        job = await self.send("GET", f"/jobs/{handle.external_ref}")
        if job["state"] == "failed":
            return DelegationResult(summary=job["output"], remote_status="failed", error_code="job_failed")
        if job["state"] != "done":
            raise DelegationError("The job has not finished.", "delegation_not_ready")
        return DelegationResult(text=job["output"], remote_status="done")

    async def send(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Any:
        try:
            async with httpx.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}, timeout=30) as http:
                reply = await http.request(method, self.url + path, json=body, headers=headers)
                return reply.raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            raise DelegationError(f"{method} {path} failed: {type(error).__name__}.", "jobs_request_failed") from None
