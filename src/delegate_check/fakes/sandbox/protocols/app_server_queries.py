"""What `codex app-server` says about its installation, which has an API key, one model and nothing else."""

from collections.abc import Mapping
from typing import Any

from delegate_check.fakes.sandbox.codex_home import has_mcp_servers
from delegate_check.fakes.sandbox.protocols.app_server_params import refusal
from delegate_check.fakes.sandbox.protocols.app_server_threads import Settings, nulls
from delegate_check.fakes.sandbox.protocols.peer import Json
from delegate_check.harness.program_endings import NotModelled

_FIXED: dict[str, Json] = {
    "account/read": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True, **nulls("userId workspaceRouting")},
    "getAuthStatus": {"authMethod": "apikey", "authToken": None, "requiresOpenaiAuth": True},
    "configRequirements/read": {"supportsIndependentSpeedModes": True, "requirements": None},
    "mcpServerStatus/list": {"data": [], "nextCursor": None},
    "collaborationMode/list": {
        "data": [
            {"name": "Plan", "mode": "plan", "model": None, "reasoning_effort": "medium"},
            {"name": "Default", "mode": "default", "model": None, "reasoning_effort": None},
        ]
    },
}
QUERIES = (*_FIXED, "account/rateLimits/read", "model/list", "skills/list", "config/read")
_CONFIG_KEYS = "model model_provider model_reasoning_effort approval_policy approvals_reviewer sandbox_mode"


def answer_query(method: str, settings: Settings, config: Mapping[str, Any]) -> Json:
    match method:
        case "account/rateLimits/read":
            raise refusal("chatgpt authentication required to read rate limits")
        case "model/list":
            return {"data": [_model(settings.model)], "nextCursor": None}
        case "skills/list":
            return {"data": [{"cwd": settings.cwd, "skills": [], "errors": []}]}
        case "config/read":
            return {"config": {key: config.get(key) for key in _CONFIG_KEYS.split()}, "origins": {}}
        case "mcpServerStatus/list" if has_mcp_servers(config):
            raise NotModelled("codex app-server's mcpServerStatus/list with configured servers")
    return _FIXED[method]


def _model(name: str) -> Json:
    efforts = [{"reasoningEffort": effort, "description": effort} for effort in ("low", "medium", "high", "xhigh")]
    return {
        **dict.fromkeys(("id", "model", "displayName"), name),
        "description": "A scripted model.",
        "hidden": False,
        "isDefault": True,
        "supportedReasoningEfforts": efforts,
        "defaultReasoningEffort": "medium",
        "inputModalities": ["text"],
        "supportsPersonality": False,
        "additionalSpeedTiers": [],
        "serviceTiers": [],
        **nulls("upgrade upgradeInfo availabilityNux modelSpecialty multiAgentVersion defaultServiceTier"),
        "availableAccessPrograms": None,
    }
