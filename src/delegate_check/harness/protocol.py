"""The JSON lines between the harness and a subject in another process. See docs/any-language.md."""

from typing import Any

from pydantic import BaseModel, ConfigDict

PROTOCOL_VERSION = 1
MAX_LINE_BYTES = 16 * 1024 * 1024


class Call(BaseModel):
    """One line on the driver's standard input. Calls may overlap."""

    id: int
    method: str
    params: dict[str, Any]


class Error(BaseModel):
    """A call that raised. With a non-empty `error_code` it is a structured failure."""

    message: str
    error_code: str | None = None
    type: str = "Error"
    place: str = ""
    printed: str = ""


class Answer(BaseModel):
    """One line on the driver's standard output: the `result` of the call with that `id`, or its `error`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    id: int
    result: Any = None
    error: Error | None = None
