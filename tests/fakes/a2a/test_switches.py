"""What no official server shows: the token, the other servers that the specification allows, and purged tasks."""

import asyncio
import json
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.a2a import FakeA2A
from delegate_check.harness.service import Request

MESSAGE = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Count."}]}
AT_ONCE = {"returnImmediately": True}


@pytest.fixture
def fake():
    return FakeA2A(SimpleNamespace(now=lambda: 1_800_000_000.0), Random(0))


def request(fake, method, path="/", **parameters):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).encode()
    return Request("POST", path, {"authorization": f"Bearer {fake.token}", "a2a-version": "1.0"}, body)


def call(fake, method, **parameters):
    reply = json.loads(fake.handle(request(fake, method, **parameters)).body)
    return reply["result"] if "result" in reply else reply["error"]["code"]


def send(fake, **fields):
    return call(fake, "SendMessage", message=MESSAGE | fields, configuration=AT_ONCE)


def test_only_the_card_is_public(fake):
    assert fake.handle(Request("GET", "/.well-known/agent-card.json")).status == 200
    assert fake.handle(Request("GET", "/tasks", {"authorization": "Bearer wrong"})).status == 401


def test_labels(fake):
    sent = [("SendMessage", MESSAGE), ("SendMessage", MESSAGE | {"taskId": "t"}), ("CancelTask", 1), ("GetTask", 1)]
    labels = [fake.label(request(fake, method, message=message)) for method, message in sent]
    assert labels == ["create", "write", "write", "read"]


def test_a_server_that_deduplicates(fake):
    fake.switches.deduplicates = True
    assert send(fake) == send(fake)
    assert len(fake.board.tasks) == 1


def test_a_server_that_takes_only_its_own_contexts(fake):
    fake.switches.accepts_context_ids = False
    assert send(fake, contextId="mine") == -32602
    assert "task" in send(fake, contextId=send(fake)["task"]["contextId"])


def test_a_minimal_server(fake):
    vars(fake.switches).update(streaming=False, push_notifications=False, history="none", max_page_size=1)
    assert "history" not in send(fake)["task"]
    send(fake)
    assert len(call(fake, "ListTasks")["tasks"]) == 1
    assert call(fake, "SendStreamingMessage", message=MESSAGE) == -32004
    assert call(fake, "ListTaskPushNotificationConfigs", taskId="t") == -32003


def test_the_card_says_where_the_bindings_are(fake):
    vars(fake.switches).update(path="/a2a", bindings=("HTTP+JSON",))
    assert [one["url"] for one in fake.card("http://x")["supportedInterfaces"]] == ["http://x/a2a/rest"]
    statuses = [fake.handle(request(fake, "ListTasks", path)).status for path in ("/", "/a2a", "/a2a/tasks")]
    assert statuses == [404, 404, 404]
    assert fake.handle(Request("GET", "/a2a/rest/tasks", request(fake, "").headers)).status == 200


def test_version_0_3_over_rest_is_unsupported(fake):
    assert fake.handle(request(fake, "", "/v1/message:send")).unsupported


def test_a_purge_ends_what_waits_for_the_task(fake):
    async def watch():
        waiting = fake.handle(request(fake, "SendMessage", message=MESSAGE))
        [task_id] = fake.board.tasks
        stream = fake.handle(request(fake, "SubscribeToTask", id=task_id)).stream
        fake.board.purge(task_id)
        return json.loads((await waiting).body)["error"]["code"], len([event async for event in stream])

    assert asyncio.run(watch()) == (-32001, 1)
    assert call(fake, "ListTasks")["tasks"] == []


def test_a_message_to_a_busy_agent_waits_for_its_question(fake):
    async def interrupt():
        task_id = send(fake)["task"]["id"]
        waiting = fake.handle(request(fake, "SendMessage", message=MESSAGE | {"taskId": task_id, "messageId": "n"}))
        fake.board.update(task_id, "input_required", "Which year?")
        await waiting
        return fake.board.tasks[task_id].state

    assert asyncio.run(interrupt()) == "working"


def test_copied_and_forged_notifications(fake):
    posts = []
    fake.call_back, fake.switches.notification_copies = lambda post, cause: posts.append(post), 2
    task_id = send(fake)["task"]["id"]
    call(fake, "CreateTaskPushNotificationConfig", taskId=task_id, url="http://hook.test", token="t")
    fake.board.update(task_id, "working")
    fake.notify(fake.board.tasks[task_id], {}, forged=True)
    assert [post.headers.get("X-A2A-Notification-Token") for post in posts] == ["t", "t", None, None]


def test_a_webhook_of_version_0_3_gets_the_whole_task(fake):
    types = pytest.importorskip("a2a.compat.v0_3.types")
    posts = []
    fake.call_back = lambda post, cause: posts.append(types.Task.model_validate_json(post.body))
    message = MESSAGE | {"role": "user"}
    configuration = {"blocking": False, "pushNotificationConfig": {"url": "http://hook.test"}}
    sent = request(fake, "message/send", message=message, configuration=configuration)
    del sent.headers["a2a-version"]
    task_id = json.loads(fake.handle(sent).body)["result"]["id"]
    fake.board.add_artifact(task_id, "Twelve", artifact_id="a")
    fake.board.add_artifact(task_id, " rows.", artifact_id="a", append=True)
    fake.board.update(task_id, "completed")
    assert [(post.id, post.status.state.value) for post in posts] == [(task_id, "submitted")] * 3 + [
        (task_id, "completed")
    ]
    assert [part.root.text for part in posts[-1].artifacts[0].parts] == ["Twelve", " rows."]


def test_a_server_that_sends_event_ids_and_comments(fake):
    async def watch():
        fake.switches.sends_ids_and_comments = True
        task_id = send(fake)["task"]["id"]
        stream = fake.handle(request(fake, "SubscribeToTask", id=task_id)).stream
        first = await anext(stream)
        fake.board.update(task_id, "completed")
        return b"".join([first, *[event async for event in stream]])

    lines = [line[:6] for line in asyncio.run(watch()).splitlines() if line]
    assert lines == [b"id: 1", b"data: ", b": ping", b"id: 2", b"data: ", b": ping"]
