"""The command line of `opencode run`, as version 1.19.5 reads it."""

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
from delegate_check.harness.program_endings import NotModelled

_HELP = "opencode run [message..]\n"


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
        Option(_with_camel_case("--log-level"), "optional value", "DEBUG|INFO|WARN|ERROR"),
        Option("--format", "optional value", "default|json", known=".+"),
        *(Option(names, "optional value") for names in ("--agent", "--dir", "--model -m", "--port", "--session -s")),
        *(Option(name, "optional value") for name in ("--title", "--variant")),
    ],
    absent=("--json", "--output-format", "--cwd"),
    commands={("opencode", "run"): "run"},
    other_commands={"opencode": ANYTHING},
    complaints={
        "unexpected": "it took `{word:.40}` as an option that it does not have",
        "bad value": "the value of {name} is none of {choices}",
    },
    refuse=lambda complaint, _: NoTurn(complaint, 1, stderr=_HELP),
    help=lambda word: NoTurn(f"it took `{word}` as a request for its help text", 0, stderr=_HELP),
    version="1.19.5",
    joins_short_options=False,
)


def parse_opencode_arguments(argv: Sequence[str]) -> CommandLine:
    line = read_command_line(GRAMMAR, argv)
    if line.command != "run":
        raise NotModelled("opencode without run")
    if line.positionals[-1:] == ["help"]:
        raise NoTurn("it took `help` as a request for its help text", 0, stdout=_HELP)
    return line
