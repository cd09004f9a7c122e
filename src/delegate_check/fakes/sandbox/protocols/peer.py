"""The agent's end of a JSON-RPC connection on standard input and output, one message to a line."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from delegate_check.fakes.sandbox.coding_cli import print_event
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import PIECE_BYTES, Invocation

Json = dict[str, Any]
T = TypeVar("T")

MAX_LINE_BYTES = 16 * 2**20
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603


class RpcError(Exception):
    """An error reply: a handler raises it to send one, and a request of the agent raises it when it gets one."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data


@dataclass
class Call:
    """A request or a notification from the caller."""

    peer: "Peer"
    method: str
    params: Any
    id: Any
    awaits_reply: bool

    def reply(self, result: object) -> None:
        """Only the first reply is sent, so a handler can reply early and go on working."""
        self._send(result=result)

    def fail(self, error: RpcError) -> None:
        data = {} if error.data is None else {"data": error.data}
        self._send(error={"code": error.code, "message": error.message, **data})

    def _send(self, **fields: object) -> None:
        if self.awaits_reply:
            self.awaits_reply = False
            self.peer.send({"id": self.id, **fields})


class Peer:
    def __init__(self, invocation: Invocation, *, jsonrpc_field: bool = True) -> None:
        self.invocation = invocation
        self._head = {"jsonrpc": "2.0"} if jsonrpc_field else {}
        self._ids = itertools.count()
        self._unanswered: dict[int, asyncio.Future[Any]] = {}
        self._tasks: dict[asyncio.Task[Any], None] = {}  # Ordered, so that they end in the same order in every run.
        self._exit: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def serve(
        self, handle: Callable[[Call], Awaitable[object]], on_bad_line: Callable[[RpcError], None] = lambda _: None
    ) -> int:
        """Runs `handle` in a task for each call, and replies with what it returns.

        Gives the exit code, which is 0 at the end of input. Every task of the connection is cancelled by then.
        """
        self.spawn(self._read(handle, on_bad_line))
        try:
            return await self._exit
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def exit(self, code: int) -> None:
        """Nothing more is written after this."""
        if not self._exit.done():
            self._exit.set_result(code)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that ends with the connection. If it raises, so does `serve`."""
        task = asyncio.ensure_future(work)
        self._tasks[task] = None
        task.add_done_callback(self._on_task_done)
        return task

    def send(self, message: Json) -> None:
        """One write for each message, because faults on the pipe act on writes."""
        if not self._exit.done():
            print_event(self.invocation, {**self._head, **message})

    def notify(self, method: str, params: Json, **extra: object) -> None:
        self.send({"method": method, "params": params, **extra})

    def request(self, method: str, params: Json) -> tuple[int, asyncio.Future[Any]]:
        """The request's id, and its result to await."""
        request_id = next(self._ids)
        answer = self._unanswered[request_id] = asyncio.get_running_loop().create_future()
        self.send({"id": request_id, "method": method, "params": params})
        return request_id, answer

    async def ask(self, method: str, params: Json) -> object:
        """The request's result, or None for an error."""
        try:
            return await self.request(method, params)[1]
        except RpcError:
            return None

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()) and not self._exit.done():
            self._exit.set_exception(error)

    async def _read(self, handle: Callable[[Call], Awaitable[object]], on_bad_line: Callable[[RpcError], None]) -> None:
        async for line in self._lines():
            try:
                message = json.loads(line.decode(errors="replace"))
            except (ValueError, RecursionError):
                on_bad_line(RpcError(PARSE_ERROR, "Parse error"))
                continue
            match message:
                case {"method": str(method)}:
                    call = Call(self, method, message.get("params"), message.get("id"), "id" in message)
                    self.spawn(_answer(call, handle))
                case {"id": request_id} if "result" in message or "error" in message:
                    self._on_answer(request_id, message)
                case _:
                    on_bad_line(RpcError(INVALID_REQUEST, "Invalid request", message))
            await asyncio.sleep(0)  # The handler starts before the next line, or the end of input, is acted on.
        self.exit(0)

    def _on_answer(self, request_id: object, message: Json) -> None:
        """An answer to no open request is dropped. The id "0" is not the id 0."""
        answer = self._unanswered.pop(request_id, None) if type(request_id) is int else None
        if answer is None or answer.done():
            return
        if "result" in message:
            answer.set_result(message["result"])
        else:
            error = message["error"] if isinstance(message["error"], dict) else {}
            code, text = error.get("code", INTERNAL_ERROR), str(error.get("message", ""))
            answer.set_exception(RpcError(code, text, error.get("data")))

    async def _lines(self) -> AsyncIterator[bytearray]:
        waiting = bytearray()
        while piece := await self.invocation.read_stdin(PIECE_BYTES):
            end_of_line, *starts = piece.split(b"\n")
            waiting += end_of_line
            if len(waiting) > MAX_LINE_BYTES:
                raise NotModelled(f"a JSON-RPC line of over {MAX_LINE_BYTES // 2**20} MiB")
            for start in starts:
                if waiting.strip():
                    yield waiting
                waiting = bytearray(start)
        if waiting.strip():
            yield waiting


async def _answer(call: Call, handle: Callable[[Call], Awaitable[object]]) -> None:
    try:
        call.reply(await handle(call))
    except RpcError as error:
        call.fail(error)
