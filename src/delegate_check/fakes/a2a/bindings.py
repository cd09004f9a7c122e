"""How JSON-RPC and HTTP+JSON spell a call and its answer."""

import json
import re
from dataclasses import dataclass
from typing import Any

from delegate_check.harness.service import Request, Response

from . import legacy
from .errors import Json, Refusal

_TASK = "/tasks/(?P<id>[^/]+)"
_CONFIGS = "/tasks/(?P<taskId>[^/]+)/pushNotificationConfigs"
_ROUTES = (
    ("POST", "/message:send", "SendMessage"),
    ("POST", "/message:stream", "SendStreamingMessage"),
    ("POST", f"{_TASK}:cancel", "CancelTask"),
    ("GET POST", f"{_TASK}:subscribe", "SubscribeToTask"),
    ("GET", _TASK, "GetTask"),
    ("GET", "/tasks", "ListTasks"),
    ("POST", _CONFIGS, "CreateTaskPushNotificationConfig"),
    ("GET", _CONFIGS, "ListTaskPushNotificationConfigs"),
    ("GET", f"{_CONFIGS}/(?P<id>[^/]+)", "GetTaskPushNotificationConfig"),
    ("DELETE", f"{_CONFIGS}/(?P<id>[^/]+)", "DeleteTaskPushNotificationConfig"),
    ("GET", "/extendedAgentCard", "GetExtendedAgentCard"),
)
_OPERATIONS = {operation for _, _, operation in _ROUTES}


@dataclass
class Call:
    """A call over HTTP+JSON."""

    operation: str = ""
    """By its name in 1.0."""
    parameters: Any = None
    refusal: Refusal | None = None
    """It could not be read."""
    version = "1.0"

    def written(self, result: Json | None) -> Any:
        return result or {}

    def reply(self, result: Json | None) -> Response:
        return _response(200, self.written(result), "application/a2a+json")

    def refuse(self, refusal: Refusal) -> Response:
        return _response(refusal.status, {"error": refusal.for_rest()}, "application/a2a+json")

    @property
    def message(self) -> Json:
        message = self.parameters.get("message") if isinstance(self.parameters, dict) else None
        return message if isinstance(message, dict) else {}


@dataclass
class RpcCall(Call):
    id: str | int | None = None

    def written(self, result: Json | None) -> Any:
        return {"jsonrpc": "2.0", "id": self.id, "result": result}

    def reply(self, result: Json | None) -> Response:
        return _response(200, self.written(result))

    def refuse(self, refusal: Refusal) -> Response:
        return _response(200, {"jsonrpc": "2.0", "id": self.id, "error": refusal.for_json_rpc()})


class LegacyCall(RpcCall):
    version = "0.3"

    def written(self, result: Json | None) -> Any:
        return super().written(legacy.downgraded(self.operation, result))

    def refuse(self, refusal: Refusal) -> Response:
        code = -32603 if refusal.reason == "VERSION_NOT_SUPPORTED" else refusal.code  # 0.3 has no code for it.
        error = {"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": refusal.message}}
        in_a_stream = self.operation in ("SendStreamingMessage", "SubscribeToTask") and code not in (-32602, -32603)
        if in_a_stream:
            return Response(200, event_of(error), [("Content-Type", "text/event-stream; charset=utf-8")])
        return _response(200, error)


def read_json_rpc(request: Request, *, with_0_3: bool) -> Call:
    try:
        body = _parsed(request.body)
    except Refusal:
        return RpcCall(refusal=Refusal("PARSE_ERROR"))
    if not isinstance(body, dict):
        return RpcCall(refusal=Refusal("INVALID_REQUEST"))
    method, given, call_id = body.get("method"), body.get("params", {}), body.get("id")
    call_id = call_id if type(call_id) in (str, int) else None
    is_whole = body.get("jsonrpc") == "2.0" and isinstance(method, str) and isinstance(given, dict | list | None)
    if not is_whole or call_id != body.get("id") or body.keys() - {"jsonrpc", "method", "params", "id"}:
        return RpcCall(refusal=Refusal("INVALID_REQUEST"), id=call_id)
    if with_0_3 and method in legacy.METHODS:
        operation = legacy.METHODS[method]
        try:
            return LegacyCall(operation, legacy.upgraded(operation, given), id=call_id)
        except Refusal as refusal:
            return LegacyCall(operation, refusal=refusal, id=call_id)
    if method not in _OPERATIONS:
        return RpcCall(refusal=Refusal("METHOD_NOT_FOUND"), id=call_id)
    return RpcCall(method, given, id=call_id)


def read_rest(request: Request, path: str) -> Call | None:
    for methods, pattern, operation in _ROUTES:
        if request.method in methods.split() and (match := re.fullmatch(pattern, path)):
            try:
                given = _parsed(request.body) if request.body.strip() else request.query
            except Refusal as refusal:
                return Call(operation, refusal=refusal)
            return Call(operation, {**given, **match.groupdict()} if isinstance(given, dict) else given)
    return None


def event_of(value: Any) -> bytes:
    return b"data: %s\r\n\r\n" % _encoded(value)


def _parsed(body: bytes) -> Any:
    try:
        value = json.loads(body)
        json.dumps(value, ensure_ascii=False).encode()  # Protobuf has no lone surrogates.
    except (ValueError, RecursionError):
        raise Refusal("INVALID_REQUEST", "Failed to load JSON") from None
    return value


def _response(status: int, value: Any, content_type: str = "application/json") -> Response:
    return Response(status, _encoded(value), [("Content-Type", content_type)])


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
