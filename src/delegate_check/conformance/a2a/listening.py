"""Variants of the reference that listen to a stream or a webhook. Both are correct, and mutants derive from them."""

import asyncio
import json
import secrets
from contextlib import suppress
from typing import Any

import httpx

from delegate_check.contract import DelegationHandle
from delegate_check.fakes.a2a.board import ENDED
from delegate_check.references.a2a import A2AExecutor, Json


class Listening(A2AExecutor):
    """Rebuilds each task from the events that it receives."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.tasks: dict[str, Json] = {}

    def apply(self, task_id: str, event: Json) -> None:
        task = self.tasks.setdefault(task_id, {"id": task_id, "status": {}})
        task |= event.get("task", {})
        task["status"] = event.get("statusUpdate", task)["status"]
        if update := event.get("artifactUpdate"):
            known = {artifact["artifactId"]: artifact for artifact in task.get("artifacts", ())}
            new = update["artifact"]
            earlier = known[new["artifactId"]]["parts"] if update.get("append") and new["artifactId"] in known else []
            task["artifacts"] = [*(known | {new["artifactId"]: new | {"parts": earlier + new["parts"]}}).values()]

    def trusts(self, task: Json) -> bool:
        return self.state(task) in ENDED

    async def fetch(self, handle: DelegationHandle) -> Json:
        task = self.tasks.get(handle.external_ref or "")
        return task if task and self.trusts(task) else await super().fetch(handle)


class Streaming(Listening):
    async def send_message(self, message: Json) -> Json:
        reply = await super().send_message(message)
        if "task" in reply:
            self._following = asyncio.create_task(self.follow(reply["task"]["id"]))
        return reply

    async def follow(self, task_id: str) -> None:
        url = (await self.interface())["url"]
        body = {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": task_id}}
        with suppress(httpx.HTTPError, KeyError):
            async with self._client.stream("POST", url, json=body, headers=self.headers()) as reply:
                async for line in reply.aiter_lines():
                    if line.startswith("data:"):
                        self.apply(task_id, json.loads(line.removeprefix("data:"))["result"])


class Notified(Listening):
    """Uses a webhook. Notifications may be lost or repeated, so it always confirms by fetching the task."""

    def trusts(self, task: Json) -> bool:
        return False

    def accepts(self, head: str, token: str, task_id: str, about: str) -> bool:
        return token in head and about == task_id

    async def send_message(self, message: Json) -> Json:
        reply = await super().send_message(message)
        if task := reply.get("task"):
            token = secrets.token_hex(16)
            server = await asyncio.start_server(lambda *ends: self._take(task["id"], token, *ends), "127.0.0.1", 0)
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
            await self.call("CreateTaskPushNotificationConfig", {"taskId": task["id"], "url": url, "token": token})
            self.apply(task["id"], reply)
        return reply

    async def _take(self, task_id: str, token: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        event = json.loads(await reader.readexactly(int(head.partition("content-length:")[2].split()[0])))
        if self.accepts(head, token, task_id, next(iter(event.values())).get("taskId")):
            self.apply(task_id, event)
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()
