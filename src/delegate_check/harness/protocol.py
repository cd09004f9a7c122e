"""The JSON lines between the harness and a subject in another process. schemas/driver.json specifies them."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from delegate_check.contract import DelegationHandle

from .workers import MAX_FAILURE_CHARACTERS, Failure, Reply

PROTOCOL_VERSION = 1
"""The oldest that we speak, which `start` names so that a driver of that version can insist on it."""
_VERSIONS = (1, 2)
MAX_LINE_BYTES = 16 * 2**20
_MAX_DEPTH = 100
_MAX_PLACE_CHARACTERS = 300
_LOGS = "Logs belong on standard error."
_Model = TypeVar("_Model", bound=BaseModel)


class BadAnswer(Exception):
    """Says, as a sentence, what is wrong with a line."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, use_attribute_docstrings=True)


class _Answer(_Strict):
    id: int
    result: Any = None
    error: dict[str, Any] | None = None


class Error(_Strict):
    """The call raised."""

    message: str
    """What a log would show, causes included. It is searched for secrets."""
    error_code: str | None = None
    """If not empty, this is a structured failure."""
    type: str | None = None
    """The name of the error's type, for reports."""
    place: str | None = None
    """Where in the subject's own code it was raised, such as `ask (client.ts:12)`."""
    details: str | None = None
    """What the error's own fields hold, as text. The worker's reason may be here. It is never shown."""

    def as_failure(self) -> Failure:
        kind, message = self.type or "Error", self.message[:MAX_FAILURE_CHARACTERS]
        place = (self.place or "")[:_MAX_PLACE_CHARACTERS]
        details = (self.details or "")[:MAX_FAILURE_CHARACTERS]
        return Failure(kind, message, self.error_code or None, place, f"{kind}: {message}", details)


def call_line(number: int, method: str, params: Mapping[str, Any], *, to_driver: bool) -> bytes:
    if to_driver and "handle" in params:
        # A host stores these fields and no others.
        handle = {field.name: params["handle"].get(field.name) for field in fields(DelegationHandle)}
        # Each hook is a method of its own, and only `follow_up` has an argument.
        method = params["name"] if method == "hook" else method
        params = {"handle": handle, **dict(zip(["text"], params.get("arguments", ()), strict=False))}
    return json.dumps({"id": number, "method": method, "params": params}).encode() + b"\n"


def read_answer(line: bytes, open_calls: Mapping[int, str], *, from_driver: bool) -> tuple[int, Reply]:
    """`open_calls` has the method of each id. Of the results, only the version in that of `start` is checked here."""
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
    return answer.id, Reply("raised", failure=_checked(Error, answer.error, "error.").as_failure())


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
    if not isinstance(result, dict) or "protocol" not in result:
        raise BadAnswer(f'The result of `start` names the version of the protocol: {{"protocol": {_VERSIONS[-1]}}}.')
    if result["protocol"] not in _VERSIONS:
        raise BadAnswer(f"This delegate-check speaks only protocols {' and '.join(map(str, _VERSIONS))}.")
    # An executor's driver need not say that it has built its adapter, and a Python guest does.
    return {"built": True, **result} if result.get("kind", "executor") == "executor" else result


def _checked(model: type[_Model], value: dict[str, Any], prefix: str) -> _Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        name = prefix + ".".join(map(str, problem["loc"]))[:100]
        if problem["type"] == "extra_forbidden":
            raise BadAnswer(f"`{name}` is no field. There are: {', '.join(model.model_fields)}.") from None
        raise BadAnswer(f"`{name}`: {problem['msg'].replace('a valid dictionary', 'an object')}.") from None
