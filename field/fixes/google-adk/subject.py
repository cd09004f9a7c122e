from a2a.client import A2ACardResolver
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from httpx import AsyncClient

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800)
async def subject(world, task):
    async with AsyncClient(headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=900) as http:
        card = await A2ACardResolver(http, world.a2a.url).get_agent_card()
        events = await InMemoryRunner(RemoteA2aAgent("worker", card, httpx_client=http)).run_debug(task, quiet=True)
    if bad := [one for one in events if one.error_code or one.error_message or one.long_running_tool_ids]:
        raise RuntimeError(bad[0].error_code, bad[0].error_message, bad[0].content)
    parts = [part for event in events if event.content for part in event.content.parts or () if not part.thought]
    files = [part.file_data or part.inline_data.data.decode() for part in parts if part.file_data or part.inline_data]
    return {"text": "".join(part.text or "" for part in parts), "artifacts": files} if parts else None
