"""Finds the coding agent behind a command line that does not simply name it: `npx`, `env`, `node`, a bundled file."""

import itertools
import posixpath
import re
from collections.abc import Container, Mapping, Sequence

PROGRAM_OF_PACKAGE = {
    "@openai/codex": "codex",
    "opencode-ai": "opencode",
    "@anthropic-ai/claude-code": "claude",
    "@anthropic-ai/claude-agent-sdk": "claude",
    "@agentclientprotocol/codex-acp": "codex-acp",
    "@zed-industries/codex-acp": "codex-acp",
    "@agentclientprotocol/claude-agent-acp": "claude-agent-acp",
    "@zed-industries/claude-agent-acp": "claude-agent-acp",
    "@zed-industries/claude-code-acp": "claude-agent-acp",
}
"""The first package of a program is the one to install."""
PACKAGE_RUNNERS = {
    **dict.fromkeys(("npx", "bunx", "pnpx"), ()),
    "npm": ("exec", "x"),
    "pnpm": ("dlx", "exec"),
    "yarn": ("dlx",),
    "bun": ("x",),
}
"""Each with the subcommands that run a package, if it needs one."""
_RUNNER_OPTIONS_WITH_VALUE = ("-p", "--package", "--registry", "--cache", "--prefix", "--loglevel")
_ENTRY_POINT = re.compile(r"/node_modules/((?:@[^/]+/)?[^/]+)/(?:cli\.m?js|dist/index\.js)$")
_FILE_SUFFIX = re.compile(r"(-(x86_64|aarch64)-[\w-]+)?(\.exe|\.m?js)?$")


def find_agent(
    argv: Sequence[str], env: Mapping[str, str], programs: Container[str]
) -> tuple[list[str], dict[str, str]] | None:
    """The arguments and the variables that one of `programs` would get in the end, with its plain name first."""
    words, variables = list(argv), dict(env)
    while words and posixpath.basename(words[0]) == "env":
        words = _after_env(words[1:], variables)
    if not words:
        return None
    name, rest = posixpath.basename(words[0]), words[1:]
    subcommands = PACKAGE_RUNNERS.get(name)
    if subcommands is not None and (not subcommands or set(rest[:1]) & set(subcommands)):
        words = _after_runner(rest[1:] if subcommands else rest, needs_separator=name == "npm")
    elif name in ("node", "bun"):
        words = list(itertools.dropwhile(lambda word: word.startswith("--"), rest))
    program = _program_in_file(words[0]) if words else ""
    return ([program, *words[1:]], variables) if program in programs else None


def _after_env(words: list[str], variables: dict[str, str]) -> list[str]:
    """Applies the options and assignments to `variables`. Empty if there is an option that we do not know."""
    while words and words[0].startswith("-"):
        match words:
            case ["-i" | "-" | "--ignore-environment", *words]:
                variables.clear()
            case ["-u" | "--unset", name, *words]:
                variables.pop(name, None)
            case ["--", *words]:
                break
            case _:
                return []
    assignments = list(itertools.takewhile(lambda word: "=" in word, words))
    variables.update(word.partition("=")[::2] for word in assignments)
    return words[len(assignments) :]


def _after_runner(words: list[str], *, needs_separator: bool) -> list[str]:
    """npm takes every option for its own, up to a `--`."""
    while words and words[0].startswith("-"):
        needs_separator &= words[0] != "--"
        words = words[2:] if words[0] in _RUNNER_OPTIONS_WITH_VALUE else words[1:]
    if not words:
        return []
    package, arguments = re.sub(r"(?<=.)@.*", "", words[0]), words[1:]
    if needs_separator:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        if any(word.startswith("-") for word in arguments[:end]):
            return []
        arguments = arguments[:end] + arguments[end + 1 :]
    # A package of another scope may end in an agent's name.
    return [PROGRAM_OF_PACKAGE.get(package, "" if "/" in package else package), *arguments]


def _program_in_file(path: str) -> str:
    if entry_point := _ENTRY_POINT.search(f"/{path}"):
        return PROGRAM_OF_PACKAGE.get(entry_point[1], "")
    name = posixpath.basename(path)
    # A script of the user's own may well be called codex.js.
    return _FILE_SUFFIX.sub("", name, count=1) if "node_modules/" in path or not name.endswith("js") else name
