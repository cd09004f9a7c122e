"""An issue's flat map of metadata."""

import re
from typing import Any

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import Issue
from ..wire import Refusal, count, decode_object, go_number, is_number, reply

MAX_KEYS, MAX_BYTES = 50, 8192
_KEY = re.compile(r"^[a-zA-Z_][a-zA-Z0-9_.-]{0,63}$")


def holds(issue: Issue, key: str, value: Any) -> bool:
    stored = issue.metadata.get(key)
    return bool(stored == value) and isinstance(stored, bool) == isinstance(value, bool)


def _primitive(value: Any, error: str) -> Any:
    if is_number(value):
        return go_number(value)
    if not isinstance(value, str | bool):
        raise Refusal(400, error)
    return value


def _check_key(key: str, context: str = "") -> str:
    if not key:
        raise Refusal(400, f"{context}key is required")
    if not _KEY.fullmatch(key):
        raise Refusal(400, f"{context}key must match {_KEY.pattern}")
    return key


def parse_filter(text: str) -> dict[str, Any]:
    error = "metadata filter values must be primitives (string, number, bool)"
    pairs = decode_object(text, "metadata filter must be a JSON object").items()
    return {_check_key(key, "metadata filter "): _primitive(value, error) for key, value in pairs}


def _stored_bytes(metadata: dict[str, Any]) -> int:
    """Close to the size of PostgreSQL's jsonb: a header, then eight bytes of offsets for each pair."""
    sizes = (len(value.encode()) if isinstance(value, str) else 8 * is_number(value) for value in metadata.values())
    return 8 + sum(8 + len(key) for key in metadata) + sum(sizes)


def read(call: EndpointCall) -> Response:
    issue = call.issue()
    return reply(200, call.render.record(metadata=dict(sorted(issue.metadata.items()))), _summary(call, issue))


def put(call: EndpointCall) -> Response:
    key = _check_key(call.path["key"])
    body = call.body({"value": object})
    if "value" not in body:
        raise Refusal(400, "value is required", 'The body is an object such as {"value": "text"}.')
    if body["value"] is None:
        raise Refusal(400, "value cannot be null (use DELETE to remove a key)")
    value = _primitive(body["value"], "value must be a primitive: string, number, or bool")
    issue = call.issue()
    if key not in issue.metadata and len(issue.metadata) >= MAX_KEYS:
        raise Refusal(400, f"metadata cannot exceed {MAX_KEYS} keys")
    if isinstance(value, str) and "\0" in value:
        raise Refusal(500, "failed to set metadata key", "Multica's database refuses the character U+0000.")
    metadata = issue.metadata | {key: value}
    if _stored_bytes(metadata) > MAX_BYTES:
        raise Refusal(400, "metadata exceeds the 8KB size limit")
    return _write(call, issue, metadata, differs=not holds(issue, key, value))


def delete(call: EndpointCall) -> Response:
    key = _check_key(call.path["key"])
    issue = call.issue()
    metadata = {name: value for name, value in issue.metadata.items() if name != key}
    return _write(call, issue, metadata, differs=key in issue.metadata)


def _write(call: EndpointCall, issue: Issue, metadata: dict[str, Any], *, differs: bool) -> Response:
    call.workspace.touch(issue, {"metadata": metadata}, revision=differs, activity=differs)
    if not differs:
        call.note("The metadata stayed the same, but Multica moved the issue's `updated_at` all the same.")
    body = call.render.record(issue_revision=issue.revision, metadata=dict(sorted(metadata.items())))
    return reply(200, body, _summary(call, issue))


def _summary(call: EndpointCall, issue: Issue) -> str:
    return f"{call.workspace.identifier(issue)} has {count(len(issue.metadata), 'metadata key')}"
