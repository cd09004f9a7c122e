"""Reads pages of a Multica board, most recently updated first. It sends nothing but GET."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

import httpx

from delegate_check.contract import DelegationError

REQUEST_TIMEOUT_SECONDS = 30


class MulticaBoard:
    def __init__(self, *, base_url: str, token: str, workspace_id: str, issues_url: str | None = None) -> None:
        """`issues_url` is `https://<web origin>/<workspace slug>/issues`, since the API returns no link."""
        if not (base_url and token and workspace_id):
            raise ValueError("A Multica board needs its base URL, a token and a workspace id.")
        self.url = base_url.rstrip("/") + "/api/issues"
        self.token = token
        self.workspace_id = workspace_id
        self.issues_url = issues_url
        self._client: httpx.AsyncClient | None = None

    def link(self, issue_id: str) -> str | None:
        return f"{self.issues_url.rstrip('/')}/{quote(issue_id, safe='')}" if self.issues_url else None

    def parameters(self, *, before: datetime | None, offset: int, limit: int) -> dict[str, str | int]:
        parameters: dict[str, str | int] = {"sort": "updated_at", "direction": "desc", "limit": limit, "offset": offset}
        if before is not None:
            # Multica ignores `updated_before` and the like. This filter works, and needs all three parts.
            parameters.update(date_field="updated_at", date_start="1970-01-01T00:00:00Z", date_end=before.isoformat())
        return parameters

    async def page(self, *, before: datetime | None, offset: int, limit: int) -> list[Any]:
        if self._client is None:
            headers = {"Authorization": f"Bearer {self.token}", "X-Workspace-ID": self.workspace_id}
            self._client = httpx.AsyncClient(headers=headers, timeout=REQUEST_TIMEOUT_SECONDS)
        # Never quote a reply's body or httpx's message: either may repeat the token.
        try:
            reply = await self._client.get(self.url, params=self.parameters(before=before, offset=offset, limit=limit))
        except httpx.HTTPError as error:
            raise _failed(f"Multica gave no answer ({type(error).__name__}).") from None
        if reply.status_code != 200:
            raise _failed(f"Multica answered {reply.status_code}.")
        try:
            issues = reply.json()["issues"]
        except (ValueError, LookupError, TypeError):
            issues = None
        if not isinstance(issues, list):
            raise _failed("Multica's reply is not a list of issues.")
        return issues

    async def close(self) -> None:
        if self._client is not None:
            await self._client.aclose()
            self._client = None


def _failed(message: str) -> DelegationError:
    return DelegationError(message, "multica_request_failed")
