"""Runs a vendor's real A2A server in place of the fake.

The fake's board mirrors the server's tasks, and each change that a scenario makes is sent on to the server's worker.
"""

import asyncio
import json
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any
from urllib.parse import urlencode, urlsplit

from delegate_check.engine.common.servers import ServerRelay
from delegate_check.fakes.a2a.bindings import read_json_rpc, read_rest
from delegate_check.fakes.a2a.board import ENDED, INTERRUPTED, Task
from delegate_check.fakes.a2a.errors import Json
from delegate_check.fakes.a2a.server import CARD_PATH, label_of
from delegate_check.harness.kernel import ServerFault
from delegate_check.harness.real_server import PATIENCE_SECONDS
from delegate_check.harness.service import Clock, Request, Response
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import StopAndPass

from .port import A2ABackend

_URL = "http://a2a.test"


class RealA2ABackend(A2ABackend):
    is_real = True

    def __init__(self, build: Callable[[str, str], Any], clock: Clock, choices: Random) -> None:
        super().__init__(clock, choices)
        self._build = build
        self._interfaces: list[Json] = []
        self._own_urls = [_URL]
        self._messages_when_asked: dict[str, int] = {}

    def attach(self, stage: Stage) -> None:
        self.board.on_event = partial(self._pass_on, stage)
        self._relay = ServerRelay(stage, "a2a", self._may_wait)
        self._relay.start(partial(self._start, stage))

    def label(self, request: Request) -> str:
        for interface in self._interfaces:
            path = request.path.removeprefix(urlsplit(interface["url"]).path.rstrip("/"))
            if interface["protocolBinding"] == "JSONRPC" and path in ("", "/"):
                return label_of(read_json_rpc(request, with_0_3=True))
            if interface["protocolBinding"] == "HTTP+JSON" and (call := read_rest(request, path)):
                return label_of(call)
        return "read"

    async def handle(self, request: Request) -> Response:
        label, known = self.label(request), self._messages_received()
        answer = asyncio.ensure_future(self._relay.answer(request, label))
        # A send may be answered only when its work has ended, and that waits for the scenario. So poll meanwhile.
        for pause in _pauses() if label != "read" else ():
            await asyncio.wait([answer], timeout=pause)
            was_answered = answer.done()
            await self._catch_up()
            if was_answered or self._messages_received() > known:
                break
        response = await answer
        if request.path == CARD_PATH:  # Rewrite the card's URLs, so that the subject keeps coming through the gateway.
            for url in self._own_urls:
                response.body = response.body.replace(url.encode(), f"http://{request.headers.get('host')}".encode())
        return response

    def delete(self, item_id: str) -> None:
        super().delete(item_id)
        self._relay.schedule(self._tell, item_id, None)

    def _pass_on(self, stage: Stage, task: Task, event: Json) -> None:
        """Send a change to the real worker. One that has asked a question resumes only on the next message."""
        if self._messages_when_asked.get(task.id) == len(task.received):
            stage.left_out.append("work that goes on after an unanswered question (a real server waits for the answer)")
            raise StopAndPass
        if task.state in INTERRUPTED:
            self._messages_when_asked[task.id] = len(task.received)
        self._relay.schedule(self._tell, task.id, event)

    async def _start(self, stage: Stage) -> None:
        server = self._relay.server
        self._own = await server.call("constructor", self._build, _URL, self.token)
        if close := getattr(self._own, "close", None):
            stage.on_exit.callback(close)
        if lacking := [member for member in ("app", "tell") if not hasattr(self._own, member)]:
            raise ServerFault(f"The server lacks {' and '.join(lacking)}.")
        self._own_urls += [self._own.app.rstrip("/")] if isinstance(self._own.app, str) else []
        await server.start(self._own.app)
        listed = (await self._ask("GET", CARD_PATH)).get("supportedInterfaces", ())
        self._interfaces = [one for one in listed if one.get("protocolBinding") in ("JSONRPC", "HTTP+JSON")]
        if await self._tasks():
            raise ServerFault("The server has tasks already. Each scenario needs an empty one.")

    async def _tell(self, task_id: str, event: Json | None) -> None:
        await self._relay.server.call("tell", self._own.tell, task_id, event)
        if event is None or "statusUpdate" in event:
            wanted = event and event["statusUpdate"]["status"]
            for pause in _pauses():
                status = next((task["status"] for task in await self._tasks() if task["id"] == task_id), None)
                if _state(status) == _state(wanted) or _state(status) in ENDED:
                    return
                await asyncio.sleep(pause)
            raise ServerFault(
                f"The server's worker was told to make a task {_state(wanted)}, and it stayed {_state(status)}."
            )

    async def _catch_up(self) -> None:
        """Update the board with what the subject's requests have done on the server."""
        for found in reversed(await self._tasks()):
            task = self.board.tasks.setdefault(found["id"], Task(found["id"], found.get("contextId", "")))
            task.received = [message for message in found.get("history", ()) if message.get("role") == "ROLE_USER"]
            if not self._relay.is_busy and task.state not in ENDED:
                task.state = _state(found["status"])

    async def _tasks(self) -> list[Json]:
        interface = next((one for one in self._interfaces if one.get("protocolVersion", "").startswith("1.")), None)
        if interface is None:
            raise ServerFault("The server's card lists no interface of version 1 over HTTP.")
        path, parameters, tasks = (
            urlsplit(interface["url"]).path,
            {"pageSize": 100, "historyLength": 1000},
            list[Json](),
        )
        while True:
            if interface["protocolBinding"] == "JSONRPC":
                body = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": parameters}
                page = (await self._ask("POST", path or "/", body))["result"]
            else:
                page = await self._ask("GET", f"{path.rstrip('/')}/tasks?{urlencode(parameters)}")
            tasks += page.get("tasks", ())
            if not page.get("nextPageToken"):
                return tasks
            parameters["pageToken"] = page["nextPageToken"]

    async def _ask(self, method: str, target: str, body: Json | None = None) -> Json:
        headers = {"host": "a2a.test", "authorization": f"Bearer {self.token}", "a2a-version": "1.0"}
        content = json.dumps(body).encode() if body else b""
        request = Request(method, target, {**headers, "content-type": "application/json"}, content)
        what = f"{method} {request.path}" + (f" ({body['method']})" if body else "")
        server = self._relay.server
        answer = asyncio.ensure_future(server.answer(request))
        await asyncio.wait([answer], timeout=PATIENCE_SECONDS)
        if not answer.done():
            raise ServerFault(server.describe_hang(lambda other: other is not request))
        response = answer.result()
        try:
            reply = json.loads(response.body)
        except ValueError:
            reply = None
        if response.status != 200 or not isinstance(reply, dict) or "error" in reply:
            said = f"The server answered our own {what} with {response.status}: {response.body[:200]!r}."
            raise ServerFault(next(iter(server.errors), said))
        return reply

    def _messages_received(self) -> int:
        return sum(len(task.received) for task in self.board.tasks.values())

    def _may_wait(self, request: Request) -> bool:
        return self.label(request) != "read" and any(task.state not in ENDED for task in self.board.tasks.values())


def _state(status: Json | None) -> str:
    return "gone" if status is None else status.get("state", "unspecified").removeprefix("TASK_STATE_").lower()


def _pauses() -> Iterator[float]:
    """Yield growing pauses that add up to ten seconds."""
    return (0.005 * 2**power for power in range(11))
