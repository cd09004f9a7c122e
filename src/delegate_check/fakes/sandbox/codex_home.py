"""What codex reads from its home folder, and the two commands that only report on it."""

import json
import posixpath
import tomllib
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from delegate_check.fakes.sandbox.codex_arguments import CodexArguments
from delegate_check.fakes.sandbox.coding_cli import CodingCli, NoTurn
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation

DEFAULT_MODEL = "fake-model"


def new_uuid(cli: CodingCli) -> str:
    """Of version 7."""
    milliseconds, bits = int(cli.clock.now() * 1000), cli.choices.getrandbits
    return str(uuid.UUID(int=milliseconds << 80 | 7 << 76 | bits(12) << 64 | 2 << 62 | bits(62)))


def find_home(invocation: Invocation) -> str:
    home = invocation.env.get("CODEX_HOME")
    if not home:
        return posixpath.join(invocation.env.get("HOME", "/"), ".codex")
    path = posixpath.normpath(posixpath.join(invocation.cwd, home))
    if not invocation.files.exists(path):
        message = f'Error finding codex home: CODEX_HOME points to "{home}", but that path does not exist\n'
        raise NoTurn("CODEX_HOME does not exist", 1, stderr=message)
    return path


def read_config(invocation: Invocation, home: str, options: Mapping[str, str]) -> dict[str, Any]:
    """The keys of `config.toml`, under those of a profile."""
    names = [f"{options['--profile']}.config.toml"] if "--profile" in options else []
    config: dict[str, Any] = {}
    for name in [] if "--ignore-user-config" in options else ["config.toml", *names]:
        with suppress(OSError, ValueError):
            config |= tomllib.loads(invocation.files.read(posixpath.join(home, name)).decode())
    return config


def model_warning(model: str) -> str | None:
    consequence = "Defaulting to fallback metadata; this can degrade performance and cause issues."
    return None if model.startswith("gpt-") else f"Model metadata for `{model}` not found. {consequence}"


def print_login_status(invocation: Invocation) -> None:
    """The fake stands for an installation that works, so it is logged in."""
    invocation.write_stderr(b"API key configured - sk-fake0***00000\n")
    invocation.write_stderr(b"Authentication is checked when you send a request.\n")


def has_mcp_servers(config: Mapping[str, Any]) -> bool:
    return any(key.partition(".")[0] == "mcp_servers" and value not in ({}, "{}") for key, value in config.items())


def print_mcp_servers(invocation: Invocation, home: str, arguments: CodexArguments) -> None:
    config = read_config(invocation, home, arguments.options)
    if has_mcp_servers(arguments.settings):
        raise NotModelled("codex mcp list with servers from -c")
    servers = [_mcp_server(name, server) for name, server in sorted(config.get("mcp_servers", {}).items())]
    if "--json" in arguments.options:
        text = json.dumps(servers, indent=2)
    else:
        text = (
            _table(servers) if servers else "No MCP servers configured yet. Try `codex mcp add my-tool -- my-command`."
        )
    invocation.write_stdout(f"{text}\n".encode())


def _mcp_server(name: str, server: object) -> dict[str, Any]:
    if not isinstance(server, dict) or server.keys() - {"args"} != {"command"}:
        raise NotModelled("codex mcp list with a server that has more than a command and its arguments")
    transport = {"type": "stdio", "command": server["command"], "args": server.get("args", [])}
    return {
        "name": name,
        "enabled": True,
        "disabled_reason": None,
        "transport": {**transport, "env": None, "env_vars": [], "cwd": None},
        "startup_timeout_sec": None,
        "tool_timeout_sec": None,
        "auth_status": "unsupported",
    }


def _table(servers: list[dict[str, Any]]) -> str:
    rows = [["Name", "Command", "Args", "Env", "Cwd", "Status", "Auth"]]
    for server in servers:
        command, words = str(server["transport"]["command"]), " ".join(map(str, server["transport"]["args"]))
        rows.append([server["name"], command, words or "-", "-", "-", "enabled", "Unsupported"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)) for row in rows)
