"""An adapter on the official SDK's streaming client. It follows each task's stream, and asks when that has broken."""

import asyncio
import base64
import json
import os
import uuid
from contextlib import aclosing, asynccontextmanager, suppress
from copy import deepcopy

import httpx
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import new_text_message
from a2a.server.tasks.task_manager import append_artifact_to_task
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
    TaskStatus,
)
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, MessageToJson, Parse

from delegate_check import DelegationError, DelegationHandle, DelegationResult

ENDED = ("completed", "failed", "canceled", "rejected")


def state_of(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


class StreamingAdapter:
    key = "a2a"

    def __init__(self, state_dir):
        self.url, token = os.environ.get("A2A_URL"), os.environ.get("A2A_TOKEN")
        if not (self.url and token):
            raise DelegationError("A2A_URL and A2A_TOKEN must be set.", "executor_unavailable")
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
        self.factory = ClientFactory(ClientConfig(httpx_client=http, polling=True))
        self.state_dir, self.client, self.following = state_dir, None, set()

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": True}

    async def dispatch(self, request):
        context_id = str(uuid.uuid5(uuid.NAMESPACE_URL, request.operation_id))
        async with self.connected() as client:
            earlier = (await client.list_tasks(ListTasksRequest(context_id=context_id))).tasks
            task = earlier[-1] if earlier else await self.send(client, request.task, context_id=context_id)
        return DelegationHandle(request.operation_id, self.key, task.context_id, external_ref=task.id)

    async def status(self, handle):
        return state_of(await self.fetch(handle))

    async def collect(self, handle):
        task = await self.fetch(handle)
        said = "".join(part.text for part in task.status.message.parts)  # Why it failed, or what it asks.
        if (state := state_of(task)) not in ENDED:
            raise DelegationError(f"The task is {state}. {said}".strip(), "delegation_not_ready")
        if state != "completed":
            return DelegationResult(summary=said or None, remote_status=state, error_code=f"remote_{state}")
        texts, urls = [], []
        for holder in task.artifacts or [task.status.message]:
            texts.append("".join(part.text for part in holder.parts))
            for part in holder.parts:
                texts += [json.dumps(MessageToDict(part.data))] if part.HasField("data") else []
                urls += [part.url] if part.url else []
                urls += [f"data:;base64,{base64.b64encode(part.raw).decode()}"] if part.raw else []
        text, artifacts = "\n".join(filter(None, texts)), tuple({"kind": "url", "url": url} for url in urls)
        error_code = None if text or artifacts else "remote_empty"
        return DelegationResult(text=text, artifacts=artifacts, remote_status=state, error_code=error_code)

    async def follow_up(self, handle, text):
        task = await self.fetch(handle)
        task_id = None if state_of(task) in ENDED else task.id
        async with self.connected() as client:
            task = await self.send(client, text, context_id=task.context_id, task_id=task_id, known=task)
        return DelegationHandle(handle.operation_id, self.key, task.context_id, external_ref=task.id)

    async def cancel(self, handle):
        async with self.connected() as client:
            with suppress(TaskNotCancelableError):
                await client.cancel_task(CancelTaskRequest(id=handle.external_ref))

    async def send(self, client, text, known=None, **ids):
        """Gives the task at the first event, and goes on reading in the background."""
        events = client.send_message(SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids)))
        first = await anext(events)
        if first.HasField("message"):
            status = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=first.message)
            task = Task(id=first.message.message_id, context_id=first.message.context_id, status=status)
        else:
            task = first.task if first.HasField("task") else known
        self.keep_if_ended(task)
        self.following.add(following := asyncio.create_task(self.follow(deepcopy(task), events)))
        following.add_done_callback(self.following.discard)
        return task

    async def follow(self, task, events):
        """Only a stream that was read to the task's end is believed."""
        with suppress(Exception):
            async with aclosing(events):
                async for event in events:
                    if event.HasField("artifact_update"):
                        append_artifact_to_task(task, event.artifact_update)
                    elif event.HasField("status_update"):
                        task.status.CopyFrom(event.status_update.status)
                    self.keep_if_ended(task)

    def keep_if_ended(self, task):
        if state_of(task) in ENDED:
            self.file_of(task.id).write_text(MessageToJson(task))

    def file_of(self, task_id):
        return self.state_dir / f"{uuid.uuid5(uuid.NAMESPACE_URL, task_id)}.json"

    async def fetch(self, handle):
        if (kept := self.file_of(handle.external_ref or "")).exists():
            return Parse(kept.read_text(), Task())
        async with self.connected() as client:
            return await client.get_task(GetTaskRequest(id=handle.external_ref))

    @asynccontextmanager
    async def connected(self):
        """The SDK's errors quote replies, in which a proxy may echo the token."""
        try:
            async with asyncio.timeout(60):
                self.client = self.client or await self.factory.create_from_url(self.url)
                yield self.client
        except TaskNotFoundError:
            raise DelegationError("The agent has no such task.", "delegation_not_found") from None
        except Exception as error:
            raise DelegationError(type(error).__name__, "a2a_request_failed") from None
