"""The fake's entry point: the agent card, authentication, routing to the two bindings, and push notifications."""

import json
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from hashlib import sha256
from itertools import count
from random import Random

from delegate_check.harness.service import CallsBack, Clock, Request, Response

from . import legacy
from .bindings import Call, LegacyCall, event_of, read_json_rpc, read_rest, with_floats
from .board import ENDED, Board, Task, without_empty
from .errors import Json, Refusal
from .operations import SENDING, WRITING, Answer, Events, Operations, Switches
from .parameters import state_name

CARD_PATH = "/.well-known/agent-card.json"


class FakeA2A(CallsBack):
    admits_anonymous = False
    """If true, it accepts requests without a token, until one request has sent a token."""

    def __init__(self, clock: Clock, choices: Random) -> None:
        self.token = f"a2a_{choices.getrandbits(160):040x}"
        self.board, self.switches = Board(clock, choices), Switches()
        self.board.on_event = self.notify

    def settings(self) -> dict[str, str]:
        return {"token": self.token}

    def label(self, request: Request) -> str:
        return label_of(self._read(request))

    def handle(self, request: Request) -> Response | Awaitable[Response]:
        if (request.method, request.path) == ("GET", CARD_PATH):
            return self._serve_card(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        self.admits_anonymous &= not scheme
        if not self.admits_anonymous and (scheme.lower(), token) != ("bearer", self.token):
            refused = Response.json(401, {"error": "Unauthorized"}, notes=["The bearer token is missing or wrong."])
            refused.headers.append(("WWW-Authenticate", "Bearer"))
            return refused
        call = self._read(request)
        if call is None:
            return self._unrouted(request)
        call.sends_floats = self.switches.sends_floats
        try:
            self._admit(call, request)
            answer = Operations(self.board, self.switches).perform(call.operation, call.parameters, request)
        except Refusal as refusal:
            return _refused(call, refusal)
        if isinstance(answer.result, AsyncGenerator):
            headers = [("Content-Type", "text/event-stream; charset=utf-8"), ("Cache-Control", "no-store")]
            stream = _stream(call, answer.result, has_ids=self.switches.sends_ids_and_comments)
            return _described(Response(200, headers=headers, stream=stream), call, answer)
        if isinstance(answer.result, Awaitable):
            return _when_ready(call, answer, answer.result)
        return _described(call.reply(answer.result), call, answer)

    def card(self, origin: str) -> Json:
        switches, url = self.switches, origin + self.switches.path
        urls = {"JSONRPC": url, "HTTP+JSON": origin + self._rest_path, "GRPC": f"{origin}/grpc"}
        interfaces = [
            {"url": urls[name], "protocolBinding": name, "protocolVersion": "1.0"} for name in switches.bindings
        ]
        bearer: Json = {"httpAuthSecurityScheme": {"scheme": "Bearer"}}
        card = {
            "name": "Worker",
            "description": "Does the task that it is sent.",
            "supportedInterfaces": interfaces,
            "version": "1.0.0",
            "capabilities": {"streaming": switches.streaming, "pushNotifications": switches.push_notifications},
            "securitySchemes": {"bearer": bearer},
            "securityRequirements": [{"schemes": {"bearer": {}}}],
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "work", "name": "Work", "description": "Any task.", "tags": ["general"]}],
        }
        if switches.speaks_0_3 and "JSONRPC" in switches.bindings:
            interfaces.append({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "0.3"})
            bearer |= {"type": "http", "scheme": "Bearer"}
            card |= {
                "url": url,
                "preferredTransport": "JSONRPC",
                "protocolVersion": "0.3",
                "security": [{"bearer": []}],
            }
        return card

    def _serve_card(self, request: Request) -> Response:
        response = Response.json(200, self.card(f"http://{request.headers.get('host')}"), summary="the agent card")
        tag = f'"{sha256(response.body).hexdigest()}"'
        cached = {one.strip().removeprefix("W/") for one in request.headers.get("if-none-match", "").split(",")}
        if cached & {tag, "*"}:
            response = Response(304, summary="the agent card has not changed")
        response.headers.append(("ETag", f"W/{tag}"))
        return response

    def notify(self, task: Task, event: Json, *, forged: bool = False) -> None:
        """Post an event to the task's webhooks. A forged one lacks the token and credentials."""
        for config, registration in task.push_configs.values():
            authentication = config.authentication
            authorization = (
                f"{authentication.scheme} {authentication.credentials}"
                if authentication and authentication.credentials
                else ""
            )
            proof = without_empty(**{"X-A2A-Notification-Token": config.token, "Authorization": authorization})
            headers = {"Content-Type": "application/json", **({} if forged else proof)}
            body = legacy.notification(task, event) if isinstance(self._read(registration), LegacyCall) else event
            body = with_floats(body) if self.switches.sends_floats else body
            for _ in range(self.switches.notification_copies):
                self.call_back(Request("POST", config.url, headers, json.dumps(body).encode()), registration)

    def _read(self, request: Request) -> Call | None:
        path, bindings = request.path, self.switches.bindings
        if request.method == "POST" and path.removesuffix("/") == self.switches.path and "JSONRPC" in bindings:
            return read_json_rpc(request, with_0_3=self.switches.speaks_0_3)
        is_rest = "HTTP+JSON" in bindings and path.startswith(self._rest_path)
        return read_rest(request, path.removeprefix(self._rest_path)) if is_rest else None

    @property
    def _rest_path(self) -> str:
        return self.switches.path and f"{self.switches.path}/rest"

    def _admit(self, call: Call, request: Request) -> None:
        if call.refusal:
            raise call.refusal
        version = request.headers.get("a2a-version") or "0.3"
        if version.partition(".")[0] != call.version.partition(".")[0]:
            message = f"A2A version '{version}' is not supported by this handler. Expected version '{call.version}'."
            raise Refusal("VERSION_NOT_SUPPORTED", message)

    def _unrouted(self, request: Request) -> Response:
        response = Response(404, b"Not Found", [("Content-Type", "text/plain; charset=utf-8")])
        if self.switches.speaks_0_3 and request.path.startswith(f"{self._rest_path}/v1/"):
            response.unsupported = "Version 0.3 is modelled over JSON-RPC only."
        response.notes.append(f"Nothing is served there. The card at {CARD_PATH} says where the agent is.")
        return response


