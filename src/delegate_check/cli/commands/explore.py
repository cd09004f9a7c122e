import re
from pathlib import Path
from typing import Any

import click

from .. import gating, options

_DEFAULT_RUNS = 500
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def _duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise click.BadParameter(f"`{text}` is not a duration. Write it as 60s, 5m or 1h.")
    return float(found[1]) * _UNIT_SECONDS[found[2]]


@click.command("explore")
@click.argument("subject", required=False)
@click.option("--runs", type=click.IntRange(1), metavar="N", help=f"How many scenarios ({_DEFAULT_RUNS}).")
@click.option("--for", "seconds", callback=_duration, metavar="TIME", help="Stop after this long, such as 60s or 5m.")
@options.seed
@options.out
@click.option("--strict", is_flag=True, help="A broken `should` invariant fails the gate too.")
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers have the subject too.")
@options.suite_options
def command(
    subject: str | None,
    runs: int | None,
    seconds: float | None,
    seed: int,
    out: Path,
    strict: bool,
    jobs: int,
    scheduler: str | None,
    **extras: Any,
) -> int:
    """Generate scenarios, and shrink each distinct failure to a file.

    The results join the evidence of an earlier `run` in the same folder. Ctrl-C keeps what was found.
    """
    from delegate_check.conformance.gate.decision import Exit, decide
    from delegate_check.conformance.gate.settings import load_settings
    from delegate_check.reports.terminal import Terminal

    from ..exploring import explore_subjects

    settings = load_settings()
    if not (subject := subject or settings.subject):
        raise click.UsageError("Give SUBJECT, or set one in [tool.delegate-check], as `init` does.")
    out, jobs = Path(gating.flag_or("out", settings.out)), gating.flag_or("jobs", settings.jobs)
    how = options.build_options(seed, None, False, extras)
    runs = _DEFAULT_RUNS if runs is None and seconds is None else runs
    rows, explorations = explore_subjects(subject, how, runs, seconds, out, jobs, scheduler)
    decision = decide(rows, strict=strict)
    terminal = Terminal()
    terminal.stories(rows, out)
    for exploration in explorations:
        terminal.exploration(exploration)
    terminal.matrix(rows)
    terminal.conclusion(rows, decision.explanation, holds=decision.exit is Exit.HOLDS)
    terminal.line(f"Evidence: {out}")
    if decision.exit is not Exit.FAILED and any(exploration.interrupted for exploration in explorations):
        raise click.Abort
    return decision.exit
