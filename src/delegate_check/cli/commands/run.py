from pathlib import Path
from typing import Any

import click

from .. import live, options


@click.command("run")
@click.argument("subject", required=False)
@options.claim
@click.option(
    "--scenario", "scenarios", type=options.PATH, multiple=True, help="Add a scenario file, or a folder of them."
)
@options.seed
@options.out
@click.option("--strict", is_flag=True, help="A failed `should` claim fails the gate too.")
@options.jobs
@options.runtime
@options.slow
@click.option("--command", "driver", metavar="COMMAND", help="A driver in any language, in place of SUBJECT.")
@live.flag
@live.allow_writes
@live.agent
@live.max_requests
@options.suite_options
def command(
    subject: str | None,
    globs: tuple[str, ...],
    scenarios: tuple[Path, ...],
    seed: int,
    out: Path,
    strict: bool,
    jobs: int,
    runtime: str | None,
    slow: bool,
    driver: str | None,
    is_live: bool,
    allow_writes: bool,
    agent: str | None,
    max_requests: int | None,
    **extras: Any,
) -> int:
    """Check a subject and print the evidence matrix.

    SUBJECT is path/to/file.py[:name] or package.module[:name]. Without a name, every subject in it is checked.
    """
    from delegate_check.conformance.checking import read_own_scenarios
    from delegate_check.conformance.gate import Exit, decide
    from delegate_check.conformance.sources import driver_source, find_subjects
    from delegate_check.reports.folder import require_writable
    from delegate_check.reports.terminal import Terminal

    from ..checks import check_subjects, publish

    if (subject is None) == (driver is None):
        raise click.UsageError("Give either SUBJECT or --command.")
    if driver is not None and runtime == "simulated":
        raise click.UsageError("A driver is a real process, so --command runs on the loopback runtime.")
    live_settings = live.read_settings(is_live, allow_writes, agent, max_requests)
    subjects = find_subjects(subject or driver_source(driver or ""))
    own = read_own_scenarios(scenarios)
    require_writable(out)
    how = options.build_options(seed, runtime if driver is None else "loopback", slow, extras)
    live_rows = live.check_live(subjects, how, live_settings, globs=globs, own=own)
    rows = live.side_by_side(check_subjects(subjects, how, globs=globs, own=own, jobs=jobs), live_rows)
    rows = publish(rows, seed, out).claims
    decision = decide(rows, strict=strict)
    terminal = Terminal()
    terminal.stories(rows, out)
    terminal.matrix(rows)
    terminal.conclusion(rows, decision.explanation, holds=decision.exit is Exit.HOLDS)
    terminal.line(f"Evidence: {out}")
    return decision.exit
