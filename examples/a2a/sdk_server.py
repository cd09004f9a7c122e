"""The official Python server, unmodified, with a worker that waits to be told what to do."""

import asyncio
from collections import defaultdict

import httpx
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCard, StreamResponse, TaskState
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.responses import JSONResponse

GOING_ON = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_UNSPECIFIED)


class Worker(AgentExecutor):
    def __init__(self):
        self.orders = defaultdict(asyncio.Queue)

    async def execute(self, context, queue):
        if context.current_task:
            await TaskUpdater(queue, context.task_id, context.context_id).start_work()
        else:
            task = new_task_from_user_message(context.message)
            task.status.timestamp.GetCurrentTime()
            await queue.enqueue_event(task)
        while True:
            event = ParseDict(await self.orders[context.task_id].get(), StreamResponse())
            await queue.enqueue_event(getattr(event, event.WhichOneof("payload")))
            if event.status_update.status.state not in GOING_ON:
                return

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


class SdkServer:
    def __init__(self, url, token):
        self.token, self.worker, self.store = token, Worker(), InMemoryTaskStore()
        card, webhooks = ParseDict(agent_card(url), AgentCard()), InMemoryPushNotificationConfigStore()
        sender = BasePushNotificationSender(httpx.AsyncClient(trust_env=False), webhooks)
        handler = DefaultRequestHandler(self.worker, self.store, card, push_config_store=webhooks, push_sender=sender)
        routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
        self.routes = Starlette(routes=routes + create_rest_routes(handler))

    async def app(self, scope, receive, send):
        """The SDK leaves authentication to the application."""
        is_public = scope["type"] != "http" or scope["path"].startswith("/.well-known/")
        if is_public or (b"authorization", f"Bearer {self.token}".encode()) in scope["headers"]:
            return await self.routes(scope, receive, send)
        return await JSONResponse({"error": "Unauthorized"}, 401)(scope, receive, send)

    async def tell(self, task_id, event):
        """`event` is a `statusUpdate` or an `artifactUpdate` to publish, or None to forget the task."""
        if event is None:
            await self.store.delete(task_id, ServerCallContext())
        else:
            self.worker.orders[task_id].put_nowait(event)


def agent_card(url):
    spoken = [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3")]
    return {
        "name": "Worker",
        "description": "Does the task that it is sent.",
        "version": "1.0.0",
        "supportedInterfaces": [{"url": url, "protocolBinding": name, "protocolVersion": v} for name, v in spoken],
        "capabilities": {"streaming": True, "pushNotifications": True},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "work", "name": "Work", "description": "Any task.", "tags": ["general"]}],
    }
