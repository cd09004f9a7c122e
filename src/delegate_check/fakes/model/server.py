"""The HTTP side of a fake model: paths, tokens and framing. A subclass decides what the model says."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from random import Random

from delegate_check.fakes.model.dialogue import Prompt, Reply
from delegate_check.fakes.model.wires.chat import Chat
from delegate_check.fakes.model.wires.messages import Messages
from delegate_check.fakes.model.wires.ollama import Generate, OllamaChat
from delegate_check.fakes.model.wires.responses import Responses
from delegate_check.fakes.model.wires.wire import Invalid, Unsupported, Wire
from delegate_check.harness.service import Chunk, Clock, Request, Response

MAX_BODY_BYTES = 32 * 1024 * 1024
INVALID = "invalid request"
"""The summary given to a request that the real API would also reject. The response's note states the rule."""
WIRES: dict[str, Wire] = {
    "chat": Chat(),
    "responses": Responses(),
    "messages": Messages(),
    "generate": Generate(),
    "ollama-chat": OllamaChat(),
}
PATHS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    "/api/generate": "generate",
    "/api/chat": "ollama-chat",
}


class Refused(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


class ModelServer(ABC):
    def __init__(self, clock: Clock, choices: Random, *, token: str | None = None) -> None:
        self.clock = clock
        self.token = token or f"sk-{choices.getrandbits(128):032x}"
        self.times_issued: Counter[str] = Counter()
        """For each call id, how often the model has used it."""

    def settings(self) -> Mapping[str, str]:
        return {"token": self.token}

    def label(self, request: Request) -> str:
        try:
            prompt = self._read(request)
        except Refused:
            return "read"
        return "write" if any(message.role == "assistant" for message in prompt.messages) else "create"

    def handle(self, request: Request) -> Response | Awaitable[Response]:
        try:
            prompt = self._read(request)
        except Refused as refused:
            return refused.response
        return self.answer(prompt, request)

    @abstractmethod
    def answer(self, prompt: Prompt, request: Request) -> Response | Awaitable[Response]: ...

    def _read(self, request: Request) -> Prompt:
        # Clients disagree on whether `/v1` belongs to the base URL, so it is optional.
        protocol = PATHS.get(request.path.removeprefix("/v1"))
        if protocol is None or request.method != "POST":
            raise _unsupported("chat", 404, f"{request.method} {request.path}")
        wire = WIRES[protocol]
        if wire.key_headers and not self._has_token(request, wire.key_headers):
            response = error_response(protocol, 401, "The API key is missing or incorrect.")
            response.notes.append(f"This API reads its key only from the header {' or '.join(wire.key_headers)}.")
            raise Refused(response)
        if len(request.body) > MAX_BODY_BYTES:
            raise Refused(error_response(protocol, 413, f"The body is larger than {MAX_BODY_BYTES:,} bytes."))
        if "content-encoding" in request.headers:
            raise _unsupported(protocol, 415, "compressed request bodies")
        try:
            body = json.loads(request.body)
            wire.check(body, request.headers, self.times_issued)
            choice = body.get("tool_choice")
            options = choice if isinstance(choice, dict) else {}
            is_serial = body.get("parallel_tool_calls") is False or options.get("disable_parallel_tool_use") is True
            demands_a_call = choice == "required" or options.get("type") == "any"
            return replace(wire.read(body), demands_a_call=demands_a_call, forbids_parallel_calls=is_serial)
        except Unsupported as error:
            raise _unsupported(protocol, 400, str(error)) from None
        except Invalid as error:
            invalid = error
        except KeyError as error:
            invalid = Invalid(f"The field {error} is missing.", f"The API requires the field {error}.")
        except (TypeError, AttributeError, ValueError, RecursionError) as error:
            rule = "The API takes a JSON object whose fields have the types that its reference gives."
            invalid = Invalid(f"The body is not a valid request: {error}.", rule)
        answer = wire.error(400, str(invalid), invalid.param, invalid.code)
        raise Refused(Response.json(400, answer, summary=INVALID, notes=[invalid.rule[:300]]))

    def _has_token(self, request: Request, key_headers: tuple[str, ...]) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        keys = {"authorization": scheme.lower() == "bearer" and bearer, "x-api-key": request.headers.get("x-api-key")}
        return any(keys[header] == self.token for header in key_headers)


def reply_response(prompt: Prompt, reply: Reply) -> Response:
    wire = WIRES[prompt.protocol]
    if not prompt.stream:
        return Response.json(200, wire.whole(prompt, reply))
    chunks = [Chunk(data) for data in wire.stream(prompt, reply)]
    return Response(200, headers=[("Content-Type", wire.stream_type)], chunks=chunks)


def cut_short(response: Response, *, clean: bool) -> Response:
    """Keep the first half of a response, which on every protocol ends before the closing event."""
    if response.chunks is None:
        chunks = [Chunk(response.body[: len(response.body) // 2])]
    else:
        chunks = list(response.chunks[: len(response.chunks) // 2])
    return replace(response, body=b"", chunks=chunks, cut=not clean, summary="cut short")


def failing_stream(prompt: Prompt, reply: Reply, status: int, message: str) -> Response:
    """Send status 200 and half of the reply, and then the error as an event in the stream."""
    wire, response = WIRES[prompt.protocol], cut_short(reply_response(prompt, reply), clean=True)
    sent = response.chunks or []
    error = Chunk(wire.stream_error(prompt, reply, wire.error(status, message), len(sent)))
    return replace(response, chunks=[*sent, error], summary=f"error {status} inside the stream")


def error_response(protocol: str, status: int, message: str) -> Response:
    return Response.json(status, WIRES[protocol].error(status, message), summary=message[:120])


def _unsupported(protocol: str, status: int, what: str) -> Refused:
    message = f"The fake model does not support {what}."
    response = error_response(protocol, status, message)
    response.unsupported = message
    return Refused(response)
