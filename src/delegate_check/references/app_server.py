"""One turn of `codex app-server`, as a plain call.

It needs only the standard library. PyPI's `openai-codex` waits for each reply without a limit, and its `Codex`
class cannot pass an approval request on to a person.
"""

import asyncio
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from signal import SIGKILL
from typing import Any, Self

Json = dict[str, Any]
Approve = Callable[[str, Json], object]

COMMAND = ("codex", "app-server", "-c", "sandbox_mode=workspace-write")
REPLY_SECONDS = 120.0
"""codex answers each request at once, also during a turn. A turn itself may take any time, and be silent."""
PROBE_SECONDS = 120.0
STOP_SECONDS = 3.0
MAX_LINE_BYTES = 64 * 2**20
_ERROR_TAIL_BYTES = 2000
_METHOD_NOT_FOUND = -32601


class CodexError(Exception):
    """There is no answer, and the message says why."""


async def ask_codex(
    task: str,
    *,
    cwd: str | os.PathLike[str],
    session: Json | None = None,
    approve: Approve | None = None,
    command: Sequence[str] = COMMAND,
) -> str:
    """The agent's last message. Cancelling the call, as `asyncio.timeout` does, stops the turn and the process.

    Calls with the same `session` continue one thread. `approve(tool, arguments)` decides on what codex may not do
    unasked. Without it, or if it raises, the answer is no.
    """
    connection = await Connection.open(command, cwd, approve or (lambda *_: False))
    try:
        return await converse(connection, task, {} if session is None else session)
    finally:
        await connection.close()


async def converse(connection: "Connection", task: str, session: Json) -> str:
    await connection.request("initialize", clientInfo={"name": "delegate-check-reference", "version": "1"})
    connection.send({"method": "initialized"})
    policy = {"approvalPolicy": "on-request", "approvalsReviewer": "user"}
    if thread_id := session.get("codex_thread_id"):
        await connection.request("thread/resume", threadId=thread_id, excludeTurns=True, **policy)
    else:
        thread_id = (await connection.request("thread/start", **policy))["thread"]["id"]
    started = await connection.request("turn/start", threadId=thread_id, input=[{"type": "text", "text": task}])
    session["codex_thread_id"] = thread_id  # codex stores a thread only from its first turn on.
    key = thread_id, started["turn"]["id"]
    turn = await _wait_for_ending(connection, key)
    if turn["status"] != "completed":
        reason = (turn.get("error") or {}).get("message", "codex gave no reason")
        raise CodexError(f"The turn ended as {turn['status']}: {reason}")
    # Only whole items count. Deltas repeat their text, and start again after a broken stream.
    items = [*connection.items[key].values(), *turn["items"]]
    messages = [item["text"] for item in items if item["type"] == "agentMessage" and item["text"].strip()]
    if not messages:
        raise CodexError("The turn ended without an answer.")
    return str(messages[-1])


async def _wait_for_ending(connection: "Connection", key: tuple[str, str]) -> Json:
    """Only `turn/completed` ends a turn. An `error` does not: codex may retry, and otherwise that follows it."""
    ending = connection.endings[key]
    while not await connection.wait(ending, PROBE_SECONDS):
        # This tells a long turn from a hung process, and finds an ending that was never announced.
        for turn in (await connection.request("thread/turns/list", threadId=key[0], limit=1))["data"]:
            # Not by its status: a turn that is only just starting can be listed as `interrupted`.
            if turn["id"] == key[1] and turn["completedAt"] is not None and not ending.done():
                ending.set_result(turn)
    return ending.result()


