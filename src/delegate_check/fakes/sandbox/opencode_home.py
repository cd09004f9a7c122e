"""What opencode's modes share: its ids, its settings, and the two commands that only report on them."""

import json
import posixpath
import re
import string
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, get_args

from delegate_check.fakes.sandbox.coding_cli import CodingCli, NoTurn
from delegate_check.fakes.sandbox.replies import HttpError, ShellCall, WriteCall
from delegate_check.fakes.sandbox.threads import Permission
from delegate_check.harness.programs import Invocation

VERSION = "1.19.5"
DEFAULT_MODEL = "fake/fake-model"
FIRST_BACKOFF_SECONDS = 2
FORBIDDEN = "The user has specified a rule which prevents you from using this specific tool call."
REJECTED = "The user rejected permission to use this specific tool call."
_PROVIDER_KEYS = {"ANTHROPIC_API_KEY": "Anthropic", "OPENAI_API_KEY": "OpenAI"}
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//.*|/\*(?s:.*?)(?:\*/|\Z)|,(?=\s*+[}\]])')


def new_id(cli: CodingCli, prefix: str) -> str:
    """Six bytes of time, which count down for a session, then fourteen random characters."""
    stamp = int(cli.clock.now() * 1000) * 0x1000 + 1
    tail = "".join(cli.choices.choices(string.digits + string.ascii_letters, k=14))
    return f"{prefix}_{(~stamp if prefix == 'ses' else stamp) % 2**48:012x}{tail}"


def data_home(invocation: Invocation) -> str:
    return invocation.env.get("XDG_DATA_HOME") or posixpath.join(invocation.env.get("HOME", "/"), ".local/share")


def is_retryable(error: HttpError) -> bool:
    return error.status == 429 or error.status >= 500


def fatal(message: str) -> NoTurn:
    return NoTurn(message, 1, stderr=f"\x1b[91m\x1b[1mError: \x1b[0m{message}\n")


def read_settings(invocation: Invocation, cwd: str) -> list[dict[str, Any]]:
    """Each source that is there, the weakest first."""
    env, texts = invocation.env, []
    config = env.get("XDG_CONFIG_HOME") or posixpath.join(env.get("HOME", "/"), ".config")
    names = ("opencode.json", "opencode.jsonc")
    paths = [*(f"{config}/opencode/{name}" for name in names), env.get("OPENCODE_CONFIG", ""), *names]
    for path in filter(None, paths):
        with suppress(OSError):
            texts.append(invocation.files.read(posixpath.join(cwd, path)).decode("utf-8-sig", errors="replace"))
    texts += [env.get("OPENCODE_CONFIG_CONTENT", ""), f'{{"permission": {env.get("OPENCODE_PERMISSION", "")}}}']
    sources = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            sources.append(json.loads(_COMMENT_OR_LAST_COMMA.sub(r"\1", text)))
    return [source for source in sources if isinstance(source, dict)]


def guarded_as(call: ShellCall | WriteCall, cwd: str) -> tuple[str, str]:
    """The permission that a call needs, and the text that its rules are matched against."""
    if isinstance(call, ShellCall):
        return "bash", call.command
    path = PurePosixPath(posixpath.normpath(posixpath.join(cwd, call.path)))
    if path.is_relative_to(cwd):
        return "edit", str(path.relative_to(cwd))
    return "external_directory", str(path.parent / "*")


def permission_for(
    call: ShellCall | WriteCall, settings: list[dict[str, Any]], cwd: str, agent: str | None
) -> Permission:
    """The last rule that matches wins. A command that does not need approval counts as one that the rules allow."""
    if isinstance(call, WriteCall) and agent == "plan":
        return "deny"
    name, target = guarded_as(call, cwd)
    action: Permission = "ask" if name == "external_directory" else "allow"
    for source in settings:
        for tool, rule in _as_patterns(source.get("permission")).items():
            for pattern, wanted in _as_patterns(rule).items():
                if fnmatchcase(name, tool) and (fnmatchcase(target, pattern) or f"{target} *" == pattern):
                    action = wanted if wanted in get_args(Permission) else action
    return "allow" if action == "ask" and isinstance(call, ShellCall) and not call.needs_approval else action


def _as_patterns(rule: object) -> dict[str, Any]:
    return rule if isinstance(rule, dict) else {"*": rule}


def configured_model(settings: list[dict[str, Any]]) -> str:
    return next((one["model"] for one in reversed(settings) if isinstance(one.get("model"), str)), DEFAULT_MODEL)


def print_models(invocation: Invocation, provider: str | None) -> None:
    """The fake's installation has one model, and that is the one in its settings."""
    model = configured_model(read_settings(invocation, invocation.cwd))
    if provider not in (None, model.partition("/")[0]):
        raise fatal(f"Provider not found: {provider}")
    invocation.write_stdout(f"{model}\n".encode(errors="replace"))


def print_credentials(invocation: Invocation) -> None:
    path = f"{data_home(invocation)}/opencode/auth.json".replace(f"{invocation.env.get('HOME', '~')}/", "~/", 1)
    text = f"┌  Credentials \x1b[90m{path}\n│\n└  0 credentials\n\n"
    if keys := [f"●  {name} \x1b[90m{key}\n│\n" for key, name in _PROVIDER_KEYS.items() if invocation.env.get(key)]:
        text += f"┌  Environment\n│\n{''.join(keys)}└  {len(keys)} environment variable{'s' * (len(keys) > 1)}\n\n"
    invocation.write_stderr(b"\x1b[0m\n")
    invocation.write_stdout(text.encode(errors="replace"))
