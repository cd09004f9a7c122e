"""The command line of `claude -p`, as version 2.1.358 reads it."""

import json
import math
import posixpath
import re
from dataclasses import dataclass, replace

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.fakes.sandbox.command_line import Grammar, Option, read_command_line, switches
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation

VERSION = "2.1.358"
KEY_SOURCE = "ANTHROPIC_API_KEY"
BYPASS = "--dangerously-skip-permissions"
_LISTS = (
    *("--add-dir", "--allowedTools --allowed-tools", "--betas", "--disallowedTools --disallowed-tools"),
    *("--mcp-config", "--tools"),
)
_TEXTS = (
    *("--agent", "--agents", "--append-subagent-system-prompt", "--append-system-prompt", "--effort", "--model"),
    *("--append-system-prompt-file", "--name -n", "--permission-prompt-tool", "--session-id", "--system-prompt"),
    *("--system-prompt-file", "--workload", "--fallback-model", "--json-schema", "--managed-settings", "--settings"),
)
_SOURCE = r"\s*(user|project|local)\s*"
_NUMBER, _PLAIN_NUMBER_OR_WORD = r"-?\d+(\.\d+)?", r"-?\d+(\.\d+)?|[a-z]+"
_ACCEPTED = {
    "--input-format": "text|stream-json",
    "--output-format": "text|json|stream-json",
    "--permission-prompts": "host|none",
    "--project-config-root": "/.*",
    "--setting-sources": f"({_SOURCE}(,{_SOURCE})*)?",
    "--system-prompt-snapshot": "on|off",
    "--thinking": "enabled|adaptive|disabled",
    "--thinking-display": "summarized|omitted|highlights",
}
_ACCEPTED_NUMBERS = {
    "--max-budget-usd": r"(?=.*[1-9])[\d.]+",
    "--max-thinking-tokens": _NUMBER,
    "--max-turns": _NUMBER,
    "--task-budget": r"[1-9]\d*",
}
_NEEDS_STREAMS = {
    "--await-initialize": ("--input-format",),
    "--forward-subagent-text": ("--output-format",),
    "--include-partial-messages": ("--output-format",),
    "--replay-user-messages": ("--input-format", "--output-format"),
}
_BUILT_IN_AGENTS = ("", "claude", "Explore", "general-purpose", "Plan", "statusline-setup")


def refusal(message: str) -> NoTurn:
    return NoTurn(message.partition("\n")[0][:200].rstrip("."), 1, stderr=f"{message}\n")


def swallowed_advice(option: str, words: str) -> str:
    advice = f"put a prompt before {option}, or after -- on its own"
    return f'"{words}" was read as a value of {option}, not as a prompt · {advice}'


def _help_text() -> str:
    """Callers search it for an option before they use one."""
    options = sorted(", ".join(sorted(option.names.split(), key=len)) for option in GRAMMAR.options)
    return "Usage: claude [options] [command] [prompt]\n\nOptions:\n" + "".join(f"  {names}\n" for names in options)


GRAMMAR: Grammar = Grammar(
    "claude",
    options=[
        *switches(BYPASS, "--allow-account-switch", "--allow-dangerously-skip-permissions", "--bare", "--continue -c"),
        *switches("--debug-to-stderr", "--disable-slash-commands", "--enable-auto-mode", "--fork-session", "--help -h"),
        *switches("--exclude-dynamic-system-prompt-sections", "--include-hook-events", "--init", "--no-chrome"),
        *switches("--no-session-persistence", "--print -p", "--safe-mode", "--strict-mcp-config", "--verbose"),
        *switches("--version -v", *_NEEDS_STREAMS),
        *(Option(names, "list") for names in _LISTS),
        *(Option(names, "value") for names in _TEXTS),
        *(Option(name, "value", values) for name, values in _ACCEPTED.items()),
        *(Option(name, "value", values, _PLAIN_NUMBER_OR_WORD) for name, values in _ACCEPTED_NUMBERS.items()),
        Option("--autocompact", "value", r"\w{3,}|\dM", known=r"auto|\d|[1-9]\d\d(k|\d{3,})?|[1-9]M"),
        Option(
            "--permission-mode", "value", "acceptEdits|auto|bypassPermissions|manual|dontAsk|plan", hidden="default"
        ),
        Option("--resume -r", "optional value"),
    ],
    absent=("--cwd", "--json", "--yes", "-m"),
    commands={},
    other_commands={
        "claude": "accept-program|agents|attach|auth|auto-mode|doctor|gateway|import|install|kill|logs|mcp|plugins?"
        "|purge|respawn|rm|setup-token|stop|ultrareview|update|upgrade"
    },
    complaints={
        "unexpected": "unknown option '{word}'",
        "needless value": "unknown option '{word}'",
        "no value": "option '{name} <{kind}>' argument missing",
        "bad value": "option '{name} <{kind}>' argument '{value}' is invalid. Allowed choices are {choices}.",
    },
    refuse=lambda complaint, _: refusal(f"error: {complaint}"),
    help=lambda word: NoTurn(f"it took `{word}` as a request for its help text", 0, stdout=_help_text()),
    version=f"{VERSION} (Claude Code)",
    value_may_look_like_option=True,
    all_repeatable=True,
)


