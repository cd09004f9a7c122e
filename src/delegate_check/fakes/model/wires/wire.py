"""What a wire protocol provides, and the pieces that the protocols share."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from delegate_check.fakes.model.dialogue import Prompt, Reply

Json = dict[str, Any]


class Unsupported(Exception):
    """The request uses something that the real API has and the fake does not."""


class Invalid(Exception):
    """The real API answers 400 with `message`. `rule` says why, for a reader who has never seen that API."""

    def __init__(self, message: str, rule: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.rule, self.param, self.code = rule, param, code


class Wire(Protocol):
    stream_type: str

    @property
    def key_headers(self) -> tuple[str, ...]:
        """The headers in which the API key may be sent. If there are none, no key is needed."""

    def check(self, body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
        """Raises `Invalid`. `times_issued` says how often the model has used each call id."""

    def read(self, body: Json) -> Prompt:
        """Raises `KeyError`, `TypeError`, `AttributeError` or `ValueError` for a body of the wrong shape."""

    def whole(self, prompt: Prompt, reply: Reply) -> Json: ...

    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[bytes]: ...

    def error(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json: ...

    def stream_error(self, prompt: Prompt, reply: Reply, error: Json, events_sent: int) -> bytes:
        """The event that ends a stream with `error`, which is the body of an HTTP error."""


def string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def text_of(content: Any) -> str:
    """Content is a string, null, or a list of parts, of which only the text counts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if part.get("text") is not None)


def without_schema(functions: Iterable[Json]) -> tuple[str, ...]:
    return tuple(function["name"] for function in functions if not function.get("parameters"))


def as_object(arguments: str) -> Json:
    """Where a protocol carries only objects, malformed arguments become an object that fits no tool."""
    try:
        value: Json = json.loads(arguments)
    except ValueError:
        return {"malformed": arguments}
    return value


def halves(text: str) -> list[str]:
    """Split text in two for streaming, which exposes a client that keeps only one piece."""
    middle = (len(text) + 1) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


def named_event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


class OpenAiWire:
    stream_type = "text/event-stream"
    key_headers = ("authorization",)

    def error(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        code = code or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
        return {"error": {"message": message, "type": kind, "code": code, "param": param}}
