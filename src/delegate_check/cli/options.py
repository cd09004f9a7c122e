"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from delegate_check.scenarios.stage import Options

_Function = TypeVar("_Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)

seed = click.option("--seed", type=click.IntRange(0, 2**63), default=0, metavar="N", help="Fixes every random choice.")
out = click.option("--out", type=PATH, default="evidence", metavar="DIR", help="Where the evidence goes (evidence/).")
jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Worker processes (one a core; on loopback, 1)."
)
claim = click.option("--claim", "globs", multiple=True, metavar="GLOB", help="Only these claims. May be repeated.")
runtime = click.option(
    "--runtime",
    type=click.Choice(["simulated", "loopback"], case_sensitive=False),
    help="simulated: virtual time (the default). loopback: real ports, processes and time.",
)
repeat = click.option(
    "--repeat",
    is_flag=True,
    help="Repeat a row of a report, also from its folder: use no settings, and write only if --out is given.",
)
baseline = click.option("--baseline", type=PATH, metavar="FILE", help="Known results, each with a reason.")
write_baseline = click.option("--write-baseline", is_flag=True, help="Create that file, or bring it up to date.")
slow = click.option("--slow", is_flag=True, help="On loopback, also run the claims that wait for minutes.")

_SUITE_OPTIONS: list[Callable[[Any], Any]] = [
    click.option(
        "--postgres",
        metavar="URL",
        envvar="DELEGATE_CHECK_POSTGRES",
        help="The PostgreSQL server on which hosts get their scratch databases.",
    ),
    click.option("--real-clis", is_flag=True, help="Run sandbox.real-round with the real coding CLI on PATH."),
]
"""Options that belong to one suite, which finds their values in `stage.options`."""


def suite_options(function: _Function) -> _Function:
    for option in _SUITE_OPTIONS:
        function = option(function)
    return function


def build_options(seed: int, runtime: str | None, slow: bool, extras: dict[str, Any]) -> "Options":
    from delegate_check.scenarios.stage import Options

    return Options(seed, runtime or "simulated", slow, **extras)
