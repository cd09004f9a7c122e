"""The SDK's own streaming client. It hands over protocol objects, so the caller reads the task."""

from a2a.client import ClientConfig, create_client
from a2a.helpers import get_text_parts, new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest, TaskState
from httpx import AsyncClient

from delegate_check import one_call


@one_call(backend="a2a", deadline_seconds=1800)
async def subject(world, task):
    request = SendMessageRequest(message=new_text_message(task, role=Role.ROLE_USER))
    async with AsyncClient(headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=900) as http:
        client = await create_client(world.a2a.url, ClientConfig(httpx_client=http))
        first, *_ = [event async for event in client.send_message(request)]
        end = await client.get_task(GetTaskRequest(id=first.task.id)) if first.HasField("task") else None
    parts = [part for one in end.artifacts for part in one.parts] if end else first.message.parts
    if end and end.status.state != TaskState.TASK_STATE_COMPLETED:
        raise RuntimeError(end.status)
    return {"text": "".join(get_text_parts(parts := parts or end.status.message.parts)), "artifacts": [*parts]}
