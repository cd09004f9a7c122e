"""Parses calls and encodes their answers, for the JSON-RPC and HTTP+JSON bindings."""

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
    """A call over HTTP+JSON. The subclasses are for JSON-RPC."""

    operation: str = ""
    """The operation's name in version 1.0."""
    parameters: Any = None
    refusal: Refusal | None = None
    """Set if the request could not be parsed."""
    sends_floats: bool = False
    version = "1.0"

    def written(self, result: Json | None) -> Any:
        return self._numbers(result) or {}

    def _numbers(self, result: Json | None) -> Any:
        return with_floats(result) if self.sends_floats else result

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
        return {"jsonrpc": "2.0", "id": self.id, "result": self._numbers(result)}

    def reply(self, result: Json | None) -> Response:
        return _response(200, self.written(result))

    def refuse(self, refusal: Refusal) -> Response:
        return _response(200, {"jsonrpc": "2.0", "id": self.id, "error": refusal.for_json_rpc()})


class LegacyCall(RpcCall):
    version = "0.3"

    def written(self, result: Json | None) -> Any:
        return super().written(legacy.downgraded(self.operation, result))

    def refuse(self, refusal: Refusal) -> Response:
        code = -32603 if refusal.reason == "VERSION_NOT_SUPPORTED" else refusal.code  # Version 0.3 has no code for it.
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
                given = _parsed(request.body) if request.body.strip() else _query(request)
            except Refusal as refusal:
                return Call(operation, refusal=refusal)
            return Call(operation, {**given, **match.groupdict()} if isinstance(given, dict) else given)
    return None


def event_of(value: Any) -> bytes:
    return b"data: %s\r\n\r\n" % _encoded(value)


def _query(request: Request) -> Json:
    """Convert a query string, in which everything is text, to parameters. Only one of them is a boolean."""
    booleans = {"true": True, "false": False}
    return {
        name: booleans.get(value.lower(), value) if name in ("includeArtifacts", "include_artifacts") else value
        for name, value in request.query.items()
    }


def with_floats(value: Any, *, is_free_form: bool = False) -> Any:
    """Turn the integers in `data` and `metadata` into floats, as protobuf does."""
    if isinstance(value, dict):
        return {k: with_floats(v, is_free_form=is_free_form or k in ("data", "metadata")) for k, v in value.items()}
    if isinstance(value, list):
        return [with_floats(member, is_free_form=is_free_form) for member in value]
    return float(value) if is_free_form and type(value) is int and abs(value) < 1e308 else value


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
