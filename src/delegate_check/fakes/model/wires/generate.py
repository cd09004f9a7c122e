"""Ollama's generate API: text in, text out."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from delegate_check.fakes.model.dialogue import Message, Prompt, Reply
from delegate_check.fakes.model.wires.wire import Json, Unsupported, halves, string


class Generate:
    stream_type = "application/x-ndjson"
    needs_token = False

    def read(self, body: Json) -> Prompt:
        if body.get("context"):
            raise Unsupported("`context`, which holds history as tokens")
        messages = [Message("system", string(body["system"]))] if body.get("system") else []
        messages.append(Message("user", string(body.get("prompt") or "")))
        # Unlike the other protocols, this one streams unless told not to.
        return Prompt("generate", string(body["model"]), tuple(messages), stream=body.get("stream") is not False)

    def whole(self, prompt: Prompt, reply: Reply) -> Json:
        return {
            **_piece(prompt, reply, reply.text),
            "done": True,
            "done_reason": "length" if reply.token_limit else "stop",
            "prompt_eval_count": reply.input_tokens,
            "eval_count": reply.output_tokens,
        }

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]:
        lines = [_piece(prompt, reply, text) for text in halves(reply.text)]
        lines.append(self.whole(prompt, reply) | {"response": ""})
        return (json.dumps(line).encode() + b"\n" for line in lines)

    def error(self, status: int, message: str) -> Json:
        return {"error": message}


def _piece(prompt: Prompt, reply: Reply, text: str) -> Json:
    created = datetime.fromtimestamp(reply.created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"model": prompt.model, "created_at": created, "response": text, "done": False}