class Connection:
    def __init__(self, process: asyncio.subprocess.Process, approve: Approve) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._stdin, self._approve = process, process.stdin, approve
        # By thread and turn: sub-agents' events come too, and any event may come before the reply that names its turn.
        self.endings: defaultdict[tuple[str, str], asyncio.Future[Json]] = defaultdict(asyncio.Future)
        self.items: defaultdict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._ids = itertools.count(1)
        self._error_tail = b""
        self._tasks: list[asyncio.Task[None]] = []
        self._reader = self._spawn(self._read(process.stdout))
        self._error_reader = self._spawn(self._read_errors(process.stderr))

    @classmethod
    async def open(cls, command: Sequence[str], cwd: str | os.PathLike[str], approve: Approve) -> Self:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, limit=MAX_LINE_BYTES, start_new_session=True
        )
        return cls(process, approve)

    def send(self, message: Json) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def request(self, method: str, **params: object) -> Json:
        request_id = next(self._ids)
        reply = self._replies[request_id] = asyncio.Future()
        self.send({"id": request_id, "method": method, "params": params})
        if not await self.wait(reply, REPLY_SECONDS):
            raise CodexError(f"codex did not reply to {method} within {REPLY_SECONDS:g} s.")
        if error := reply.result().get("error"):
            raise CodexError(f"codex refused {method}: {error['message']}")
        return dict(reply.result()["result"])

    async def wait(self, wanted: "asyncio.Future[Json]", seconds: float) -> bool:
        """Whether it came in time. What came before the end of the output counts."""
        either: list[asyncio.Future[Any]] = [wanted, self._reader]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._reader.done() and not wanted.done():
            await asyncio.wait([self._error_reader], timeout=STOP_SECONDS)
            why = self._reader.exception() or self._error_tail.decode(errors="replace").strip()
            raise CodexError(f"codex's output ended before its turn did. {why}".strip())
        return wanted.done()

    async def close(self) -> None:
        """At the end of its input codex interrupts every turn and exits. Killing its group makes sure."""
        self._stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, SIGKILL)
            for task in self._tasks:
                task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), STOP_SECONDS)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def _read_errors(self, stderr: asyncio.StreamReader) -> None:
        while piece := await stderr.read(2**16):
            self._error_tail = (self._error_tail + piece)[-_ERROR_TAIL_BYTES:]

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        async for line in stdout:
            try:
                message = json.loads(line)
            except ValueError:
                continue  # A wrapper or a shell profile has printed something.
            match message:
                # codex numbers its own requests, from 0, so only `method` tells one from a reply.
                case {"id": request_id, "method": method}:
                    self._spawn(self._answer(request_id, method, message.get("params") or {}))
                case {"id": int(request_id)} if request_id in self._replies:
                    self._replies.pop(request_id).set_result(message)
                case {"method": "item/started" | "item/completed", "params": params}:
                    self.items[params["threadId"], params["turnId"]][params["item"]["id"]] = params["item"]
                case {"method": "turn/completed", "params": {"threadId": thread_id, "turn": turn}}:
                    if not (ending := self.endings[thread_id, turn["id"]]).done():
                        ending.set_result(turn)

    async def _answer(self, request_id: object, method: str, params: Json) -> None:
        """The turn stands still until it has an answer, so every request gets one."""
        answer: Json
        if method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            item = self.items[params["threadId"], params["turnId"]].get(params["itemId"], {})
            details = {**item, **params}
            arguments = {key: details[key] for key in ("command", "cwd", "changes", "reason") if details.get(key)}
            # `cancel` would end the whole turn.
            answer = {"result": {"decision": await self._decide(method.split("/")[1], arguments)}}
        elif method == "mcpServer/elicitation/request":
            meta, action = params.get("_meta") or {}, "decline"
            if meta.get("codex_approval_kind") == "mcp_tool_call":
                tool = f"{params['serverName']}/{meta.get('tool_name', params['message'])}"
                action = await self._decide(tool, meta.get("tool_params") or {})
            answer = {"result": {"action": action, "content": {} if action == "accept" else None}}
        else:
            answer = {"error": {"code": _METHOD_NOT_FOUND, "message": f"This caller does not handle {method}."}}
        self.send({"id": request_id, **answer})

    async def _decide(self, tool: str, arguments: Json) -> str:
        """In a thread, because a person takes time."""
        with suppress(Exception):
            approved = await asyncio.to_thread(self._approve, tool, arguments)
            return "accept" if approved else "decline"
        return "decline"
