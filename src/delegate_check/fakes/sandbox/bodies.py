"""The request bodies of the All-in-One Sandbox API, with the fields and defaults that its SDK documents."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

WholeSeconds = Annotated[int, Field(gt=-(2**53), lt=2**53)]


class Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class NewSession(Body):
    id: str | None = None
    exec_dir: str | None = None
    no_change_timeout: WholeSeconds | None = None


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
    seconds: WholeSeconds | None = None
    max_wait_seconds: WholeSeconds | None = None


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
