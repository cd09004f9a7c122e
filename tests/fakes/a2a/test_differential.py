"""Holds the fake against the official servers. The JavaScript one runs where A2A_JS_FOLDER holds its packages."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from uuid import uuid4

import httpx
import pytest

from delegate_check.fakes.a2a import FakeA2A
from delegate_check.fakes.a2a.board import parts_of
from delegate_check.fakes.a2a.operations import JAVASCRIPT, Switches
from delegate_check.harness.loopback import LoopbackRuntime
from tests.fakes.a2a.conversations import AS_A_MESSAGE, CONVERSATIONS, OF_THE_PYTHON_SERVER, Client

sdk_server = pytest.importorskip("examples.a2a.sdk_server")
HERE = Path(__file__).parent
JAVASCRIPT_DIFFERS = {
    "card": ["card"],
    "polling": ["history of -1 @JSONRPC"],
    "streaming": ["stream of the answer"],
    "answering": ["answer", "cancel", "second cancel"],
    "refusals": [
        *("no parts", "a role of 0.3", "two contents", "a number as text"),
        *("version None @JSONRPC", "version 0.3 @JSONRPC"),
    ],
    "pushing": ["notifications", "list", "create @HTTP+JSON", "delete @HTTP+JSON", "second delete @HTTP+JSON"],
    "envelopes": ["batch", "old", "extra"],
    "version_0_3": ["answer", "under version 1.0"],
}
"""The exchanges that the switches do not cover. docs/reference/fake-a2a.md says how each differs."""


class Fake:
    def __init__(self, switches):
        self.switches = switches

    @asynccontextmanager
    async def running(self):
        runtime = LoopbackRuntime()
        fake = FakeA2A(runtime, Random(0))
        fake.switches = self.switches
        self.board, self.token, self.url = fake.board, fake.token, await runtime.mount("a2a", fake, "test")
        self.board.on_message = lambda task: AS_A_MESSAGE in str(task.received) and self.board.reply(task.id, "Here.")
        yield self
        await runtime.close()

    async def update(self, task, state, text=None):
        self.board.update(task["id"], state, text)
        await asyncio.sleep(0.002)

    async def add_artifact(self, task, parts, **options):
        self.board.add_artifact(task["id"], parts, **options)


class Real:
    token = "token"

    async def update(self, task, state, text=None):
        ids = {"taskId": task["id"], "contextId": task["contextId"]}
        status = {"state": f"TASK_STATE_{state.upper()}", "timestamp": f"{datetime.now(UTC):%FT%T.%f}Z"}
        if text:
            status["message"] = {"messageId": str(uuid4()), "role": "ROLE_AGENT", "parts": [{"text": text}], **ids}
        await self.tell(task["id"], {"statusUpdate": {"status": status, **ids}})
        async with asyncio.timeout(10):
            while (await self.reader.call("", "GetTask", id=task["id"]))["status"]["state"] != status["state"]:
                await asyncio.sleep(0.005)

    async def add_artifact(self, task, parts, *, artifact_id, append=False, last_chunk=False):
        event = {"artifact": {"artifactId": artifact_id, "parts": parts_of(parts)}, "append": append}
        event |= {"lastChunk": last_chunk, "taskId": task["id"], "contextId": task["contextId"]}
        await self.tell(task["id"], {"artifactUpdate": event})


class Python(Real):
    @classmethod
    @asynccontextmanager
    async def running(cls):
        import uvicorn
        from a2a.helpers import new_text_message

        self, listening = cls(), socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        real = sdk_server.SdkServer(self.url, self.token)
        self.tell, as_a_task = real.tell, real.worker.execute

        async def execute(context, queue):
            if context.get_user_input() != AS_A_MESSAGE:
                return await as_a_task(context, queue)
            return await queue.enqueue_event(new_text_message("Here.", context_id=context.context_id))

        real.worker.execute = execute
        server = uvicorn.Server(uvicorn.Config(real.app, interface="asgi3", lifespan="off", log_config=None))
        server.config.load()
        server.lifespan = server.config.lifespan_class(server.config)
        await server.startup([listening])
        yield self
        server.servers[0].close()


class JavaScript(Real):
    def __init__(self, url):
        self.url = url

    @asynccontextmanager
    async def running(self):
        yield self

    async def tell(self, task_id, event):
        (await self.reader.http.post(f"{self.url}/tell/{task_id}", json=event)).raise_for_status()


@pytest.fixture(scope="module")
def javascript():
    if not (folder := os.environ.get("A2A_JS_FOLDER")):
        pytest.skip("It needs the JavaScript SDK, which .ci/a2a.sh installs.")
    command = [
        shutil.which("node"),
        shutil.copy(HERE / "js_server.mjs", folder),
        json.dumps(sdk_server.agent_card("<url>")),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"HOME": folder}) as process:
        yield JavaScript(process.stdout.readline().strip())
        process.kill()


def transcript(server_kind, conversation, binding):
    async def talk():
        async with server_kind.running() as server, httpx.AsyncClient(trust_env=False, verify=False) as http:
            client, server.reader = Client(http, server, binding), Client(http, server, "JSONRPC")
            await conversation(client)
            return client.transcript

    return asyncio.run(talk())


@pytest.mark.parametrize(("conversation", "binding"), [*CONVERSATIONS, *OF_THE_PYTHON_SERVER])
@pytest.mark.slow
def test_the_fake_answers_as_the_python_server(conversation, binding):
    assert transcript(Fake(Switches()), conversation, binding) == transcript(Python, conversation, binding)


@pytest.mark.parametrize(("conversation", "binding"), CONVERSATIONS)
def test_the_javascript_server_differs_only_as_documented(javascript, conversation, binding):
    ours, theirs = transcript(Fake(JAVASCRIPT), conversation, binding), transcript(javascript, conversation, binding)
    known = JAVASCRIPT_DIFFERS.get(conversation.__name__, ())
    expected = {name.partition(" @")[0] for name in known if name.partition(" @")[2] in ("", binding)}
    assert {name for name in ours if ours[name] != theirs[name]} == expected
