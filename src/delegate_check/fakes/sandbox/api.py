"""What the sandbox's groups of routes have in common: the envelope of a reply, ids and paths."""

import posixpath
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from random import Random
from typing import Any

from delegate_check.fakes.sandbox.bodies import Body
from delegate_check.fakes.sandbox.shell.context import Context
from delegate_check.fakes.sandbox.shell.machine import Machine
from delegate_check.harness.service import Response

HOME = "/home/gem"
IDLE_SECONDS = 3600
"""A session that has not been used for this long expires."""

Routes = dict[str, tuple[type[Body], Callable[[Any], Awaitable[Response]]]]
"""By method and path. A `{name}` in the path is a field of the body."""


class Refusal(Exception):
    """`rule` is for the timeline: why the real server answers so."""

    def __init__(self, status: int, message: str, rule: str = "") -> None:
        self.status, self.message, self.rule = status, message, rule or f"{message}."


def reply(
    data: Any, message: str = "Operation successful", status: int = 200, *, success: bool = True, **fields: Any
) -> Response:
    return Response.json(status, {"success": success, "message": message, "data": data, "hint": None}, **fields)


def brief(text: str) -> str:
    line = " ".join(text[:400].split())
    return line if len(line) <= 60 else f"{line[:59]}…"


def new_id(choices: Random) -> str:
    return str(uuid.UUID(int=choices.getrandbits(128), version=4))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat()


def existing_directory(machine: Machine, name: str | None) -> str | None:
    path = posixpath.normpath(posixpath.join(HOME, (name or "").removeprefix("~/").removeprefix("~")))
    try:
        return path if name and machine.files.is_directory(path) else None
    except OSError:
        return None


def login(machine: Machine, cwd: str) -> Context:
    """The state in which the sandbox's user starts a shell."""
    variables = {"HOME": HOME, "PWD": cwd, "PATH": "/usr/local/bin:/usr/bin:/bin", "USER": "gem"}
    return Context(machine, cwd, variables, set(variables))
