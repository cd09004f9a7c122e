"""The SDK's own streaming client. It hands over events, so the caller reads the task, with the SDK's helpers."""

import json

from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_raw_parts, get_text_parts, get_url_parts, new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest, TaskState
from glue import NoAnswer, as_subject, http_client


async def ask(url, token, task):
    async with http_client(token) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_text_message(task, role=Role.ROLE_USER))
        first, *_ = [event async for event in client.send_message(request)]
        if first.HasField("message"):
            return first.message.message_id, *read(first.message.parts)
        ended = await client.get_task(GetTaskRequest(id=first.task.id))
    if ended.status.state in (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING):
        raise ConnectionError("The stream ended before the task did.")
    if ended.status.state != TaskState.TASK_STATE_COMPLETED:
        raise NoAnswer(TaskState.Name(ended.status.state), *get_text_parts(ended.status.message.parts))
    parts = [part for artifact in ended.artifacts for part in artifact.parts]
    return ended.id, *read(parts or ended.status.message.parts)


def read(parts):
    texts = [*get_text_parts(parts), *map(json.dumps, get_data_parts(parts)), *map(bytes.decode, get_raw_parts(parts))]
    return "".join(texts), get_url_parts(parts)


subject = as_subject(ask)
