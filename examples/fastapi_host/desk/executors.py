from delegate_check.contract import DelegatedExecutor, DelegationError
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import CodexExecutor

from .settings import settings

EXECUTORS: dict[str, DelegatedExecutor] = {}
if settings.has_multica:
    EXECUTORS["multica"] = MulticaExecutor(
        base_url=settings.multica_url,
        token=settings.multica_token.get_secret_value(),
        workspace_id=settings.multica_workspace_id,
        agent_id=settings.multica_agent_id,
    )
if settings.sandbox_url:
    EXECUTORS["codex"] = CodexExecutor(
        base_url=settings.sandbox_url, token=settings.sandbox_token.get_secret_value(), state_dir=settings.state_dir
    )


def executor_for(key: str) -> DelegatedExecutor:
    if key not in EXECUTORS:
        raise DelegationError("No such executor is set up.", "executor_unavailable")
    return EXECUTORS[key]


def code_of(error: Exception) -> str:
    """All that we keep of an error: its message may quote a token."""
    return error.error_code if isinstance(error, DelegationError) else type(error).__name__
