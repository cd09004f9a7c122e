import re
from typing import Any

import click

from .. import options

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
@click.option("--runs", type=click.IntRange(1), metavar="N", help="How many scenarios (500).")
@click.option("--for", "seconds", callback=_duration, metavar="TIME", help="Stop after this long, such as 60s or 5m.")
@options.seed
@options.out
@click.option("--strict", is_flag=True, help="A broken `should` invariant fails the gate too.")
@options.baseline
@options.write_baseline
@options.repeat
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers have the subject too.")
@options.openings
@options.suite_options
def command(**flags: Any) -> int:
    """Generate scenarios, and shrink each distinct failure to a file.

    The results join the evidence of an earlier `run` in the same folder. Ctrl-C keeps what was found.
    """
    from delegate_check.engine.exploration.exploring import ExploreRequest, explore
    from delegate_check.engine.gate.decision import Exit
    from delegate_check.reports.origin import Origin

    from ..reporting import CALLBACKS, report

    outcome, joined = explore(ExploreRequest(**options.given(flags)), CALLBACKS)
    has_earlier = outcome.out and (outcome.out / "evidence.json").exists()
    code = report(outcome, Origin.of(outcome.out) if outcome.out and has_earlier else None, joined)
    if code != Exit.FAILED and any(exploration.interrupted for exploration in outcome.evidence.explorations):
        raise click.Abort
    return code
