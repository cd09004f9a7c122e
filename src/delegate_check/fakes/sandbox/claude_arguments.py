"""The command line of `claude -p`, as version 2.1.358 reads it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.harness.program_endings import NotModelled

VERSION = "2.1.358"
BYPASS = "--dangerously-skip-permissions"
_ALIASES = {
    "-c": "--continue",
    "-d": "--debug",
    "-h": "--help",
    "-n": "--name",
    "-p": "--print",
    "-r": "--resume",
    "-v": "--version",
    "-w": "--worktree",
    "--allowed-tools": "--allowedTools",
    "--disallowed-tools": "--disallowedTools",
}
_LISTS = {"--add-dir", "--allowedTools", "--betas", "--disallowedTools", "--tools"}
_WITH_VALUE = {
    *_LISTS,
    *("--agent", "--agents", "--append-system-prompt", "--append-system-prompt-file", "--autocompact", "--effort"),
    *("--input-format", "--max-budget-usd", "--max-thinking-tokens", "--max-turns", "--model", "--name"),
    *("--output-format", "--permission-mode", "--permission-prompt-tool", "--permission-prompts", "--session-id"),
    *("--setting-sources", "--system-prompt", "--system-prompt-file", "--system-prompt-snapshot", "--task-budget"),
    *("--thinking", "--thinking-display"),
}
_SWITCHES = {
    *(BYPASS, "--allow-account-switch", "--allow-dangerously-skip-permissions", "--await-initialize", "--bare"),
    *("--continue", "--disable-slash-commands", "--exclude-dynamic-system-prompt-sections", "--fork-session"),
    *("--forward-subagent-text", "--include-hook-events", "--include-partial-messages", "--no-chrome", "--print"),
    *("--no-session-persistence", "--replay-user-messages", "--safe-mode", "--strict-mcp-config", "--verbose"),
}
NOT_MODELLED = {
    *("--ax-screen-reader", "--background", "--bg", "--brief", "--chrome", "--cloud", "--debug", "--debug-file"),
    *("--desktop", "--environment", "--fallback-model", "--file", "--from-pr", "--ide", "--json-schema"),
    *("--mcp-config", "--plugin-dir", "--plugin-url", "--prompt-suggestions", "--remote-control", "--restricted"),
    *("--remote-control-session-name-prefix", "--resume-drops-turn", "--resume-session-at", "--sdk-url"),
    *("--session-mirror", "--settings", "--teleport", "--tmux", "--worktree"),
}
_COMMANDS = {"agents", "auth", "doctor", "install", "mcp", "plugin", "setup-token", "update"}
_CHOICES = {
    "--input-format": ("text", "stream-json"),
    "--output-format": ("text", "json", "stream-json"),
    "--permission-mode": ("acceptEdits", "auto", "bypassPermissions", "manual", "dontAsk", "plan"),
}


@dataclass
class ClaudeArguments:
    options: dict[str, str] = field(default_factory=dict)
    """By long name. A switch has an empty value, and the values of a list are joined by commas."""
    positionals: list[str] = field(default_factory=list)
    swallowed: tuple[str, str] | None = None
    """A list option, and a later value of it that reads like a prompt."""

    def listed(self, name: str) -> list[str]:
        """Commas and spaces separate tools, except within a rule's brackets."""
        return re.findall(r"(?:\([^)]*\)|[^,\s])+", self.options.get(name, ""))

    def limit(self, name: str) -> float:
        try:
            return float(self.options.get(name, "inf"))
        except ValueError:
            raise NotModelled(f"a value of {name} that is no number") from None


def parse_claude_arguments(argv: Sequence[str]) -> ClaudeArguments:
    parsed = ClaudeArguments()
    words = list(reversed(argv[1:]))
    while words and (word := words.pop()) != "--":
        if _is_option(word):
            _add_option(parsed, word, words)
        else:
            parsed.positionals.append(word)
    if "--print" not in parsed.options and _COMMANDS.intersection(parsed.positionals[:1]):
        raise NotModelled(f"claude {parsed.positionals[0]}")
    parsed.positionals += reversed(words)
    options = parsed.options
    streams_output = options.get("--output-format") == "stream-json"
    if options.get("--input-format") == "stream-json" and not streams_output:
        raise refusal("Error: --input-format=stream-json requires output-format=stream-json.")
    if streams_output and "--verbose" not in options:
        raise refusal("Error: When using --print, --output-format=stream-json requires --verbose")
    if "--session-id" in options and {"--continue", "--resume"} & options.keys() and "--fork-session" not in options:
        raise refusal("Error: --session-id with --continue or --resume also needs --fork-session.")
    return parsed


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _add_option(parsed: ClaudeArguments, word: str, words: list[str]) -> None:
    spelled, attached, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
    name = _ALIASES.get(spelled, spelled)
    if name == "--help":
        raise NoTurn(f"it took `{word}` as a request for its help text", 0, stdout="Usage: claude [options] [prompt]\n")
    if name == "--version":
        raise NoTurn("", 0, stdout=f"{VERSION} (Claude Code)\n")
    if name in NOT_MODELLED:
        raise NotModelled(f"the claude option {name}")
    if name in _SWITCHES and attached and spelled != name:
        words.append(f"-{value}")
    elif name not in (*_WITH_VALUE, "--resume") and (attached or name not in _SWITCHES):
        raise refusal(f"error: unknown option '{word}'")
    elif name in _WITH_VALUE and not attached:
        if not words:
            raise refusal(f"error: option '{name} <{name.rpartition('-')[2]}>' argument missing")
        value = words.pop()
        while name in _LISTS and words and not _is_option(words[-1]):
            if re.match(r"[^(]* (?!mcp__)[a-z]", words[-1]):
                parsed.swallowed = (name, words[-1])
            value += f",{words.pop()}"
    elif name == "--resume" and not attached and words and not _is_option(words[-1]):
        value = words.pop()
    if name in _CHOICES and value not in _CHOICES[name] and (name, value) != ("--permission-mode", "default"):
        option, choices = f"{name} <{name.rpartition('-')[2]}>", ", ".join(_CHOICES[name])
        raise refusal(f"error: option '{option}' argument '{value}' is invalid. Allowed choices are {choices}.")
    parsed.options[name] = f"{parsed.options[name]},{value}" if name in _LISTS & parsed.options.keys() else value


def refusal(message: str) -> NoTurn:
    return NoTurn(message.partition("\n")[0][:200].rstrip("."), 1, stderr=f"{message}\n")
