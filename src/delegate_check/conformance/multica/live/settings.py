"""Which real server to use, and what may be done there."""

import os
import re
from dataclasses import dataclass, field
from typing import Self

import httpx

from delegate_check.fakes.multica.wire import parse_uuid
from delegate_check.scenarios.documents import BadInput

# Not the names that adapters commonly read, or one could find the server by itself and get around the gateway.
URL_VARIABLE = "DELEGATE_CHECK_MULTICA_URL"
TOKEN_VARIABLE = "DELEGATE_CHECK_MULTICA_TOKEN"
WORKSPACE_VARIABLE = "DELEGATE_CHECK_MULTICA_WORKSPACE_ID"
PROJECT_VARIABLE = "DELEGATE_CHECK_MULTICA_PROJECT_ID"


@dataclass(frozen=True, kw_only=True)
class LiveSettings:
    url: str
    token: str = field(repr=False)
    workspace_id: str
    max_requests: int
    allow_writes: bool = False
    agent_id: str | None = None
    project_id: str | None = None

    @classmethod
    def take_from_environment(cls, *, allow_writes: bool, max_requests: int, agent_id: str | None = None) -> Self:
        """The token leaves the environment. No message repeats a value, which could be a misplaced token."""
        values = {name: os.environ.get(name, "").strip() for name in (URL_VARIABLE, TOKEN_VARIABLE, WORKSPACE_VARIABLE)}
        os.environ.pop(TOKEN_VARIABLE, None)
        if missing := [name for name, value in values.items() if not value]:
            raise BadInput(f"To reach a real Multica, set {', '.join(missing)}.")
        url, token, workspace = values.values()
        if not _is_base_url(url):
            raise BadInput(f"{URL_VARIABLE} must look like https://host or http://host:8080, with no login or query.")
        if not re.fullmatch(r"[!-~]+", token):
            raise BadInput(f"{TOKEN_VARIABLE} must hold the token alone, with no `Bearer` and no spaces.")
        if not (workspace_id := parse_uuid(workspace)):
            raise BadInput(f"{WORKSPACE_VARIABLE} must be the workspace's UUID, which GET /api/workspaces lists.")
        if (project := os.environ.get(PROJECT_VARIABLE, "").strip()) and not parse_uuid(project):
            raise BadInput(f"{PROJECT_VARIABLE} must be a project's UUID, which GET /api/projects lists.")
        if agent_id is not None and not parse_uuid(agent_id):
            raise BadInput("--agent takes the agent's UUID, which GET /api/agents lists.")
        if agent_id and not allow_writes:
            raise BadInput("--agent needs --allow-writes, as an agent works only on an issue that was created.")
        return cls(
            url=url.rstrip("/"),
            token=token,
            workspace_id=workspace_id,
            allow_writes=allow_writes,
            agent_id=parse_uuid(agent_id),
            project_id=parse_uuid(project),
            max_requests=max_requests,
        )


def _is_base_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    has_extras = bool(url.userinfo) or "?" in text or "#" in text
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) < 2**16 and not has_extras
