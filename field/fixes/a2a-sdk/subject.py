from a2a.client import ClientConfig, ClientFactory, create_text_message_object
from a2a.utils import get_text_parts
from httpx import AsyncClient

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800)
async def subject(world, task):
    async with AsyncClient(headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=900) as http:
        client = await ClientFactory.connect(world.a2a.url, ClientConfig(httpx_client=http))
        end, _ = [event async for event in client.send_message(create_text_message_object(content=task))][-1]
    assert end.status.state == "completed", end.status
    return "".join(get_text_parts([part for one in end.artifacts for part in one.parts]))
