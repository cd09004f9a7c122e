"""What a client says to an A2A server, and a transcript of the answers with all that differs by chance removed."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from uuid import uuid4

from aiohttp import web

AS_A_MESSAGE = "Answer with a message."
PARTS = [
    {"text": "Zwölf\u2028Zeilen"},
    {"data": {"rows": [1, 2]}},
    {"url": "https://files.test/a.csv", "filename": "a.csv", "mediaType": "text/csv"},
    {"raw": "aGk=", "filename": "b.bin"},
]
REST = {
    "SendMessage": "POST /message:send",
    "SendStreamingMessage": "POST /message:stream",
    "GetTask": "GET /tasks/{id}",
    "ListTasks": "GET /tasks",
    "CancelTask": "POST /tasks/{id}:cancel",
    "SubscribeToTask": "POST /tasks/{id}:subscribe",
    "CreateTaskPushNotificationConfig": "POST /tasks/{taskId}/pushNotificationConfigs",
    "GetTaskPushNotificationConfig": "GET /tasks/{taskId}/pushNotificationConfigs/{id}",
    "ListTaskPushNotificationConfigs": "GET /tasks/{taskId}/pushNotificationConfigs",
    "DeleteTaskPushNotificationConfig": "DELETE /tasks/{taskId}/pushNotificationConfigs/{id}",
    "GetExtendedAgentCard": "GET /extendedAgentCard",
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


class Client:
    def __init__(self, http, server, binding):
        self.http, self.server, self.binding = http, server, binding
        self.context, self.transcript = str(uuid4()), {}

    def request(self, method, parameters, version="1.0"):
        headers = {"Authorization": f"Bearer {self.server.token}", **({"A2A-Version": version} if version else {})}
        if self.binding == "JSONRPC":
            body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": parameters}
            return self.http.build_request("POST", self.server.url, json=body, headers=headers)
        verb, path = REST[method].split()
        rest = {name: value for name, value in parameters.items() if f"{{{name}}}" not in path}
        carried = {"json": rest} if verb == "POST" else {"params": rest}
        return self.http.build_request(verb, self.server.url + path.format(**parameters), headers=headers, **carried)

    async def call(self, name, method, version="1.0", **parameters):
        return await self.read(name, await self.http.send(self.request(method, parameters, version), stream=True))

    async def read(self, name, reply):
        text, kind = (await reply.aread()).decode(), reply.headers["content-type"].partition(";")[0]
        events = [line[5:] for line in text.split("\n") if line.startswith("data:")]
        body = [json.loads(event) for event in events] if kind == "text/event-stream" else json.loads(text or "{}")
        self.note(name, {"status": reply.status_code, "type": kind, "body": body})
        return body.get("result", body) if isinstance(body, dict) else body

    async def open(self, method, version="1.0", **parameters):
        return await self.http.send(self.request(method, parameters, version), stream=True)

    def note(self, name, value):
        ids = {}
        text = _TIME.sub("<time>", json.dumps(value, sort_keys=True).replace(self.server.url, "<url>"))
        text = _UUID.sub(lambda found: ids.setdefault(found[0], f"<id {len(ids)}>"), text)
        self.transcript[name] = json.loads(text, object_hook=_without_wording)

    def message(self, text="Count the rows.", **fields):
        own = {"messageId": str(uuid4()), "contextId": self.context, "role": "ROLE_USER", "parts": [{"text": text}]}
        return {name: value for name, value in (own | fields).items() if value is not None}

    async def start(self, name="send", **fields):
        message = self.message(**fields)
        return (await self.call(name, "SendMessage", message=message, configuration={"returnImmediately": True}))[
            "task"
        ]

    async def newest(self):
        """The task of a send that is still open."""
        for _ in range(500):
            found = await Client(self.http, self.server, "JSONRPC").call("", "ListTasks", contextId=self.context)
            if found.get("tasks"):
                return found["tasks"][0]
            await asyncio.sleep(0.01)
        raise AssertionError("No task was made.")


def _without_wording(value):
    """Of an error, its code and reason count."""
    if "code" not in value or "message" not in value:
        return {**value, "nextPageToken": "<token>"} if value.get("nextPageToken") else value
    details = value.get("details") or value.get("data")
    is_ours = isinstance(details, list) and not -32700 <= value["code"] <= -32600
    return {"code": value["code"], "reason": details[0].get("reason") if is_ours else None}


async def card(client):
    await client.read("card", await client.http.get(f"{client.server.url}/.well-known/agent-card.json"))
    await client.call("extended card", "GetExtendedAgentCard")


async def polling(client):
    task, server = await client.start(), client.server
    await server.update(task, "working", "Halfway.")
    await client.call("working", "GetTask", id=task["id"])
    await server.add_artifact(task, ["A draft."], artifact_id="a")
    await server.add_artifact(task, PARTS, artifact_id="b")
    await server.add_artifact(task, ["Final"], artifact_id="a")
    await server.add_artifact(task, [" words."], artifact_id="a", append=True, last_chunk=True)
    await server.update(task, "completed", "Done.")
    await client.call("completed", "GetTask", id=task["id"])
    for length in (0, 1, -1):
        await client.call(f"history of {length}", "GetTask", id=task["id"], historyLength=length)
    await client.call("listed", "ListTasks", contextId=client.context)
    await client.call("listed with artifacts", "ListTasks", contextId=client.context, includeArtifacts=True)
    await client.call("send to an ended task", "SendMessage", message=client.message(taskId=task["id"]))
    await client.call("cancel of an ended task", "CancelTask", id=task["id"])
    await client.call("subscription to an ended task", "SubscribeToTask", id=task["id"])


async def blocking(client):
    for state in ("completed", "failed", "rejected", "canceled", "input_required", "auth_required"):
        client.context = str(uuid4())
        sending = asyncio.create_task(client.call(state, "SendMessage", message=client.message()))
        task = await client.newest()
        await client.server.update(task, "working")
        client.note(f"waits before {state}", sending.done())
        await client.server.update(task, state, "Why.")
        await sending


async def streaming(client):
    stream, server = await client.open("SendStreamingMessage", message=client.message()), client.server
    task = await client.newest()
    subscription = await client.open("SubscribeToTask", id=task["id"])
    await server.update(task, "working", "Halfway.")
    await server.add_artifact(task, ["One"], artifact_id="a")
    await server.add_artifact(task, PARTS, artifact_id="a", append=True, last_chunk=True)
    await server.update(task, "input_required", "Which year?")
    await client.read("stream to a question", stream)
    await client.call("another context", "SendMessage", message=client.message(taskId=task["id"], contextId="other"))
    answer = await client.open("SendStreamingMessage", message=client.message("2024", taskId=task["id"]))
    await server.update(task, "completed")
    await client.read("stream of the answer", answer)
    await client.read("subscription through a question", subscription)
    await client.call("afterwards", "GetTask", id=task["id"])


async def answering(client):
    task = await client.start()
    await client.server.update(task, "input_required", "Which year?")
    await client.start("answer", text="2024", taskId=task["id"], contextId=None)
    await client.call("cancel", "CancelTask", id=task["id"])
    await client.call("second cancel", "CancelTask", id=task["id"])


async def messages(client):
    await client.call("send", "SendMessage", message=client.message(AS_A_MESSAGE))
    await client.call("stream", "SendStreamingMessage", message=client.message(AS_A_MESSAGE))
    await client.call("no task", "ListTasks", contextId=client.context)


async def repeating(client):
    tasks = [await client.start(messageId="the-same", parts=PARTS) for _ in range(3)]
    client.note("tasks of one messageId", len({task["id"] for task in tasks}))
    for task, state in zip(tasks, ("working", "failed", "working"), strict=True):
        await client.server.update(task, state)
    first = await client.call("first page", "ListTasks", contextId=client.context, pageSize=2)
    token = first["nextPageToken"]
    last = await client.call("last page", "ListTasks", contextId=client.context, pageSize=2, pageToken=token)
    client.note(
        "newest first", [task["id"] for task in first["tasks"] + last["tasks"]] == [t["id"] for t in tasks][::-1]
    )
    await client.call("by state", "ListTasks", contextId=client.context, status="TASK_STATE_FAILED")
    await client.call("by time", "ListTasks", contextId=client.context, statusTimestampAfter="2999-01-01T00:00:00Z")
    await client.start("no context", contextId=None)


async def refusals(client):
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        await client.call(f"{method} of no task", method, id="none")
    await client.call("send to no task", "SendMessage", message=client.message(taskId="none"))
    for version in (None, "0.3", "2.0"):
        await client.call(f"version {version}", "GetTask", version, id="none")
    for name, fields in {
        "no messageId": {"messageId": None},
        "no parts": {"parts": []},
        "a role of 0.3": {"role": "user"},
        "two contents": {"parts": [{"text": "a", "url": "b"}]},
        "a number as text": {"parts": [{"text": 1}]},
    }.items():
        await client.call(
            name, "SendMessage", message=client.message(**fields), configuration={"returnImmediately": True}
        )
    await client.call("no message", "SendMessage")
    for size in (0, 101):
        await client.call(f"page of {size}", "ListTasks", contextId=client.context, pageSize=size)
    await client.call("bad page token", "ListTasks", contextId=client.context, pageToken="?")
    await client.start("snake case", messageId=None, message_id="m")


async def values(client):
    """How protobuf reads and writes times, bytes, booleans and numbers."""
    times = ("2020-01-01T00:00:00", "2020-01-01 00:00:00Z", 1_600_000_000, "2020-01-01T00:00:00.5+02:00")
    for time in times:
        await client.call(f"after {time}", "ListTasks", contextId=client.context, statusTimestampAfter=time)
    for flag in (1, "yes", "True", False):
        await client.call(f"artifacts {flag}", "ListTasks", contextId=client.context, includeArtifacts=flag)
    message = client.message(parts=[{"raw": "a"}])
    await client.call("bad base64", "SendMessage", message=message, configuration={"returnImmediately": True})
    task = await client.start(parts=[{"data": {"rows": [1, True]}}], metadata={"attempt": 2})
    client.note("numbers", [repr(task["history"][0]["parts"][0]["data"]), repr(task["history"][0]["metadata"])])


async def addresses(client):
    url = f"{client.server.url}/.well-known/agent-card.json"
    tag = (await client.http.get(url)).headers["etag"]
    replies = [await client.http.get(url, headers={"If-None-Match": one}) for one in (tag, '"other"')]
    client.note("cached card", [reply.status_code for reply in replies])
    request = client.request("GetTask", {"id": "none"})
    reply = await client.http.post(client.server.url + "//", content=request.content, headers=request.headers)
    client.note("two slashes", reply.is_success)


async def envelopes(client):
    headers = {
        "Authorization": f"Bearer {client.server.token}",
        "A2A-Version": "1.0",
        "Content-Type": "application/json",
    }
    get = {"jsonrpc": "2.0", "id": "a", "method": "GetTask", "params": {"id": "none"}}
    bodies = {
        "batch": [get],
        "old": get | {"jsonrpc": "1.0"},
        "unknown": get | {"method": "Get"},
        "extra": get | {"a": 1},
    }
    for name, body in {"not JSON": "{", **{name: json.dumps(body) for name, body in bodies.items()}}.items():
        await client.read(name, await client.http.post(client.server.url, content=body, headers=headers))


@asynccontextmanager
async def webhook():
    posts = []

    async def take(request):
        proof = [request.headers.get(name) for name in ("X-A2A-Notification-Token", "Authorization", "Content-Type")]
        posts.append({"headers": proof, "body": await request.json()})
        return web.Response()

    runner = web.ServerRunner(web.Server(take))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    client_url = f"http://127.0.0.1:{runner.addresses[0][1]}/hook"
    yield client_url, posts
    await runner.cleanup()


async def pushing(client):
    async with webhook() as (url, posts):
        config = {"url": url, "token": "t", "authentication": {"scheme": "Bearer", "credentials": "c"}}
        configuration = {"returnImmediately": True, "taskPushNotificationConfig": config}
        task = (await client.call("send", "SendMessage", message=client.message(), configuration=configuration))["task"]
        await client.server.add_artifact(task, ["One"], artifact_id="a")
        await client.server.update(task, "completed")
        async with asyncio.timeout(10):
            while "COMPLETED" not in str(posts):
                await asyncio.sleep(0.01)
        client.note("notifications", posts)
    ids = {"taskId": task["id"], "id": "second"}
    await client.call("create", "CreateTaskPushNotificationConfig", url="http://127.0.0.1:9/", **ids)
    await client.call("get", "GetTaskPushNotificationConfig", **ids)
    await client.call("delete", "DeleteTaskPushNotificationConfig", **ids)
    await client.call("second delete", "DeleteTaskPushNotificationConfig", **ids)
    await client.call("get of none", "GetTaskPushNotificationConfig", **ids)
    listed = await client.call("list", "ListTaskPushNotificationConfigs", taskId=task["id"])
    client.note("list", json.loads(json.dumps(listed).replace(url, "<hook>")))


async def version_0_3(client):
    parts = [{"kind": "text", "text": "Count."}, {"kind": "data", "data": {"a": 1}}]
    parts += [{"kind": "file", "file": {"uri": "https://files.test/a", "name": "a", "mimeType": "text/csv"}}]
    message, server = client.message(role="user", parts=parts, kind="message"), client.server
    stream = await client.open("message/stream", None, message=message)
    task = await client.newest()
    await server.add_artifact(task, PARTS, artifact_id="a")
    await server.update(task, "input_required", "Which year?")
    await client.read("stream", stream)
    answer = message | {"taskId": task["id"], "messageId": "answer"}
    await client.call("answer", "message/send", None, message=answer, configuration={"blocking": False})
    subscription = await client.open("tasks/resubscribe", None, id=task["id"])
    await client.call("cancel", "tasks/cancel", None, id=task["id"])
    await client.read("subscription", subscription)
    await client.call("get", "tasks/get", "0.3", id=task["id"], historyLength=1)
    config = {"id": "c", "url": "http://127.0.0.1:9/", "authentication": {"schemes": ["Bearer"], "credentials": "c"}}
    await client.call("set", "tasks/pushNotificationConfig/set", None, taskId=task["id"], pushNotificationConfig=config)
    for verb in ("get", "list", "delete"):
        method = f"tasks/pushNotificationConfig/{verb}"
        await client.call(f"{verb} config", method, None, id=task["id"], pushNotificationConfigId="c")
    await client.call("no task", "tasks/get", None, id="none")
    await client.call("ended", "tasks/resubscribe", None, id=task["id"])
    await client.call("under version 1.0", "tasks/get", "1.0", id=task["id"])
    await client.call("a role of 1.0", "message/send", None, message=client.message())
    as_a_message = client.message(role="user", parts=[{"kind": "text", "text": AS_A_MESSAGE}], kind="message")
    await client.call("a message", "message/send", None, message=as_a_message)


ON_BOTH_BINDINGS = (card, polling, blocking, streaming, answering, messages, repeating, refusals, pushing)
CONVERSATIONS = [(one, binding) for one in ON_BOTH_BINDINGS for binding in ("JSONRPC", "HTTP+JSON")]
CONVERSATIONS += [(envelopes, "JSONRPC"), (version_0_3, "JSONRPC")]
OF_THE_PYTHON_SERVER = [(values, "JSONRPC"), (values, "HTTP+JSON"), (addresses, "JSONRPC")]
