"""A2A 1.0 over raw aiohttp: JSON-RPC, the first event of an SSE stream, a folder of JSON files."""

import asyncio
import hashlib
import json
import os
import uuid
from pathlib import Path

import aiohttp

from delegate_check import executor


class AgentError(Exception):
    def __init__(self, code, message=""):
        super().__init__(f"{code}: {message}")
        self.error_code = code


ENDED = {"TASK_STATE_FAILED", "TASK_STATE_CANCELED", "TASK_STATE_REJECTED"}
NET = (aiohttp.ClientError, asyncio.TimeoutError, ValueError)


def render(parts):
    text, files = "", []
    for p in parts:
        if "text" in p:
            text += p["text"]
        elif "data" in p:
            text += "\n" + json.dumps(p["data"], ensure_ascii=False) + "\n"
        elif "url" in p:
            files.append({"url": p["url"], "name": p.get("filename")})
        elif "raw" in p:
            files.append({"name": p.get("filename"), "base64": p["raw"]})
    return text, files


class Streamer:
    key = "streamer"

    def __init__(self, base_url, token, store):
        self.base, self.store, self.card = base_url, Path(store), None
        self.headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
        self.locks = {}

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    def session(self):
        return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60))

    async def endpoint(self):
        if self.card is None:
            try:
                async with self.session() as s, s.get(self.base + "/.well-known/agent-card.json") as r:
                    r.raise_for_status()
                    self.card = await r.json()
            except NET as e:
                raise AgentError("network", type(e).__name__) from None
        for i in self.card.get("supportedInterfaces", []):
            if i["protocolBinding"] == "JSONRPC" and i["protocolVersion"].startswith("1."):
                return i["url"]
        raise AgentError("no_binding")

    async def rpc(self, method, params):
        """The reply, or the first event of a stream."""
        url = await self.endpoint()
        body = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
        try:
            async with self.session() as s, s.post(url, json=body, headers=self.headers) as r:
                if r.status != 200:
                    raise AgentError("network" if r.status >= 500 or r.status == 429 else "refused", f"HTTP {r.status}")
                if r.content_type == "text/event-stream":
                    reply = await self.first_event(r)
                else:
                    reply = json.loads(await r.read())
        except NET as e:
            raise AgentError("network", type(e).__name__) from None
        if "error" in reply:
            code = reply["error"].get("code")
            raise AgentError({-32001: "gone", -32603: "network"}.get(code, "refused"), f"{method}: {code}")
        return reply["result"]

    async def first_event(self, response):
        buffer, data = b"", []
        async for chunk in response.content.iter_any():
            *lines, buffer = (buffer + chunk).split(b"\n")
            for line in lines:
                line = line.rstrip(b"\r")
                if line.startswith(b"data:"):
                    data.append(line[5:])
                elif not line and data:
                    return json.loads(b"\n".join(data))
        raise AgentError("network", "the stream ended")

    async def again(self, make):
        for n in range(3):
            try:
                return await make()
            except AgentError as e:
                if e.error_code != "network" or n == 2:
                    raise
                await asyncio.sleep(3 * 2**n)
        return None

    def context(self, op):
        return str(uuid.UUID(bytes=hashlib.sha256(op.encode()).digest()[:16]))

    def load(self, op):
        path = self.store / f"{self.context(op)}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def save(self, op, record):
        tmp = self.store / f"{uuid.uuid4()}.tmp"
        tmp.write_text(json.dumps(record))
        os.replace(tmp, self.store / f"{self.context(op)}.json")
        return record

    async def start(self, request):
        op = request.operation_id
        if record := self.load(op):
            return record
        context = self.context(op)
        if tasks := (await self.rpc("ListTasks", {"contextId": context})).get("tasks"):
            return self.save(op, {"task": tasks[-1]["id"]})
        message = {"messageId": context, "contextId": context, "role": "ROLE_USER", "parts": [{"text": request.task}]}
        if self.card.get("capabilities", {}).get("streaming"):
            first = await self.rpc("SendStreamingMessage", {"message": message})
        else:
            first = await self.rpc("SendMessage", {"message": message, "configuration": {"returnImmediately": True}})
        if "message" in first:
            self.save("message:" + first["message"]["messageId"], {"message": first["message"]})
            return self.save(op, {"message": first["message"]})
        return self.save(op, {"task": first["task"]["id"]})

    async def dispatch(self, request):
        async with self.locks.setdefault(request.operation_id, asyncio.Lock()):
            record = await self.again(lambda: self.start(request))
        return {
            "operation_id": request.operation_id,
            "executor_key": self.key,
            "external_ref": record.get("task") or record["message"]["messageId"],
        }

    async def fetch(self, handle):
        get = handle.get if isinstance(handle, dict) else lambda k: getattr(handle, k)
        if record := self.load("message:" + get("external_ref")):
            return {"status": {"state": "TASK_STATE_COMPLETED", "message": record["message"]}}
        return await self.again(lambda: self.rpc("GetTask", {"id": get("external_ref"), "historyLength": 0}))

    async def status(self, handle):
        try:
            return (await self.fetch(handle))["status"].get("state", "TASK_STATE_UNSPECIFIED")
        except AgentError as e:
            if e.error_code != "gone":
                raise

    async def collect(self, handle):
        task = await self.fetch(handle)
        state = task["status"].get("state")
        said, _ = render(task["status"].get("message", {}).get("parts", []))
        if state in ENDED:
            return {"error_code": "ended_badly", "remote_status": state, "summary": said}
        if state != "TASK_STATE_COMPLETED":
            raise AgentError("unfinished", f"{state} {said}")
        pieces = [render(a["parts"]) for a in task.get("artifacts", [])]
        pieces = pieces or [render(task["status"].get("message", {}).get("parts", []))]
        text, files = "\n\n".join(t for t, _ in pieces if t), [f for _, fs in pieces for f in fs]
        if not text and not files:
            return {"error_code": "empty", "remote_status": state}
        return {"text": text, "artifacts": files, "remote_status": state}

    async def cancel(self, handle):
        ref = handle["external_ref"] if isinstance(handle, dict) else handle.external_ref
        await self.again(lambda: self.rpc("CancelTask", {"id": ref}))

    async def follow_up(self, handle, text):
        get = handle.get if isinstance(handle, dict) else lambda k: getattr(handle, k)
        op, task = get("operation_id"), await self.fetch(handle)
        message = {
            "messageId": str(uuid.uuid4()),
            "contextId": self.context(op),
            "role": "ROLE_USER",
            "parts": [{"text": text}],
        }
        if task["status"].get("state") in ("TASK_STATE_INPUT_REQUIRED", "TASK_STATE_AUTH_REQUIRED"):
            message["taskId"] = task["id"]
        elif "id" in task:
            message["referenceTaskIds"] = [get("external_ref")]
        reply = await self.rpc("SendMessage", {"message": message, "configuration": {"returnImmediately": True}})
        if "message" in reply:
            self.save("message:" + reply["message"]["messageId"], {"message": reply["message"]})
        ref = reply["task"]["id"] if "task" in reply else reply["message"]["messageId"]
        return {"operation_id": op, "executor_key": self.key, "external_ref": ref, "session_id": self.context(op)}


@executor(
    backend="a2a",
    cancel=Streamer.cancel,
    follow_up=Streamer.follow_up,
    env={"A_URL": "{a2a.url}", "A_TOKEN": "{a2a.token}"},
)
def subject(world):
    if os.environ.get("A_URL") and os.environ.get("A_TOKEN"):
        return Streamer(os.environ["A_URL"], os.environ["A_TOKEN"], world.state_dir)
    return None
