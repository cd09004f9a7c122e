"""The calls of the All-in-One Sandbox API that the executors need."""

import asyncio
from typing import Any

import httpx

from delegate_check.contract import DelegationError

COMMAND_SECONDS = 30
REQUEST_SECONDS = 60
SESSION_ID = "delegations"
"""The sandbox keeps ten sessions for all its clients and evicts the oldest, so all our commands share one."""


class NotFound(DelegationError):
    """HTTP 404."""


class SandboxClient:
    """Raises `DelegationError` for every failure, and never quotes a reply, since a reply may echo the token."""

    has_session = False
    """Whether we have created the session. Other clients can still evict it at any time."""

    def __init__(self, base_url: str, token: str) -> None:
        if not (base_url and token):
            raise DelegationError("The sandbox's URL and token are both required.", "executor_unavailable")
        self.base_url, self.token = base_url.rstrip("/"), token

    async def run(self, command: str) -> str:
        """Run a short command and return its output. Raise an error if it fails."""
        try:
            data = await self.in_session(command)
        except NotFound:
            self.has_session = False
            data = await self.in_session(command)
        if data.get("status") != "completed":
            # `hard_timeout` does not stop a command, and the session would run nothing more until it ends.
            await self.post("/v1/shell/kill", {"id": SESSION_ID})
        if data.get("exit_code") != 0:
            raise DelegationError("A command failed in the sandbox.", "sandbox_command_failed")
        return str(data.get("output") or "")

    async def in_session(self, command: str) -> dict[str, Any]:
        if not self.has_session:
            await self.post("/v1/shell/sessions/create", {"id": SESSION_ID})
            self.has_session = True
        return await self.post(
            "/v1/shell/exec", {"id": SESSION_ID, "command": command, "hard_timeout": COMMAND_SECONDS}
        )

    async def read(self, path: str) -> str:
        """Read a whole file. The output of `cat` would be truncated at 30,000 characters."""
        content = (await self.post("/v1/file/read", {"file": path})).get("content")
        if not isinstance(content, str):
            raise DelegationError("The sandbox sent a file without content.", "sandbox_request_failed")
        return content

    async def write(self, path: str, content: str) -> None:
        """Write a file. The server creates any missing directories."""
        await self.post("/v1/file/write", {"file": path, "content": content})

    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return self.data_of(await self.send(path, body))

    async def send(self, path: str, body: dict[str, Any]) -> httpx.Response:
        try:
            # httpx's own timeout is per read, so a trickling reply would outlast it.
            async with asyncio.timeout(REQUEST_SECONDS):
                return await self.request(path, body)
        except (httpx.HTTPError, TimeoutError) as error:
            message = f"POST {path} failed: {type(error).__name__}."
            raise DelegationError(message, "sandbox_request_failed") from None

    async def request(self, path: str, body: dict[str, Any]) -> httpx.Response:
        async with httpx.AsyncClient(timeout=None) as http:
            return await http.post(self.base_url + path, json=body, headers={"Authorization": f"Bearer {self.token}"})

    def data_of(self, response: httpx.Response) -> dict[str, Any]:
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if response.is_success and isinstance(reply, dict) and reply.get("success") is not False:
            data = reply.get("data")
            if isinstance(data, dict):
                return data
        message = f"POST {response.url.path} gave HTTP {response.status_code} and no data."
        raise (NotFound if response.status_code == 404 else DelegationError)(message, "sandbox_request_failed")
