"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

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


def _combined(*decorators: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


suite_options = _combined(*_SUITE_OPTIONS)
gate = _combined(
    click.option("--strict/--no-strict", default=False, help="A failed `should` claim fails the gate too."),
    click.option("--require", multiple=True, metavar="GLOB", help="These claims must pass: not run is a failure."),
    baseline,
    write_baseline,
)
openings = _combined(
    click.option("--pass-env", multiple=True, metavar="NAME", help="Give the subject this variable. May be repeated."),
    click.option("--allow-write", multiple=True, metavar="PATH", help="Let it change this file or folder. Likewise."),
    click.option(
        "--allow-connect", multiple=True, metavar="HOST:PORT", help="Let it reach this server or Unix socket. Likewise."
    ),
)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Return only the flags that the user gave, since a flag's default must not override a setting."""
    source = click.get_current_context().get_parameter_source
    flags = {name: value for name, value in flags.items() if source(name) is not click.core.ParameterSource.DEFAULT}
    return _from_project(flags) if flags.get("repeat") else flags


def _from_project(flags: dict[str, Any]) -> dict[str, Any]:
    """For `--repeat`: change to the folder where the report's run started, and locate the files that it named."""
    from delegate_check.reports.origin import enter_project

    subject, driver = flags.get("subject"), flags.get("driver")
    if subject is None and driver is None:
        raise click.UsageError("--repeat uses no settings, so it needs the subject.")
    out = flags["out"].resolve() if "out" in flags else None
    origin = enter_project(Path.cwd(), subject, driver)
    return flags | {
        "out": out,
        "subject": subject and origin.located(subject),
        "driver": driver and origin.located_command(driver),
        "scenarios": tuple(Path(origin.located(str(file))) for file in flags.get("scenarios", ())),
    }
