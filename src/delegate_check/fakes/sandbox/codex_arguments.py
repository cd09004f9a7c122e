"""The command line of `codex exec`, as version 0.177.3 reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.harness.program_endings import NotModelled

BYPASS = "--dangerously-bypass-approvals-and-sandbox"
_ALIASES = {
    "-a": "--ask-for-approval",
    "-c": "--config",
    "-C": "--cd",
    "-h": "--help",
    "-i": "--image",
    "-m": "--model",
    "-o": "--output-last-message",
    "-p": "--profile",
    "-s": "--sandbox",
    "-V": "--version",
    "--experimental-json": "--json",
    "--yolo": BYPASS,
}
_REPEATABLE = {"--config", "--enable", "--disable", "--add-dir"}
_WITH_VALUE = {
    *_REPEATABLE,
    *("--ask-for-approval", "--cd", "--color", "--model", "--output-last-message", "--profile", "--sandbox"),
    "--thread-source",
}
_NOT_MODELLED = {
    *("--cloud", "--cyber-access-program", "--env", "--image", "--local-provider", "--oss", "--output-schema"),
    *("--remote", "--remote-auth-token-env", "--trust", "--worktree"),
}
_ANYWHERE = {
    *("--config", "--enable", "--disable", "--strict-config", "--model", "--help"),
    *(BYPASS, "--dangerously-bypass-hook-trust"),
}
_BEFORE_RESUME = {"--sandbox", "--cd", "--add-dir", "--profile", "--approve-for-me", "--version"}
_AFTER_EXEC = {
    *("--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--ignore-rules"),
    *("--output-last-message", "--thread-source"),
}
_OPTIONS = {
    "codex": _ANYWHERE | _BEFORE_RESUME | {"--ask-for-approval", "--search", "--no-alt-screen", "--no-daemon"},
    "exec": _ANYWHERE | _BEFORE_RESUME | _AFTER_EXEC | {"--color"},
    "resume": _ANYWHERE | _AFTER_EXEC | {"--last", "--all"},
}
_USAGE = {
    "codex": "codex [OPTIONS] [PROMPT]\n       codex [OPTIONS] <COMMAND> [ARGS]",
    "exec": "codex exec [OPTIONS] [PROMPT]\n       codex exec [OPTIONS] <COMMAND> [ARGS]",
    "resume": "codex exec resume [OPTIONS] [SESSION_ID] [PROMPT]",
}
_SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")


@dataclass
class CodexArguments:
    command: str = "codex"
    options: dict[str, str] = field(default_factory=dict)
    """By long name. A switch has an empty value."""
    positionals: list[str] = field(default_factory=list)

    @property
    def thread_id(self) -> str | None:
        named = self.command == "resume" and self.positionals and "--last" not in self.options
        return self.positionals[0] if named else None

    @property
    def prompt(self) -> str | None:
        prompts = self.positionals[1:] if self.thread_id is not None else self.positionals
        return prompts[-1] if prompts else None


def parse_codex_arguments(argv: Sequence[str], version: str) -> CodexArguments:
    parsed = CodexArguments()
    words = list(reversed(argv[1:]))
    seen: set[str] = set()
    only_positionals = False
    while words:
        word = words.pop()
        if only_positionals:
            _add_positional(parsed, word)
        elif word == "--":
            only_positionals = True
        elif word.startswith("-") and word != "-":
            _add_option(parsed, word, words, seen, version)
        elif (parsed.command, word) in {("codex", "exec"), ("codex", "e"), ("exec", "resume")}:
            parsed.command, parsed.positionals = ("resume" if word == "resume" else "exec"), []
            seen.clear()
        elif parsed.command == "exec" and word == "help":
            raise _help(word)
        elif parsed.command == "exec" and word in ("fork", "review"):
            raise NotModelled(f"codex exec {word}")
        else:
            _add_positional(parsed, word)
    if parsed.command == "codex":
        raise NotModelled("codex without exec")
    return parsed


def _add_positional(parsed: CodexArguments, word: str) -> None:
    if parsed.command == "codex":
        raise NotModelled(f"codex {word[:40]}")
    if len(parsed.positionals) == (2 if parsed.command == "resume" else 1):
        raise _usage_error(f"unexpected argument '{word}' found", f"Usage: {_USAGE[parsed.command]}")
    parsed.positionals.append(word)


def _add_option(parsed: CodexArguments, word: str, words: list[str], seen: set[str], version: str) -> None:
    if word.startswith("--"):
        spelled, attached, value = word.partition("=")
    else:
        spelled, attached, value = word[:2], word[2:], word[2:].removeprefix("=")
    name = _ALIASES.get(spelled, spelled)
    usage = f"Usage: {_USAGE[parsed.command]}"
    if name in _NOT_MODELLED:
        raise NotModelled(f"the codex option {name}")
    if name not in _OPTIONS[parsed.command]:
        tip = f"  tip: to pass '{spelled}' as a value, use '-- {spelled}'"
        raise _usage_error(f"unexpected argument '{spelled}' found", tip, usage)
    if name == "--help":
        raise _help(word)
    if name == "--version":
        raise NoTurn("", 0, stdout=f"codex-cli {version}\n")
    if name in seen - _REPEATABLE:
        raise _usage_error(f"the argument '{name}' cannot be used multiple times", usage)
    if name in _WITH_VALUE and not attached:
        if not words or (words[-1].startswith("-") and words[-1] != "-"):
            raise _usage_error(f"a value is required for '{name}' but none was supplied")
        value = words.pop()
    if name == "--sandbox" and value not in _SANDBOX_MODES:
        choices = f"[possible values: {', '.join(_SANDBOX_MODES)}]"
        raise _usage_error(f"invalid value '{value}' for '--sandbox <SANDBOX_MODE>'\n  {choices}")
    seen.add(name)
    parsed.options[name] = value


def _help(word: str) -> NoTurn:
    return NoTurn(f"it took `{word}` as a request for its help text", 0, stdout="Run Codex non-interactively\n")


def _usage_error(message: str, *paragraphs: str) -> NoTurn:
    text = "\n\n".join([f"error: {message}", *paragraphs, "For more information, try '--help'.\n"])
    return NoTurn(message.partition("\n")[0][:200], 2, stderr=text)
