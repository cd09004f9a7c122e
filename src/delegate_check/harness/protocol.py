"""The JSON lines between the harness and a subject in another process. schemas/driver.json specifies them."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from delegate_check.contract import DelegationHandle

from .workers import MAX_FAILURE_CHARACTERS, Failure, Reply

PROTOCOL_VERSION = 1
MAX_LINE_BYTES = 16 * 2**20
_MAX_DEPTH = 100
_LOGS = "Logs belong on standard error."
_Model = TypeVar("_Model", bound=BaseModel)


class BadAnswer(Exception):
    """Says, as a sentence, what is wrong with a line."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _Answer(_Strict):
    id: int
    result: Any = None
    error: dict[str, Any] | None = None


class _Error(_Strict):
    message: str
    error_code: str | None = None
    type: str | None = None


class Declaration(_Strict):
    """What a driver answers to `start`."""

    protocol: int
    deadline_seconds: float = Field(default=3600.0, gt=0, le=7 * 24 * 3600)
    concurrent_dispatch: bool = False
    checks_settings: bool = False
    backend: str = ""
    hooks: list[Literal["cancel", "follow_up", "forget"]] = []


def call_line(number: int, method: str, params: Mapping[str, Any], *, to_driver: bool) -> bytes:
    if to_driver and "handle" in params:
        # A host stores these fields and no others.
        handle = {field.name: params["handle"].get(field.name) for field in fields(DelegationHandle)}
        # Each hook is a method of its own, and only `follow_up` has an argument.
        method = params["name"] if method == "hook" else method
        params = {"handle": handle, **dict(zip(["text"], params.get("arguments", ()), strict=False))}
    return json.dumps({"id": number, "method": method, "params": params}).encode() + b"\n"


def read_answer(line: bytes, open_calls: Mapping[int, str], *, from_driver: bool) -> tuple[int, Reply]:
    """`open_calls` has the method of each id. Only the result of `start` is checked here: claims judge the others."""
    answer = _checked(_Answer, _parsed(line), "")
    if answer.id not in open_calls:
        raise BadAnswer(f"No open call has the id {answer.id}. Each call is answered once.")
    if answer.error is None:
        is_declaration = from_driver and open_calls[answer.id] == "start"
        return answer.id, Reply("returned", _started(answer.result) if is_declaration else answer.result)
    if answer.result is not None:
        raise BadAnswer("An answer has `result` or `error`, not both.")
    if not from_driver:
        return answer.id, Reply("raised", failure=Failure(**answer.error))
    error = _checked(_Error, answer.error, "error.")
    failure = Failure(error.type or "Error", error.message[:MAX_FAILURE_CHARACTERS], error.error_code or None)
    return answer.id, Reply("raised", failure=failure)


def _parsed(line: bytes) -> dict[str, Any]:
    too_deep = BadAnswer(f"It is nested more than {_MAX_DEPTH} deep.")
    try:
        # Not pydantic's parser, which refuses the half emoji that cutting a string in JavaScript can leave.
        value = json.loads(line.decode("utf-8-sig"))
    except RecursionError:
        raise too_deep from None
    except UnicodeError:
        raise BadAnswer("It is not UTF-8.") from None
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise BadAnswer(f"An answer is one JSON object on one line. {_LOGS}")
    if "id" not in value:
        raise BadAnswer(f"It lacks the `id` of a call. {_LOGS}")
    level: list[Any] = [value]
    for _ in range(_MAX_DEPTH):
        below = (item for one in level for item in (one.values() if isinstance(one, dict) else one))
        if not (level := [item for item in below if isinstance(item, dict | list)]):
            return value
    raise too_deep


def _started(result: Any) -> dict[str, Any]:
    """As the guest of a Python executor would put it."""
    if not isinstance(result, dict) or "protocol" not in result:
        raise BadAnswer(f'The result of `start` names the version of the protocol: {{"protocol": {PROTOCOL_VERSION}}}.')
    if result["protocol"] != PROTOCOL_VERSION:
        raise BadAnswer(f"This delegate-check speaks only protocol {PROTOCOL_VERSION}.")
    return {"built": True, "declaration": _checked(Declaration, result, "result.").model_dump()}


def _checked(model: type[_Model], value: dict[str, Any], prefix: str) -> _Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        name = prefix + ".".join(map(str, problem["loc"]))[:100]
        if problem["type"] == "extra_forbidden":
            raise BadAnswer(f"`{name}` is no field. There are: {', '.join(model.model_fields)}.") from None
        raise BadAnswer(f"`{name}`: {problem['msg'].replace('a valid dictionary', 'an object')}.") from None
