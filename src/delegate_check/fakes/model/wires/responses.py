"""OpenAI Responses, for clients that resend the whole history."""

from collections.abc import Iterator, Mapping

from delegate_check.fakes.model.dialogue import Message, Prompt, Reply
from delegate_check.fakes.model.wires.openai_rules import check_responses
from delegate_check.fakes.model.wires.wire import (
    Json,
    OpenAiWire,
    Unsupported,
    halves,
    named_event,
    string,
    text_of,
    without_schema,
)


class Responses(OpenAiWire):
    def check(self, body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
        for parameter in ("previous_response_id", "conversation", "background"):
            if body.get(parameter):
                raise Unsupported(f"`{parameter}`, which needs responses stored on the server")
        check_responses(body)

    def read(self, body: Json) -> Prompt:
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        messages = [Message("system", string(body["instructions"]))] if body.get("instructions") else []
        for message in filter(None, map(_message, items)):
            # One reply comes back as several items.
            if message.role == "assistant" and messages and messages[-1].role == "assistant":
                earlier = messages.pop()
                message = Message("assistant", f"{earlier.text}\n{message.text}", earlier.call_ids + message.call_ids)
            messages.append(message)
        tools = tuple(string(tool.get("name") or tool["type"]) for tool in body.get("tools") or ())
        bare = without_schema(tool for tool in body.get("tools") or () if tool["type"] == "function")
        stream = bool(body.get("stream"))
        return Prompt("responses", string(body["model"]), tuple(messages), tools, stream, without_schema=bare)

    def whole(self, prompt: Prompt, reply: Reply) -> Json:
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": reply.created,
            "model": prompt.model,
            "status": "incomplete" if reply.token_limit else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.token_limit else None,
            "output": list(_output(reply)),
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "usage": {
                "input_tokens": reply.input_tokens,
                "output_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]:
        for number, (kind, fields) in enumerate(_events(self.whole(prompt, reply))):
            yield named_event(f"response.{kind}", sequence_number=number, **fields)

    def stream_error(self, prompt: Prompt, reply: Reply, error: Json, events_sent: int) -> bytes:
        code = "server_error" if error["error"]["type"] == "server_error" else "invalid_prompt"
        if error["error"]["code"] == "rate_limit_exceeded":
            code = "rate_limit_exceeded"
        failed: Json = {"status": "failed", "error": {"code": code, "message": error["error"]["message"]}}
        failed |= {"incomplete_details": None, "output": [], "usage": None}
        response = self.whole(prompt, reply) | failed
        return named_event("response.failed", sequence_number=events_sent, response=response)


def _message(item: Json) -> Message | None:
    match item.get("type", "message"), item.get("role"):
        case "message", "system" | "developer":
            return Message("system", text_of(item["content"]))
        case "message", "user" | "assistant":
            return Message(item["role"], text_of(item["content"]))
        case "message", role:
            raise ValueError(f"{role!r} is not a role")
        case "function_call", _:
            return Message("assistant", string(item["arguments"]), (string(item["call_id"]),))
        case "function_call_output", _:
            return Message("tool", text_of(item["output"]), (string(item["call_id"]),))
    return None


def _output(reply: Reply) -> Iterator[Json]:
    for index, part in enumerate(reply.parts or ([] if reply.calls else [""])):
        content = [{"type": "output_text", "text": part, "annotations": []}]
        yield {
            "type": "message",
            "id": f"msg_{reply.id}_{index}",
            "status": "completed",
            "role": "assistant",
            "content": content,
        }
    for index, call in enumerate(reply.calls):
        yield {
            "type": "function_call",
            "id": f"fc_{reply.id}_{index}",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield "created", {"response": response | begun}
    for index, item in enumerate(response["output"]):
        place = {"item_id": item["id"], "output_index": index}
        blank: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield "output_item.added", {"output_index": index, "item": item | blank | {"status": "in_progress"}}
        if item["type"] == "message":
            part = item["content"][0]
            place["content_index"] = 0
            yield "content_part.added", {**place, "part": part | {"text": ""}}
            for piece in halves(part["text"]):
                yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
            yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        else:
            for piece in halves(item["arguments"]):
                yield "function_call_arguments.delta", {**place, "delta": piece}
            yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}
