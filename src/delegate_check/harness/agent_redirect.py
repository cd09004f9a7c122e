"""On loopback, has a Python subject start our fake where it names a real coding agent by its path or its package."""

import os
import subprocess
from typing import Any

from .launchers import PROGRAM_OF_PACKAGE, find_agent
from .programs import FAKES_VARIABLE


def redirect_agents() -> None:
    if not (folder := os.environ.get(FAKES_VARIABLE)):
        return
    programs = set(PROGRAM_OF_PACKAGE.values()).intersection(os.listdir(folder))
    execute_child = subprocess.Popen._execute_child  # type: ignore[attr-defined]

    def execute_fake(popen: Any, *values: Any) -> Any:
        given = arguments_by_name(execute_child, values)
        if found := find_agent(*command_of(given), programs):
            (name, *arguments), env = found
            given |= {"args": [os.path.join(folder, name), *arguments], "env": env, "executable": None}
        return execute_child(popen, *given.values())

    subprocess.Popen._execute_child = execute_fake  # type: ignore[attr-defined]


def arguments_by_name(execute_child: Any, values: tuple[Any, ...]) -> dict[str, Any]:
    """The parameters of `Popen._execute_child` differ between versions of Python."""
    code = execute_child.__code__
    return dict(zip(code.co_varnames[1 : code.co_argcount], values, strict=True))


def command_of(given: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    args, env = given["args"], os.environ if given["env"] is None else given["env"]
    argv = [os.fsdecode(word) for word in ([args] if isinstance(args, str | bytes | os.PathLike) else args)]
    argv = ["/bin/sh", "-c", *argv] if given["shell"] else argv
    argv[0] = os.fsdecode(given["executable"] or argv[0])
    return argv, {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
