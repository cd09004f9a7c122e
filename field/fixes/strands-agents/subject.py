from a2a.client import ClientConfig
from httpx import AsyncClient
from strands.agent.a2a_agent import A2AAgent

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800)
async def subject(world, task):
    async with AsyncClient(headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=900) as http:
        result = await A2AAgent(world.a2a.url, client_config=ClientConfig(httpx_client=http)).invoke_async(task)
    text = "".join(block["text"] for block in result.message["content"])
    if (state := result.state.get("a2a_task_state", "completed")) != "completed":
        raise RuntimeError(state, text)
    return text or None
