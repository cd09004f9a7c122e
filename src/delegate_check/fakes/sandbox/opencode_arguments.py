"""The command line of opencode, as version 1.19.5 reads it."""

import re
from collections.abc import Sequence

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.fakes.sandbox.command_line import (
    ANYTHING,
    CommandLine,
    Grammar,
    Option,
    read_command_line,
    switches,
)
from delegate_check.fakes.sandbox.opencode_home import VERSION
from delegate_check.harness.program_endings import NotModelled

_HELP = "opencode run [message..]\n"
_RUN = ("opencode", "run")
"""An option of `run` may also come before that word."""


def _with_camel_case(names: str) -> str:
    name = names.split()[0]
    return f"{names} --{re.sub('-(.)', lambda found: found[1].upper(), name[2:])}"


def _booleans(*all_names: str, commands: tuple[str, ...] = ()) -> list[Option]:
    return [
        *(Option(_with_camel_case(names), "boolean", commands=commands, repeatable=True) for names in all_names),
        *switches(*(f"--no-{names.split()[0][2:]}" for names in all_names), commands=commands),
    ]


GRAMMAR = Grammar(
    "opencode",
    options=[
        *switches("--help -h", "--version -v"),
        *_booleans("--print-logs", "--pure"),
        *_booleans("--auto", "--yolo", "--dangerously-skip-permissions", "--continue -c", "--share", commands=("run",)),
        *_booleans("--thinking", commands=("run",)),
        Option("--cwd", "optional value", commands=("acp",)),
        Option("--hostname", "optional value", commands=("acp",)),
        Option(_with_camel_case("--log-level"), "optional value", "DEBUG|INFO|WARN|ERROR"),
        Option("--format", "optional value", "default|json", known=".+", commands=_RUN),
        *(Option(names, "optional value", commands=_RUN) for names in ("--agent", "--model -m", "--session -s")),
        *(Option(name, "optional value", commands=_RUN) for name in ("--dir", "--title", "--variant")),
        Option("--port", "optional value"),
    ],
    absent=("--json", "--output-format"),
    commands={
        **{("opencode", name): name for name in ("run", "acp", "models", "auth")},
        **{("auth", name): "auth list" for name in ("list", "ls")},
    },
    other_commands=dict.fromkeys(("opencode", "acp", "auth", "auth list"), ANYTHING),
    complaints={
        "unexpected": "it took `{word:.40}` as an option that it does not have",
        "misplaced": "it took `{word:.40}` as an option that this command does not have",
        "bad value": "the value of {name} is none of {choices}",
    },
    refuse=lambda complaint, _: NoTurn(complaint, 1, stderr=_HELP),
    help=lambda word: NoTurn(f"it took `{word}` as a request for its help text", 0, stderr=_HELP),
    version=VERSION,
    joins_short_options=False,
)


def parse_opencode_arguments(argv: Sequence[str]) -> CommandLine:
    line = read_command_line(GRAMMAR, argv)
    if line.command in ("opencode", "auth"):
        raise NotModelled("opencode without a command")
    if line.positionals[-1:] == ["help"]:
        raise NoTurn("it took `help` as a request for its help text", 0, stdout=_HELP)
    return line
