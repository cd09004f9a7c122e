"""The command line of `opencode run`, as version 1.19.5 reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.harness.program_endings import NotModelled

VERSION = "1.19.5"
_HELP = "opencode run [message..]\n"
_ALIASES = {
    "-c": "--continue",
    "-f": "--file",
    "-h": "--help",
    "-i": "--interactive",
    "-m": "--model",
    "-p": "--password",
    "-s": "--session",
    "-u": "--username",
    "-v": "--version",
}
_WITH_VALUE = {"--agent", "--dir", "--format", "--log-level", "--model", "--port", "--session", "--title", "--variant"}
_SWITCHES = {"--auto", "--continue", "--dangerously-skip-permissions", "--print-logs", "--pure"}
_NOT_MODELLED = {"--attach", "--command", "--file", "--fork", "--interactive", "--password", "--thinking", "--username"}


@dataclass
class OpencodeArguments:
    options: dict[str, str] = field(default_factory=dict)
    """By long name. A switch has an empty value."""
    message: list[str] = field(default_factory=list)


def parse_opencode_arguments(argv: Sequence[str]) -> OpencodeArguments:
    parsed = OpencodeArguments()
    words = list(reversed(argv[1:]))
    positionals = []
    while words and (word := words.pop()) != "--":
        if word.startswith("-") and word != "-":
            _add_option(parsed, word, words)
        else:
            positionals.append(word)
    if positionals[:1] != ["run"]:
        raise NotModelled("opencode without run")
    if positionals[-1] == "help":
        raise NoTurn("it took `help` as a request for its help text", 0, stdout=_HELP)
    if parsed.options.get("--format", "default") not in ("default", "json"):
        raise NoTurn("--format is neither default nor json", 1, stderr=_HELP)
    parsed.message = [*positionals[1:], *reversed(words)]
    return parsed


def _add_option(parsed: OpencodeArguments, word: str, words: list[str]) -> None:
    spelled, attached, value = word.partition("=")
    name = _ALIASES.get(spelled, spelled)
    if name == "--help":
        raise NoTurn(f"it took `{word}` as a request for its help text", 0, stderr=_HELP)
    if name == "--version":
        raise NoTurn("", 0, stdout=f"{VERSION}\n")
    if name in _NOT_MODELLED:
        raise NotModelled(f"the opencode option {name}")
    if name not in _WITH_VALUE | _SWITCHES:
        raise NoTurn(f"it took `{word[:40]}` as an option that it does not have", 1, stderr=_HELP)
    if name in _WITH_VALUE and not attached and words and not words[-1].startswith("-"):
        value = words.pop()
    parsed.options[name] = value
