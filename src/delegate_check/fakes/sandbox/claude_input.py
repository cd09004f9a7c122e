"""`--input-format stream-json`: prompts and control requests, a JSON line each. The Agent SDK speaks this."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable

from delegate_check.fakes.sandbox.claude_arguments import refusal
from delegate_check.fakes.sandbox.claude_output import ClaudeOutput, Json
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import PIECE_BYTES


class ClaudeInput:
    def __init__(self, output: ClaudeOutput, control: Callable[[Json], Json]) -> None:
        self.output, self.control = output, control
        self.prompts: asyncio.Queue[Json | None] = asyncio.Queue()
        """Ends with None."""
        self.closed = False
        self._unanswered: dict[str, asyncio.Future[Json | None]] = {}

    async def read(self) -> None:
        async for line in self._lines():
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                raise refusal(
                    f"Error parsing streaming input line (type=unknown, {len(line)} chars): SyntaxError"
                ) from None
            match message:
                case {"type": "user", "message": {"role": "user", "content": content}}:
                    self.prompts.put_nowait({**message, "text": _text_of(content)})
                case {"type": "control_request", "request_id": request_id, "request": dict(request)}:
                    response = {"subtype": "success", "request_id": request_id, "response": self.control(request)}
                    self.output.write({"type": "control_response", "response": response})
                    if request["subtype"] == "set_permission_mode":
                        self.output.system("status", status=None, permissionMode=request["mode"])
                case {"type": "control_response", "response": dict(response)}:
                    waiting = self._unanswered.pop(str(response.get("request_id")), None)
                    if waiting and not waiting.done():
                        waiting.set_result(response)
                case {"type": "keep_alive" | "control_cancel_request"}:
                    pass
                case _:
                    raise NotModelled("a line on claude's input that is no user message, control request or response")
        self.closed = True
        self.prompts.put_nowait(None)
        for waiting in self._unanswered.values():
            if not waiting.done():
                waiting.set_result(None)
        self._unanswered.clear()

    def send(self, request: Json) -> asyncio.Future[Json | None]:
        """The caller's response to a control request, or None if its input closes first."""
        response: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        if self.closed:
            response.set_result(None)
        else:
            request_id = self.output.new_id()
            self._unanswered[request_id] = response
            self.output.write({"type": "control_request", "request_id": request_id, "request": request})
        return response

    async def ask(self, request: Json, use: ToolUse | None) -> Json | None:
        """`use` is the tool call that waits for the answer, if one does."""
        if not use or self.closed:
            return await self.send(request)
        use.asked, use.answered = True, False
        answer = await self.send(request)
        use.answered = answer is not None
        return answer

    def withdraw_requests(self) -> None:
        for request_id in self._unanswered:
            self.output.write({"type": "control_cancel_request", "request_id": request_id})
        self._unanswered.clear()

    async def _lines(self) -> AsyncIterator[str]:
        waiting = bytearray()
        while True:
            piece = await self.output.invocation.read_stdin(PIECE_BYTES)
            waiting += piece or b"\n"
            if not piece or b"\n" in piece:
                *lines, waiting = waiting.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    yield line.decode(errors="replace")
            if not piece:
                return


def _text_of(content: object) -> str:
    match content:
        case str():
            return content
        case list() if all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in content):
            return "\n".join(block["text"] for block in content)
    raise NotModelled("a prompt for claude that is not text")
