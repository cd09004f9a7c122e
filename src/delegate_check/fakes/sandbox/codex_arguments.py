"""The command line of codex, as version 0.177.3 reads it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.fakes.sandbox.command_line import (
    ANYTHING,
    NOT_EMPTY,
    CommandLine,
    Grammar,
    Option,
    read_command_line,
    switches,
)
from delegate_check.harness.program_endings import NotModelled

CURRENT_VERSION, OLD_VERSION = "0.177.3", "0.139.0"
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
BYPASS = "--dangerously-bypass-approvals-and-sandbox"
_SANDBOX_MODES = "read-only|workspace-write|danger-full-access"
_FEATURES = (
    "apps|browser_use|collab|computer_use|fast_mode|goals|hooks|image_generation|memories|multi_agent|plugins"
    "|shell_snapshot|shell_tool|skill_mcp_dependency_install|undo|unified_exec|view_image|web_search_request"
)
_BOOLEAN, _TEXT = "true|false", r"(?!(\d+|true|false)$).+"
_SETTINGS = {
    "approval_policy": r"never|on-request|on-failure|\{.*",
    "sandbox_mode": _SANDBOX_MODES,
    "model_reasoning_summary": "auto|concise|detailed|none",
    "model_verbosity": "low|medium|high",
    "web_search": "disabled|cached|indexed|live",
    "model|model_provider|model_reasoning_effort": _TEXT,
    "check_for_update_on_startup|hide_agent_reasoning|show_raw_agent_reasoning": _BOOLEAN,
    rf"features\.({_FEATURES})|sandbox_workspace_write\.network_access|(analytics|feedback)\.enabled": _BOOLEAN,
    r"developer_instructions|notify|service_tier|sandbox_workspace_write\.writable_roots": ANYTHING,
    r"(mcp_servers|model_providers|projects|shell_environment_policy)(\..+)?": ANYTHING,
}
"""The keys of `-c` that we know, and the values that codex accepts for them, as patterns."""
_BEFORE_RESUME, _AFTER_EXEC = ("codex", "exec"), ("exec", "resume")
_WITH_A_PROMPT, _SERVER = ("codex", "exec", "resume"), ("app-server",)
_USAGE = {
    "codex": "codex [OPTIONS] [PROMPT]\n       codex [OPTIONS] <COMMAND> [ARGS]",
    "exec": "codex exec [OPTIONS] [PROMPT]\n       codex exec [OPTIONS] <COMMAND> [ARGS]",
    "resume": "codex exec resume [OPTIONS] [SESSION_ID] [PROMPT]",
    "app-server": "codex app-server [OPTIONS] [COMMAND]",
    "login": "codex login [OPTIONS] [COMMAND]",
    "status": "codex login status [OPTIONS]",
    "mcp": "codex mcp [OPTIONS] <COMMAND>",
    "list": "codex mcp list [OPTIONS]",
}
_UNEXPECTED = "unexpected argument '{spelled}' found\n\n  tip: to pass '{spelled}' as a value, use '-- {spelled}'"


def _help(word: str) -> NoTurn:
    return NoTurn(f"it took `{word}` as a request for its help text", 0, stdout="Run Codex non-interactively\n")


def _usage_error(message: str, line: CommandLine) -> NoTurn:
    text = f"error: {message}\n\nUsage: {_USAGE[line.command]}\n\nFor more information, try '--help'.\n"
    return NoTurn(message.partition("\n")[0][:200], 2, stderr=text)


GRAMMAR = Grammar(
    "codex",
    options=[
        Option("--config -c", "value", repeatable=True),
        *(Option(name, "value", known=_FEATURES, repeatable=True) for name in ("--enable", "--disable")),
        Option("--model -m", "value", known=NOT_EMPTY, commands=_WITH_A_PROMPT),
        *switches("--help -h", "--strict-config"),
        *switches("--dangerously-bypass-hook-trust", f"{BYPASS} --yolo", commands=_WITH_A_PROMPT),
        Option("--ask-for-approval -a", "value", "on-request|never", commands=("codex",), conflicts=(BYPASS,)),
        *switches("--search", "--no-alt-screen", "--no-daemon", commands=("codex",)),
        Option("--version -V", commands=_BEFORE_RESUME),
        Option("--sandbox -s", "value", _SANDBOX_MODES, commands=_BEFORE_RESUME),
        Option("--cd -C", "value", NOT_EMPTY, commands=_BEFORE_RESUME),
        Option("--add-dir", "value", NOT_EMPTY, commands=_BEFORE_RESUME, repeatable=True),
        Option("--profile -p", "value", r"[^/]+", commands=_BEFORE_RESUME),
        Option(
            "--approve-for-me --not-so-yolo",
            commands=_BEFORE_RESUME,
            conflicts=(BYPASS, "--sandbox", "--ask-for-approval"),
        ),
        Option("--color", "value", "always|never|auto", commands=("exec",)),
        Option("--json --experimental-json", commands=(*_AFTER_EXEC, "list")),
        *switches("--skip-git-repo-check", "--ephemeral", commands=_AFTER_EXEC),
        *switches("--ignore-user-config", "--ignore-rules", commands=_AFTER_EXEC),
        Option("--output-last-message -o", "value", NOT_EMPTY, commands=_AFTER_EXEC),
        Option("--output-schema", "value", NOT_EMPTY, commands=_AFTER_EXEC),
        Option("--thread-source", "value", commands=_AFTER_EXEC),
        *switches("--last", "--all", commands=("resume",)),
        Option("--listen", "value", known="stdio://", commands=_SERVER, conflicts=("--stdio",)),
        *switches("--stdio", "--analytics-default-enabled", commands=_SERVER),
    ],
    absent=("--full-auto", "--approval-mode", "--quiet", "-q", "--output-format"),
    commands={
        ("codex", "exec"): "exec",
        ("codex", "e"): "exec",
        ("exec", "resume"): "resume",
        ("codex", "app-server"): "app-server",
        ("codex", "login"): "login",
        ("login", "status"): "status",
        ("codex", "mcp"): "mcp",
        ("mcp", "list"): "list",
    },
    other_commands={**dict.fromkeys(("codex", "app-server", "login", "mcp"), ANYTHING), "exec": "fork|review"},
    complaints={
        "unexpected": _UNEXPECTED,
        "misplaced": _UNEXPECTED,
        "no value": "a value is required for '{name}' but none was supplied",
        "needless value": "unexpected value '{value}' for '{name}' found; no more were expected",
        "bad value": "invalid value '{value}' for '{name}'\n  [possible values: {choices}]",
        "repeated": "the argument '{name}' cannot be used multiple times",
        "conflict": "the argument '{other}' cannot be used with '{name}'",
    },
    refuse=_usage_error,
    help=_help,
    version="",
)


@dataclass
class CodexArguments:
    command: str
    options: dict[str, str]
    positionals: list[str]
    settings: dict[str, str]
    """Those of `-c`."""

    @property
    def thread_id(self) -> str | None:
        named = self.command == "resume" and self.positionals and "--last" not in self.options
        return self.positionals[0] if named else None

    @property
    def prompt(self) -> str | None:
        prompts = self.positionals[1:] if self.thread_id is not None else self.positionals
        return prompts[-1] if prompts else None

    @property
    def sandbox_mode(self) -> str | None:
        if BYPASS in self.options:
            return "danger-full-access"
        implied = "workspace-write" if "--approve-for-me" in self.options else None
        return self.options.get("--sandbox") or implied or self.settings.get("sandbox_mode")


def parse_codex_arguments(argv: Sequence[str], version: str) -> CodexArguments:
    line = read_command_line(replace(GRAMMAR, version=f"codex-cli {version}"), argv)
    if line.command in ("codex", "login", "mcp"):
        raise NotModelled("codex without exec" if line.command == "codex" else f"the codex command {line.command}")
    if line.command == "exec" and "help" in line.positionals:
        raise _help("help")
    if extra := line.operands[{"resume": 2, "exec": 1}.get(line.command, 0) :]:
        raise _usage_error(f"unexpected argument '{extra[0]}' found", line)
    return CodexArguments(line.command, line.options, line.operands, _settings(line.values("--config")))


def _settings(overrides: list[str]) -> dict[str, str]:
    settings = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not (equals and key.strip()):
            raise _bad_setting(f"Error parsing -c overrides: Invalid override (missing '='): {override}")
        settings[key.strip()] = value.strip()
    for key, value in settings.items():
        accepted = next((values for keys, values in _SETTINGS.items() if re.fullmatch(keys, key)), None)
        if accepted is None:
            raise NotModelled(f"the codex setting {key[:40]}")
        # Quotes make a value text, so they matter only where it would otherwise be a number or a boolean.
        settings[key] = text = value.strip("\"'")
        if not (text or accepted == ANYTHING) or not re.fullmatch(
            accepted, value if accepted in (_BOOLEAN, _TEXT) else text, re.S
        ):
            raise _bad_setting(f"Error loading config.toml: invalid value `{value}` in `{key}`")
    return settings


def _bad_setting(message: str) -> NoTurn:
    return NoTurn(message.partition("\n")[0][:200], 1, stderr=f"{message}\n")
