"""The call that a crewai agent with `a2a=A2AClientConfig(...)` makes once its model has chosen to delegate."""

from glue import TIMEOUT_SECONDS, NoAnswer, as_subject  # isort: skip  # It turns telemetry off, so it comes first.
from crewai.a2a.auth import BearerTokenAuth
from crewai.a2a.utils.delegation import aexecute_a2a_delegation


async def ask(url, token, task):
    card_url = f"{url}/.well-known/agent-card.json"
    result = await aexecute_a2a_delegation(card_url, BearerTokenAuth(token=token), TIMEOUT_SECONDS, task)
    if result["status"] != "completed":
        raise NoAnswer(result["status"].value)
    return result["history"][-1].task_id, result["result"], []


subject = as_subject(ask)
