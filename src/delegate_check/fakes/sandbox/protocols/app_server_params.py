"""The parameters that `codex app-server` refuses, in its words. Like it, we ignore fields that we do not know."""

import json
from typing import Any

from delegate_check.fakes.sandbox.protocols.peer import INVALID_PARAMS, INVALID_REQUEST, Json, RpcError
from delegate_check.harness.program_endings import NotModelled

SANDBOX_TYPES = {"read-only": "readOnly", "workspace-write": "workspaceWrite", "danger-full-access": "dangerFullAccess"}
_MAX_INPUT_CHARACTERS = 2**20

# A shape is a type, a tuple of the words allowed, a list of one shape, or a dict of fields. `!` marks a required field.
_INPUT = [{"type!": ("text", "image", "localImage", "audio", "localAudio", "skill", "mention")}]
_THREAD_ID = {"threadId!": str}
_PAGE = {"cursor": str, "limit": int, "sortDirection": ("asc", "desc")}
_OVERRIDES = {
    "model": str,
    "cwd": str,
    "approvalPolicy": ("untrusted", "on-request", "granular", "never"),
    "approvalsReviewer": ("user", "auto_review", "guardian_subagent"),
}
_THREAD_SETTINGS = {
    **_OVERRIDES,
    **dict.fromkeys(("modelProvider", "baseInstructions", "developerInstructions"), str),
    "sandbox": tuple(SANDBOX_TYPES),
    "config": dict,
}
_SHAPES: dict[str, Json] = {
    "initialize": {
        "clientInfo!": {"name!": str, "version!": str},
        "capabilities": {"experimentalApi": bool, "optOutNotificationMethods": [str]},
    },
    "thread/start": {**_THREAD_SETTINGS, "ephemeral": bool},
    "thread/resume": {**_THREAD_ID, **_THREAD_SETTINGS, "excludeTurns": bool},
    "thread/read": {**_THREAD_ID, "includeTurns": bool},
    "thread/list": {**_PAGE, "archived": bool, "searchTerm": str},
    "thread/turns/list": {**_THREAD_ID, **_PAGE, "itemsView": ("notLoaded", "summary", "full")},
    "thread/name/set": {**_THREAD_ID, "name!": str},
    "thread/archive": _THREAD_ID,
    "thread/unsubscribe": _THREAD_ID,
    "turn/start": {
        **_THREAD_ID,
        "input!": _INPUT,
        **_OVERRIDES,
        "sandboxPolicy": {"type!": ("dangerFullAccess", "readOnly", "externalSandbox", "workspaceWrite")},
    },
    "turn/steer": {**_THREAD_ID, "input!": _INPUT, "expectedTurnId!": str},
    "turn/interrupt": {**_THREAD_ID, "turnId!": str},
}
_WITHOUT_PARAMS = ("configRequirements/read", "account/rateLimits/read")
_EXPERIMENTAL_FIELDS = {"thread/start": ("dynamicTools", "permissions"), "turn/start": ("collaborationMode",)}
_UNMODELLED_FIELDS = ("permissions", "environments", "history", "path", "initialTurnsPage", "toolOutput")
_EXPECTED = {str: "a string", bool: "a boolean", int: "u32", dict: "a map", list: "a sequence"}


def refusal(message: str) -> RpcError:
    """Nearly every error of the real program has this one code."""
    return RpcError(INVALID_REQUEST, message)


def checked_params(method: str, params: Any, *, experimental: bool) -> Json:
    """Without the fields that are null."""
    if params is None and method not in _WITHOUT_PARAMS:
        raise refusal("Invalid request: missing field `params`")
    params = {} if params is None else params
    _check(params, {})
    given = {name: value for name, value in params.items() if value is not None}
    if isinstance(given.get("approvalPolicy"), dict):
        raise NotModelled("a granular approval policy in codex app-server")
    _check(given, _SHAPES.get(method, {}))
    for name in _EXPERIMENTAL_FIELDS.get(method, ()):
        if name in given and not experimental:
            raise refusal(f"{method}.{name} requires experimentalApi capability")
    for name in _UNMODELLED_FIELDS:
        if given.get(name):
            raise NotModelled(f"`{name}` in the codex app-server request {method}")
    if "input!" in _SHAPES.get(method, {}):
        _check_input(given["input"])
    return given


def _check_input(parts: list[Json]) -> None:
    for part in parts:
        if part["type"] != "text":
            raise NotModelled(f"an input of the type {part['type']} in codex app-server")
        _check(part, {"text!": str})
    if (length := sum(len(part["text"]) for part in parts)) > _MAX_INPUT_CHARACTERS:
        data = {"input_error_code": "input_too_large", "max_chars": _MAX_INPUT_CHARACTERS, "actual_chars": length}
        raise RpcError(INVALID_PARAMS, f"Input exceeds the maximum length of {_MAX_INPUT_CHARACTERS} characters.", data)


def _check(value: Any, shape: Any) -> None:
    kind: Any = shape if isinstance(shape, type) else str if isinstance(shape, tuple) else type(shape)
    if type(value) is not kind:
        raise refusal(f"Invalid request: invalid type: {_describe(value)}, expected {_EXPECTED[kind]}")
    if isinstance(shape, tuple) and value not in shape:
        raise unknown_variant(value, shape)
    if isinstance(shape, list):
        for member in value:
            _check(member, shape[0])
    if isinstance(shape, dict):
        for key, field_shape in shape.items():
            if (field := value.get(name := key.removesuffix("!"))) is not None:
                _check(field, field_shape)
            elif key.endswith("!"):
                raise refusal(f"Invalid request: missing field `{name}`")


def unknown_variant(word: str, known: tuple[str, ...] | list[str]) -> RpcError:
    choices = ", ".join(f"`{choice}`" for choice in known)
    return refusal(f"Invalid request: unknown variant `{word}`, expected one of {choices}")


def _describe(value: object) -> str:
    if isinstance(value, str):
        return f"string {json.dumps(value)}"
    if isinstance(value, int | float):
        kind = {bool: "boolean", int: "integer", float: "floating point"}[type(value)]
        return f"{kind} `{json.dumps(value)}`"
    return "null" if value is None else "map" if isinstance(value, dict) else "sequence"
