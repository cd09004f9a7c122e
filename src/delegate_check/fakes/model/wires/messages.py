"""Anthropic Messages."""

import json
from collections.abc import Iterator, Mapping

from delegate_check.fakes.model.dialogue import Message, Prompt, Reply
from delegate_check.fakes.model.wires import anthropic_rules
from delegate_check.fakes.model.wires.wire import Json, as_object, halves, named_event, string, text_of

ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Messages:
    stream_type = "text/event-stream"
    key_headers = ("x-api-key", "authorization")

    def check(self, body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
        anthropic_rules.check(body, headers, times_issued)

    def read(self, body: Json) -> Prompt:
        messages = [Message("system", text_of(body["system"]))] if body.get("system") else []
        for message in body["messages"]:
            messages.extend(_messages(message))
        tools = tuple(string(tool.get("name") or tool["type"]) for tool in body.get("tools") or ())
        return Prompt("messages", string(body["model"]), tuple(messages), tools, bool(body.get("stream")))

    def whole(self, prompt: Prompt, reply: Reply) -> Json:
        content: list[Json] = [{"type": "text", "text": part} for part in reply.parts]
        for call in reply.calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.arguments)})
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": prompt.model,
            "content": content,
            "stop_reason": "max_tokens" if reply.token_limit else "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
        }

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]:
        message = self.whole(prompt, reply)
        begun = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 0}}
        yield named_event("message_start", message=message | begun)
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                blank: Json = {"text": ""}
                deltas = [{"type": "text_delta", "text": piece} for piece in halves(block["text"])]
            else:
                blank = {"input": {}}
                pieces = halves(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            yield named_event("content_block_start", index=index, content_block=block | blank)
            for delta in deltas:
                yield named_event("content_block_delta", index=index, delta=delta)
            yield named_event("content_block_stop", index=index)
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield named_event("message_delta", delta=ending, usage={"output_tokens": reply.output_tokens})
        yield named_event("message_stop")

    def stream_error(self, prompt: Prompt, reply: Reply, error: Json, events_sent: int) -> bytes:
        return named_event("error", error=error["error"])

    def error(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        kind = ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


def _messages(message: Json) -> Iterator[Message]:
    role, content = message["role"], message["content"]
    blocks = [] if isinstance(content, str) else content
    if role == "assistant":
        calls = [block for block in blocks if block["type"] == "tool_use"]
        text = "\n".join([text_of(content), *(json.dumps(call["input"], ensure_ascii=False) for call in calls)])
        yield Message("assistant", text, tuple(string(call["id"]) for call in calls))
    elif role in ("user", "system"):
        # Tool results travel under the user's role, and must not be mistaken for the task.
        results = [block for block in blocks if block["type"] == "tool_result"]
        for result in results:
            yield Message("tool", text_of(result.get("content")), (string(result["tool_use_id"]),))
        if text_of(content) or not results:
            yield Message(role, text_of(content))
    else:
        raise ValueError(f"{role!r} is not a role")
