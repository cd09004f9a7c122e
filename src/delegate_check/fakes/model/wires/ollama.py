"""Ollama's generate API, which is text in and text out, and its chat API."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from delegate_check.fakes.model.dialogue import Message, Prompt, Reply
from delegate_check.fakes.model.wires.wire import Invalid, Json, Unsupported, as_object, halves, string, without_schema


class _Ollama(ABC):
    stream_type = "application/x-ndjson"
    key_headers = ()

    def check(self, body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
        if not body.get("model"):
            raise Invalid("model is required", "Ollama requires `model`.")

    @abstractmethod
    def _content(self, reply: Reply) -> Json: ...

    def whole(self, prompt: Prompt, reply: Reply) -> Json:
        return {
            **self._piece(prompt, reply),
            "done": True,
            "done_reason": "length" if reply.token_limit else "stop",
            "prompt_eval_count": reply.input_tokens,
            "eval_count": reply.output_tokens,
        }

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]:
        blank = replace(reply, text="", calls=())
        pieces = [replace(blank, text=text) for text in halves(reply.text)]
        pieces += [replace(blank, calls=reply.calls)] if reply.calls else []
        lines = [*(self._piece(prompt, piece) for piece in pieces), self.whole(prompt, blank)]
        return (json.dumps(line).encode() + b"\n" for line in lines)

    def stream_error(self, prompt: Prompt, reply: Reply, error: Json, events_sent: int) -> bytes:
        return json.dumps(error).encode() + b"\n"

    def error(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        return {"error": message}

    def _piece(self, prompt: Prompt, reply: Reply) -> Json:
        created = datetime.fromtimestamp(reply.created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {"model": prompt.model, "created_at": created, **self._content(reply), "done": False}


class Generate(_Ollama):
    def read(self, body: Json) -> Prompt:
        if body.get("context"):
            raise Unsupported("`context`, which holds history as tokens")
        messages = [Message("system", string(body["system"]))] if body.get("system") else []
        messages.append(Message("user", string(body.get("prompt") or "")))
        return Prompt("generate", string(body["model"]), tuple(messages), stream=_streams(body))

    def _content(self, reply: Reply) -> Json:
        return {"response": reply.text}


class OllamaChat(_Ollama):
    def read(self, body: Json) -> Prompt:
        if not body.get("messages"):
            raise Unsupported("a request without messages, which only loads the model")
        tools = tuple(string(tool["function"]["name"]) for tool in body.get("tools") or ())
        bare = without_schema(tool["function"] for tool in body.get("tools") or ())
        messages = tuple(map(_message, body["messages"]))
        return Prompt("ollama-chat", string(body["model"]), messages, tools, _streams(body), without_schema=bare)

    def _content(self, reply: Reply) -> Json:
        calls = [
            {"id": call.id, "function": {"index": index, "name": call.name, "arguments": as_object(call.arguments)}}
            for index, call in enumerate(reply.calls)
        ]
        return {"message": {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})}


def _streams(body: Json) -> bool:
    """Unlike the other vendors, Ollama streams unless told not to."""
    return body.get("stream") is not False


def _message(message: Json) -> Message:
    """Read a message. Call ids are optional, and Ollama does not check that results match calls."""
    text = string(message.get("content") or "")
    match string(message["role"]).lower():
        case "assistant":
            calls = message.get("tool_calls") or ()
            arguments = [call["function"].get("arguments") or {} for call in calls]
            if not all(isinstance(one, dict) for one in arguments):
                rule = "Ollama takes a call's `arguments` as an object, and not as JSON text."
                raise Invalid("json: cannot unmarshal string into a tool call's arguments", rule)
            text = "\n".join([text, *(json.dumps(one, ensure_ascii=False) for one in arguments)])
            return Message("assistant", text, tuple(string(call["id"]) for call in calls if call.get("id")))
        case "tool":
            return Message("tool", text, (string(message["tool_call_id"]),) if message.get("tool_call_id") else ())
        case role:
            return Message("user" if role == "user" else "system", text)
