"""Which real server to use, and what may be done there."""

import os
import re
from dataclasses import dataclass, field
from typing import Self

import httpx

from delegate_check.fakes.multica.wire import parse_uuid

# Not the names that adapters commonly read, or one could find the server by itself and get around the gateway.
URL_VARIABLE = "DELEGATE_CHECK_MULTICA_URL"
TOKEN_VARIABLE = "DELEGATE_CHECK_MULTICA_TOKEN"
WORKSPACE_VARIABLE = "DELEGATE_CHECK_MULTICA_WORKSPACE_ID"
DEFAULT_MAX_REQUESTS = 2000


class LiveError(Exception):
    """The real server cannot be used as configured."""


@dataclass(frozen=True, kw_only=True)
class LiveSettings:
    url: str
    token: str = field(repr=False)
    workspace_id: str
    allow_writes: bool = False
    agent_id: str | None = None
    max_requests: int = DEFAULT_MAX_REQUESTS

    @classmethod
    def from_environment(cls, *, allow_writes: bool, max_requests: int, agent_id: str | None = None) -> Self:
        """No message repeats a value, since a token may have been pasted into the wrong place."""
        values = {name: os.environ.get(name, "").strip() for name in (URL_VARIABLE, TOKEN_VARIABLE, WORKSPACE_VARIABLE)}
        if missing := [name for name, value in values.items() if not value]:
            raise LiveError(f"To reach a real Multica, set {', '.join(missing)}.")
        url, token, workspace = values.values()
        if not _is_base_url(url):
            raise LiveError(f"{URL_VARIABLE} must look like https://host or http://host:8080, with no login or query.")
        if not re.fullmatch(r"[!-~]+", token):
            raise LiveError(f"{TOKEN_VARIABLE} must hold the token alone, with no `Bearer` and no spaces.")
        if not (workspace_id := parse_uuid(workspace)):
            raise LiveError(f"{WORKSPACE_VARIABLE} must be the workspace's UUID, which GET /api/workspaces lists.")
        if agent_id is not None and not parse_uuid(agent_id):
            raise LiveError("--agent takes the agent's UUID, which GET /api/agents lists.")
        if agent_id and not allow_writes:
            raise LiveError("--agent needs --allow-writes, as an agent works only on an issue that was created.")
        return cls(
            url=url.rstrip("/"),
            token=token,
            workspace_id=workspace_id,
            allow_writes=allow_writes,
            agent_id=parse_uuid(agent_id),
            max_requests=max_requests,
        )


def _is_base_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    has_extras = bool(url.userinfo) or "?" in text or "#" in text
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) < 2**16 and not has_extras