@dataclass
class ClaudeArguments:
    options: dict[str, str]
    """By long name. A switch has an empty value, and the values of a list are joined by commas."""
    positionals: list[str]
    swallowed: tuple[str, str] | None
    """A list option, and a later value of it that reads like a prompt."""
    mcp_configs: list[str]
    schema: object
    """Of `--json-schema`, or None."""

    def listed(self, name: str) -> list[str]:
        """Commas and spaces separate tools, except within a rule's brackets."""
        return re.findall(r"(?:\([^)]*\)|[^,\s])+", self.options.get(name, ""))

    def limit(self, name: str) -> float:
        """0 means none."""
        return float(self.options.get(name, 0)) or math.inf


def parse_claude_arguments(invocation: Invocation) -> ClaudeArguments:
    argv = invocation.argv
    if list(argv[1:3]) == ["auth", "status"] and set(argv[3:]) <= {"--json", "--text"}:
        status = {"loggedIn": True, "authMethod": "api_key", "apiProvider": "firstParty", "apiKeySource": KEY_SOURCE}
        text = f"API key: {KEY_SOURCE}" if "--text" in argv else json.dumps(status, indent=2)
        raise NoTurn("", 0, stdout=f"{text}\n")
    if list(argv[1:]) in (["--help"], ["-h"]):  # No prompt was mistaken for it, so there is nothing to note.
        raise NoTurn("", 0, stdout=_help_text())
    # With `-p`, a word such as `update` is the prompt.
    line = read_command_line(replace(GRAMMAR, other_commands={}) if {"-p", "--print"} & set(argv) else GRAMMAR, argv)
    options, swallowed = line.options, None
    for name in (names.split()[0] for names in _LISTS):
        if values := line.values(name):
            options[name] = ",".join(values)
            prompts = [(name, value) for value in values[1:] if re.match(r"[^({]* (?!mcp__)[a-z]", value)]
            swallowed = prompts[-1] if prompts else swallowed
    _check_combinations(options)
    _check_files(options, invocation)
    _check_agents(options, invocation)
    try:
        schema = json.loads(options.get("--json-schema") or "null")
    except (ValueError, RecursionError):
        raise refusal("Error: --json-schema is not valid JSON") from None
    return ClaudeArguments(options, line.operands, swallowed, line.values("--mcp-config"), schema)


def _check_combinations(options: dict[str, str]) -> None:
    streams = {name for name in ("--input-format", "--output-format") if options.get(name) == "stream-json"}
    if streams == {"--input-format"}:
        raise refusal("Error: --input-format=stream-json requires output-format=stream-json.")
    if "--output-format" in streams and "--verbose" not in options:
        raise refusal("Error: When using --print, --output-format=stream-json requires --verbose")
    for name, needed in _NEEDS_STREAMS.items():
        if name in options and not streams.issuperset(needed):
            raise refusal(f"Error: {name} requires {' and '.join(f'{option}=stream-json' for option in needed)}.")
    if options.get("--session-id") and {"--continue", "--resume"} & options.keys() and "--fork-session" not in options:
        raise refusal("Error: --session-id with --continue or --resume also needs --fork-session.")


def _check_files(options: dict[str, str], invocation: Invocation) -> None:
    for name in ("--system-prompt-file", "--append-system-prompt-file"):
        if options.get(name):
            _read(invocation, name, options[name])
    if not invocation.files.exists(options.get("--project-config-root", "/")):
        raise refusal("Error: --project-config-root is not an existing directory that this user can list")


def _check_agents(options: dict[str, str], invocation: Invocation) -> None:
    text = "{}" if "--safe-mode" in options else options.get("--agents") or "{}"
    try:
        agents = json.loads(text if text.lstrip().startswith(("{", "[")) else _read(invocation, "--agents", text))
    except (ValueError, RecursionError):
        agents = None
    if not isinstance(agents, dict) or not all(map(_is_agent, agents.values())):
        raise refusal("Error: Invalid --agents configuration: each agent needs a description and a prompt, in JSON")
    if options.get("--agent", "") not in (*_BUILT_IN_AGENTS, *agents):
        raise NotModelled(
            f"the agent {options['--agent'][:40]}, which claude refuses unless a file of yours defines it"
        )


def _is_agent(agent: object) -> bool:
    return isinstance(agent, dict) and all(isinstance(agent.get(key), str) for key in ("description", "prompt"))


def _read(invocation: Invocation, option: str, name: str) -> bytes:
    path = posixpath.normpath(posixpath.join(invocation.cwd, name))
    try:
        return invocation.files.read(path)
    except OSError:
        raise refusal(f"Error: {option} file not found: {path}") from None
