"""The call that a crewai agent with `a2a=A2AClientConfig(...)` makes once its model has chosen to delegate."""

from crewai.a2a.auth import BearerTokenAuth
from crewai.a2a.utils.delegation import aexecute_a2a_delegation

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800, env={"OTEL_SDK_DISABLED": "true", "CREWAI_DISABLE_TELEMETRY": "true"})
async def subject(world, task):
    card_url = f"{world.a2a.url}/.well-known/agent-card.json"
    result = await aexecute_a2a_delegation(card_url, BearerTokenAuth(token=world.a2a.token), 900, task)
    if result["status"] != "completed":
        raise RuntimeError(result["status"].value, result.get("error"))
    return result["result"] or None
