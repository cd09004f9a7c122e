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
@options.baseline
@options.write_baseline
@options.repeat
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
    baseline: Path | None,
    write_baseline: bool,
    repeat: bool,
    jobs: int | None,
    scheduler: str | None,
    **extras: Any,
) -> int:
    """Generate scenarios, and shrink each distinct failure to a file.

    The results join the evidence of an earlier `run` in the same folder. Ctrl-C keeps what was found.
    """
    from delegate_check.engine.gate.decision import Exit
    from delegate_check.engine.verdicts.checking import Order
    from delegate_check.reports.folder import earlier_evidence, require_writable, write_evidence
    from delegate_check.reports.origin import Origin
    from delegate_check.reports.terminal import Terminal

    from ..exploring import explore_subjects, joined

    if repeat:
        out, settings = out.resolve(), gating.repeating(subject, None)
    else:
        settings = gating.settings_for(subject, None).model_copy(update={"require": [], "strict": False})
        out = Path(gating.flag_or("out", settings.out))
    if not settings.subject:
        raise click.UsageError("Give SUBJECT, or set one in [tool.delegate-check], as `init` does.")
    policy = gating.read_policy(settings, (), ())
    if writes := not repeat or gating.was_given("out"):
        require_writable(out)
    order = Order(settings.subject, options.build_options(seed, None, False, extras))
    runs = _DEFAULT_RUNS if runs is None and seconds is None else runs
    new = explore_subjects(order, runs, seconds, out, gating.flag_or("jobs", settings.jobs), scheduler)
    found = [row for row in new.claims if row.is_explored]
    decision, policy, changes = gating.apply(found, policy)
    if writes:
        earlier, origin = earlier_evidence(out), Origin.here(settings.subject)
        write_evidence(joined(earlier, new, policy), out, origin | Origin.of(out) if earlier else origin)
    new.claims, new.gate = found, decision.to_gate()
    Terminal().report(new, out if writes else None, changes)
    if decision.exit is not Exit.FAILED and any(exploration.interrupted for exploration in new.explorations):
        raise click.Abort
    return decision.exit
