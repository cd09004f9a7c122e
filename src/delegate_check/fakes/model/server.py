"""The HTTP side of a fake model: paths, tokens and framing. A subclass decides what the model says."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from random import Random

from delegate_check.fakes.model.dialogue import Prompt, Reply
from delegate_check.fakes.model.wires.chat import Chat
from delegate_check.fakes.model.wires.generate import Generate
from delegate_check.fakes.model.wires.messages import Messages
from delegate_check.fakes.model.wires.responses import Responses
from delegate_check.fakes.model.wires.wire import Unsupported, Wire
from delegate_check.harness.service import Chunk, Clock, Request, Response

MAX_BODY_BYTES = 32 * 1024 * 1024
WIRES: dict[str, Wire] = {"chat": Chat(), "responses": Responses(), "messages": Messages(), "generate": Generate()}
PATHS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages", "/api/generate": "generate"}


class Refused(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


class ModelServer(ABC):
    def __init__(self, clock: Clock, choices: Random, *, token: str | None = None) -> None:
        self.clock = clock
        self.token = token or f"sk-{choices.getrandbits(128):032x}"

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
        if wire.needs_token and not self._has_token(request):
            raise Refused(error_response(protocol, 401, "The API key is missing or incorrect."))
        if len(request.body) > MAX_BODY_BYTES:
            raise Refused(error_response(protocol, 413, f"The body is larger than {MAX_BODY_BYTES:,} bytes."))
        if "content-encoding" in request.headers:
            raise _unsupported(protocol, 415, "compressed request bodies")
        try:
            return wire.read(json.loads(request.body))
        except Unsupported as error:
            raise _unsupported(protocol, 400, str(error)) from None
        except KeyError as error:
            raise Refused(error_response(protocol, 400, f"The field {error} is missing.")) from None
        except (TypeError, AttributeError, ValueError, RecursionError) as error:
            raise Refused(error_response(protocol, 400, f"The body is not a valid request: {error}.")) from None

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return (scheme.lower(), bearer) == ("bearer", self.token) or request.headers.get("x-api-key") == self.token


def reply_response(prompt: Prompt, reply: Reply) -> Response:
    wire = WIRES[prompt.protocol]
    if not prompt.stream:
        return Response.json(200, wire.whole(prompt, reply))
    chunks = [Chunk(data) for data in wire.stream(prompt, reply)]
    return Response(200, headers=[("Content-Type", wire.stream_type)], chunks=chunks)


def error_response(protocol: str, status: int, message: str) -> Response:
    return Response.json(status, WIRES[protocol].error(status, message), summary=message[:120])


def _unsupported(protocol: str, status: int, what: str) -> Refused:
    message = f"The fake model does not support {what}."
    response = error_response(protocol, status, message)
    response.unsupported = message
    return Refused(response)
