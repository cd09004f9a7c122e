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
        self._answers: asyncio.Queue[Json | None] = asyncio.Queue()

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
                    self._answers.put_nowait(response)
                case _:
                    raise NotModelled("a line on claude's input that is no user message, control request or response")
        self.closed = True
        self.prompts.put_nowait(None)
        self._answers.put_nowait(None)

    async def ask_permission(self, use: ToolUse, call: Json) -> str | None:
        """Why the caller refuses the tool call, or None if it may run."""
        self.output.state("requires_action")
        request_id, answer = self.output.new_id(), None
        if not self.closed:
            use.asked = True
            request = {"subtype": "can_use_tool", "tool_name": call["name"], "input": call["input"]}
            self.output.write(
                {"type": "control_request", "request_id": request_id, "request": {**request, "tool_use_id": call["id"]}}
            )
            while (answer := await self._answers.get()) and answer.get("request_id") != request_id:
                pass
            use.answered = answer is not None
        self.output.state("running")
        match answer:
            case None:
                return "Tool permission request failed: AbortError: Stream closed"
            case {"response": {"behavior": "allow"}}:
                return None
            case {"response": {"behavior": "deny", "message": str(why)} as denial} if not denial.get("interrupt"):
                return why
            case {"subtype": "error", "error": str(why)}:
                return f"Tool permission request failed: Error: {why}"
        raise NotModelled("an answer to can_use_tool that neither allows nor plainly denies")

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
