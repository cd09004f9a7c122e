"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator, Mapping

from delegate_check.fakes.model.dialogue import Message, Prompt, Reply
from delegate_check.fakes.model.wires.openai_rules import check_chat
from delegate_check.fakes.model.wires.wire import Json, OpenAiWire, Unsupported, halves, string, text_of, without_schema


class Chat(OpenAiWire):
    def check(self, body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
        if body.get("n") not in (None, 1):
            raise Unsupported("`n` above 1")
        if body.get("functions"):
            raise Unsupported("the `functions` parameter")
        check_chat(body)

    def read(self, body: Json) -> Prompt:
        tools = tuple(string(tool[tool["type"]]["name"]) for tool in body.get("tools") or ())
        bare = without_schema(tool["function"] for tool in body.get("tools") or () if "function" in tool)
        messages = tuple(map(_message, body["messages"]))
        include_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        return Prompt("chat", string(body["model"]), messages, tools, bool(body.get("stream")), include_usage, bare)

    def whole(self, prompt: Prompt, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in reply.calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        return {**_envelope(prompt, reply, "chat.completion"), "choices": [choice], "usage": _usage(reply)}

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]:
        def event(choices: list[Json], usage: Json | None = None) -> bytes:
            fields = {"choices": choices} | ({"usage": usage} if prompt.include_usage else {})
            return f"data: {json.dumps(_envelope(prompt, reply, 'chat.completion.chunk') | fields)}\n\n".encode()

        def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
            return event([{"index": 0, "delta": delta, "finish_reason": finish_reason}])

        yield chunk({"role": "assistant", "content": ""})
        for piece in halves(reply.text):
            yield chunk({"content": piece})
        for index, call in enumerate(reply.calls):
            function = {"name": call.name, "arguments": ""}
            yield chunk({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
            for piece in halves(call.arguments):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, _finish_reason(reply))
        if prompt.include_usage:
            yield event([], _usage(reply))
        yield b"data: [DONE]\n\n"

    def stream_error(self, prompt: Prompt, reply: Reply, error: Json, events_sent: int) -> bytes:
        return f"data: {json.dumps(error)}\n\n".encode()


def _message(message: Json) -> Message:
    text = text_of(message.get("content"))
    match message["role"]:
        case "system" | "developer":
            return Message("system", text)
        case "user":
            return Message("user", text)
        case "tool":
            return Message("tool", text, (string(message["tool_call_id"]),))
        case "assistant":
            calls = message.get("tool_calls") or ()
            inputs = (c["custom"]["input"] if c["type"] == "custom" else c["function"]["arguments"] for c in calls)
            text = "\n".join([text, *inputs])
            return Message("assistant", text, tuple(string(call["id"]) for call in calls))
    raise ValueError(f"{message['role']!r} is not a role")


def _envelope(prompt: Prompt, reply: Reply, kind: str) -> Json:
    return {"id": f"chatcmpl-{reply.id}", "object": kind, "created": reply.created, "model": prompt.model}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.token_limit else "tool_calls" if reply.calls else "stop"


def _usage(reply: Reply) -> Json:
    total = reply.input_tokens + reply.output_tokens
    return {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens, "total_tokens": total}
