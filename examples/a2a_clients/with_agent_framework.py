"""The A2AAgent of Microsoft's Agent Framework, with `run`."""

from a2a.client import A2ACardResolver
from agent_framework_a2a import A2AAgent
from httpx import AsyncClient

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800, env={"AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true"})
async def subject(world, task):
    async with AsyncClient(headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=1700) as http:
        card = await A2ACardResolver(http, world.a2a.url).get_agent_card()
        response = await A2AAgent(agent_card=card, http_client=http).run(task)
    if response.user_input_requests:
        raise RuntimeError(f"The task waits for input: {response.text}")
    urls = [part.uri for message in response.messages for part in message.contents if part.uri]
    return {"text": response.text, "artifacts": urls} if response.text or urls else None
