"""Which real Multica to use, and what may be done there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from delegate_check.engine.common.live.connection import HeaderRules
from delegate_check.engine.common.live.settings import LiveFlags, Server, read_server
from delegate_check.fakes.multica.wire import parse_uuid
from delegate_check.scenarios.documents import BadInput

_PREFIX = "DELEGATE_CHECK_MULTICA_"
URL_VARIABLE = f"{_PREFIX}URL"
TOKEN_VARIABLE = f"{_PREFIX}TOKEN"
WORKSPACE_VARIABLE = f"{_PREFIX}WORKSPACE_ID"
PROJECT_VARIABLE = f"{_PREFIX}PROJECT_ID"

WIRE = HeaderRules(
    stand_in_token="mul_" + "5717d1f0" * 5,
    token_headers=("authorization",),
    sent_headers=("accept", "content-type", "idempotency-key", "x-workspace-id", "x-workspace-slug"),
    returned_headers=("content-type", "allow", "retry-after", "x-total-count", "x-comments-", "x-multica-"),
)


def read_multica(variables: Mapping[str, str]) -> Server:
    return read_server(variables, _PREFIX, "Multica", WORKSPACE_VARIABLE)


@dataclass(frozen=True, kw_only=True)
class MulticaSettings:
    workspace_id: str
    max_requests: int
    allow_writes: bool = False
    agent_id: str | None = None
    project_id: str | None = None
    issue: str | None = None

    @classmethod
    def read(cls, flags: LiveFlags, variables: Mapping[str, str]) -> Self:
        """Validate the settings. Errors never repeat a value, which may be a misplaced token."""
        if not (workspace_id := parse_uuid(variables[WORKSPACE_VARIABLE])):
            raise BadInput(f"{WORKSPACE_VARIABLE} must be the workspace's UUID, which GET /api/workspaces lists.")
        if (project := variables.get(PROJECT_VARIABLE, "")) and not parse_uuid(project):
            raise BadInput(f"{PROJECT_VARIABLE} must be a project's UUID, which GET /api/projects lists.")
        if flags.agent is not None and not parse_uuid(flags.agent):
            raise BadInput("--agent takes the agent's UUID, which GET /api/agents lists.")
        if flags.agent and not flags.allow_writes:
            raise BadInput("--agent needs --allow-writes, as an agent works only on an issue that was created.")
        if flags.issue is not None and not (
            parse_uuid(flags.issue) or re.fullmatch(r"[A-Za-z0-9]+-[0-9]+", flags.issue)
        ):
            raise BadInput("--issue takes an issue's identifier, such as ACME-12, or its UUID.")
        return cls(
            workspace_id=workspace_id,
            max_requests=flags.max_requests,
            allow_writes=flags.allow_writes,
            agent_id=parse_uuid(flags.agent),
            project_id=parse_uuid(project),
            issue=flags.issue,
        )
