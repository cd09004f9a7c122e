from pathlib import Path

import click

from .. import options


@click.command("demo")
@options.out
@options.jobs
def command(out: Path, jobs: int) -> int:
    """Check the references, then a flawed adapter, to show both outcomes."""
    from delegate_check.conformance.gate import Exit
    from delegate_check.conformance.loading import load_subjects
    from delegate_check.conformance.multica import flawed
    from delegate_check.conformance.sources import references_of
    from delegate_check.conformance.suites import MissingExtra, extra_of, folders_with, suite_names
    from delegate_check.reports.folder import require_writable, write_evidence
    from delegate_check.reports.terminal import Terminal
    from delegate_check.reports.text import tally
    from delegate_check.scenarios.stage import Options

    from ..checks import check_subjects, new_evidence

    require_writable(out)
    terminal = Terminal()
    terminal.line(("1. The reference implementations, which should fail nothing", "bold"))
    terminal.line()
    sound = []
    for suite in folders_with("subjects.py"):
        try:
            references = references_of(suite)
        except MissingExtra as missing:
            for name in suite_names():
                if extra_of(name) == extra_of(suite):
                    terminal.line(f"  {suite + ':reference':<30}{name:<10}", (f"not run (needs). {missing}", "yellow"))
            continue
        for reference in references:
            rows = check_subjects([reference], Options(), jobs=jobs)
            sound += rows
            for name in reference.suites:
                own = [row for row in rows if row.id.startswith(f"{name}.")]
                reasons = ", ".join(sorted({row.reason for row in own if row.reason}))
                style = "red" if any(row.status in ("failed", "error") for row in own) else "green"
                if lack := reference.lacks("start"):
                    terminal.line(f"  {reference.name:<30}{name:<10}", (f"not run (needs). {lack}", "yellow"))
                elif own:
                    terminal.line(f"  {reference.name:<30}{name:<10}", (tally(own), style), reasons and f" ({reasons})")
    rows = check_subjects(load_subjects(flawed.__name__), Options(), jobs=jobs)
    write_evidence(new_evidence([*sound, *rows], 0), out)
    terminal.stories(sound, out)
    terminal.line()
    terminal.line(("2. An adapter with two common flaws, which its mocked tests would not show", "bold"))
    terminal.matrix(rows)
    terminal.stories(rows, out)
    failed = {row.id for row in [*sound, *rows] if row.status in ("failed", "error")}
    as_expected = failed == flawed.EXPECTED_FAILURES and all(row.status in ("passed", "not_run") for row in sound)
    terminal.line()
    if as_expected:
        terminal.line(("Both went as expected. ", "bold green"), f"The whole matrix is in {out / 'evidence.html'}.")
        terminal.line("To check your own adapter, start with `delegate-check init`.")
    else:
        terminal.line(("That did not go as expected, which is a bug in delegate-check. Please report it.", "bold red"))
    return Exit.HOLDS if as_expected else Exit.OUR_BUG
