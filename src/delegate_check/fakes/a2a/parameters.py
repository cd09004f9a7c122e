"""The parameters of requests, parsed as ProtoJSON is: either spelling of a name, null as absent, extras ignored."""

import re
from base64 import urlsafe_b64decode
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from .errors import Json, Refusal

STATES = (
    "unspecified",
    "submitted",
    "working",
    "completed",
    "failed",
    "canceled",
    "input_required",
    "rejected",
    "auth_required",
)
"""In the order of their protobuf numbers."""
_ROLES = ("unspecified", "user", "agent")


def state_name(state: str) -> str:
    return f"TASK_STATE_{state.upper()}"


def _enum(names: list[str]) -> BeforeValidator:
    """Accept an enum by name or by number. An unknown value counts as absent."""
    known = {key: name for number, name in enumerate(names) for key in (number, name) if number}
    return BeforeValidator(lambda value: known.get(value, "") if isinstance(value, str | int) else value)


def _timestamp(value: Any) -> Any:
    if not (isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)", value)):
        raise ValueError("a time is written as in RFC 3339, with `T` and a zone")
    return value


def _base64(text: str) -> str:
    """Protobuf accepts either base64 alphabet, with or without padding."""
    urlsafe_b64decode(text.encode() + b"=" * (4 - len(text.encode()) % 4))
    return text


Required = Annotated[str, Field(min_length=1)]
HistoryLength = Annotated[int, Field(ge=0)] | None


class Parameters(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None or name == "data"}

    @classmethod
    def read(cls, given: Any) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            malformed = error["type"].endswith(("_type", "_parsing", "value_error"))
            place = ".".join(map(str, error["loc"])) or "params"
            raise Refusal("INVALID_PARAMS", f"{place}: {error['msg']}", malformed=malformed) from None

    def as_json(self) -> Json:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Part(Parameters):
    text: str | None = None
    raw: Annotated[str, AfterValidator(_base64)] | None = None
    url: str | None = None
    data: Any = None
    metadata: Json | None = None
    filename: str = ""
    media_type: str = ""

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if len(self.model_fields_set & {"text", "raw", "url", "data"}) > 1:
            raise ValueError("a part holds only one of text, raw, url and data")
        return self


class Message(Parameters):
    message_id: Required
    context_id: str = ""
    task_id: str = ""
    role: Annotated[Required, _enum([f"ROLE_{role.upper()}" for role in _ROLES])]
    parts: Annotated[list[Part], Field(min_length=1)]
    metadata: Json | None = None
    extensions: list[str] = []
    reference_task_ids: list[str] = []


class Authentication(Parameters):
    scheme: Required
    credentials: str = ""


class PushConfig(Parameters):
    id: str = ""
    task_id: str = ""
    url: Required
    token: str = ""
    authentication: Authentication | None = None


class Configuration(Parameters):
    accepted_output_modes: list[str] = []
    task_push_notification_config: PushConfig | None = None
    history_length: HistoryLength = None
    return_immediately: StrictBool = False


class Send(Parameters):
    message: Message
    configuration: Configuration = Configuration()
    metadata: Json | None = None


class OneTask(Parameters):
    id: Required
    history_length: HistoryLength = None


class Listing(Parameters):
    context_id: str = ""
    status: Annotated[str, _enum([state_name(state) for state in STATES])] = ""
    page_size: Annotated[int, Field(ge=1, le=100)] = 50
    page_token: str = ""
    history_length: HistoryLength = None
    status_timestamp_after: Annotated[datetime, BeforeValidator(_timestamp)] | None = None
    include_artifacts: StrictBool = False


class PushConfigs(Parameters):
    task_id: Required


class OnePushConfig(PushConfigs):
    id: Required
