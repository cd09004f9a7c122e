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
    async_mode: bool = False
    timeout: float | None = None
    strict: bool | None = False
    hard_timeout: float | None = None
    truncate: bool = True


class OfSession(Body):
    id: str


class Wait(OfSession):
    seconds: WholeSeconds | None = None
    max_wait_seconds: WholeSeconds | None = None


class Write(OfSession):
    input: str
    press_enter: bool


class Update(OfSession):
    no_change_timeout: WholeSeconds | None = None


class NewBashSession(Body):
    session_id: str | None = None
    exec_dir: str | None = None
    snapshot_path: str | None = None


class BashExec(Body):
    command: str
    session_id: str | None = None
    exec_dir: str | None = None
    env: dict[str, str] | None = None
    async_mode: bool = False
    timeout: float | None = None
    hard_timeout: float | None = None
    max_output_length: int = 50_000


class OfBashSession(Body):
    session_id: str


class BashOutput(OfBashSession):
    offset: int = 0
    stderr_offset: int = 0
    wait: bool = False
    wait_timeout: float = 30.0


class BashWrite(OfBashSession):
    input: str
    command_id: str | None = None


class BashKill(OfBashSession):
    signal: str = "SIGTERM"


class Download(Body):
    path: str
    change_policy: Literal["ignore", "abort"] = "ignore"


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