def internal_error(request: Request) -> Response:
    call = read_json_rpc(request, with_0_3=True) if b'"jsonrpc"' in request.body else Call()
    return call.refuse(Refusal("INTERNAL_ERROR"))


def label_of(call: Call | None) -> str:
    if call is None or call.operation not in WRITING:
        return "read"
    continues = call.message.get("taskId") or call.message.get("task_id")
    return "create" if call.operation in SENDING and not continues else "write"


def _described(response: Response, call: Call, answer: Answer) -> Response:
    response.summary = ": ".join(filter(None, (call.operation, answer.summary)))
    response.changed, response.notes = answer.changed, answer.notes
    return response


def _refused(call: Call, refusal: Refusal) -> Response:
    response = call.refuse(refusal)
    response.summary = f"{call.operation} refused: {refusal.message}".strip()
    if response.status == 200:
        response.notes.append("JSON-RPC sends an error with the status 200.")
    if refusal.reason == "VERSION_NOT_SUPPORTED":
        response.notes.append("A request without the header `A2A-Version: 1.0` counts as one of version 0.3.")
    return response


async def _when_ready(call: Call, answer: Answer, result: Awaitable[Json]) -> Response:
    answer.notes.append("A send waits until the task ends or needs input, unless it asks to return immediately.")
    try:
        return _described(call.reply(await result), call, answer)
    except Refusal as refusal:
        return _described(call.refuse(refusal), call, answer)


async def _stream(call: Call, events: Events, *, has_ids: bool) -> AsyncGenerator[bytes, None]:
    ping, ids = b": ping\r\n\r\n", count(1)
    async with aclosing(events):
        async for event in events:
            if event is None:
                yield ping
                continue
            data = event_of(call.written(event))
            yield b"id: %d\r\n%s%s" % (next(ids), data, ping) if has_ids else data
            state = event.get("statusUpdate", {}).get("status", {}).get("state")
            if isinstance(call, LegacyCall) and state in map(state_name, ENDED):
                return  # Version 0.3 marks this event as `final`. Only 1.0 lets the task follow it.
