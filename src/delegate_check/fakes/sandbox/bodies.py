"""The request bodies of the All-in-One Sandbox API, with the fields and defaults that its SDK documents."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class NewSession(Body):
    id: str | None = None
    exec_dir: str | None = None
    no_change_timeout: int | None = None


class Exec(NewSession):
    command: str
    async_mode: bool | None = False
    timeout: float | None = None
    strict: bool | None = False
    hard_timeout: float | None = None
    truncate: bool | None = True


class OfSession(Body):
    id: str


class Wait(OfSession):
    seconds: int | None = None
    max_wait_seconds: int | None = None


class ReadFile(Body):
    file: str
    start_line: int | None = None
    end_line: int | None = None


class WriteFile(Body):
    file: str
    content: str
    encoding: Literal["utf-8", "base64", "raw"] | None = "utf-8"
    append: bool | None = False
    leading_newline: bool | None = False
    trailing_newline: bool | None = False
