from itertools import groupby
from pathlib import Path

import click

from .. import options


@click.command("demo")
@options.out
@options.jobs
def command(out: Path, jobs: int | None) -> int:
    """Check the references, then a flawed adapter, to show both outcomes."""
    from delegate_check.conformance.multica import flawed
    from delegate_check.engine.catalog.suites import MissingExtra, extra_of, folders_with, suite_module, suite_names
    from delegate_check.engine.gate.decision import Exit, decide
    from delegate_check.engine.gate.evidence import new_evidence
    from delegate_check.engine.gate.provenance import provenance_of
    from delegate_check.engine.jobs import Jobs
    from delegate_check.engine.running import run_matrices
    from delegate_check.engine.verdicts.checking import JobSpec, matrices_of
    from delegate_check.reports.folder import require_writable, write_evidence
    from delegate_check.reports.terminal import Terminal
    from delegate_check.reports.text import tally
    from delegate_check.scenarios.stage import Options

    from ..reporting import CALLBACKS

    require_writable(out)
    terminal = Terminal()
    terminal.line(("1. The reference implementations, which should fail nothing", "bold"))
    terminal.line()
    sound, subjects = [], []
    with Jobs(jobs) as pool:
        for suite in folders_with("subjects.py"):
            try:
                source = vars(suite_module(suite, "subjects"))["__name__"]
            except MissingExtra as missing:
                for name in filter(lambda name: extra_of(name) == extra_of(suite), suite_names()):
                    terminal.line(f"  {suite + ':reference':<30}{name:<10}", (f"not run (needs). {missing}", "yellow"))
                continue
            subjects += provenance_of(JobSpec(source, Options()), out, pool)[0]
            for matrix in matrices_of(JobSpec(source, Options()), pool)[0]:
                sound += (rows := run_matrices([matrix], matrix.claims, CALLBACKS))
                for name, group in groupby(rows, lambda row: row.id.partition(".")[0]):
                    own = list(group)
                    reasons = ", ".join(sorted({row.reason for row in own if row.reason}))
                    style = "red" if any(row.status in ("failed", "error") for row in own) else "green"
                    terminal.line(
                        f"  {matrix.plan.name:<30}{name:<10}", (tally(own), style), reasons and f" ({reasons})"
                    )
        subjects += provenance_of(JobSpec(flawed.__name__, Options()), out, pool)[0]
        [matrix], _ = matrices_of(JobSpec(flawed.__name__, Options()), pool)
        rows = run_matrices([matrix], matrix.claims, CALLBACKS)
    evidence = new_evidence([*sound, *rows], 0, subjects)
    evidence.gate = decide(evidence.claims).to_gate()
    evidence.gate.explanation += f" This is the demo, and the flaws of {matrix.plan.name} are planted."
    write_evidence(evidence, out)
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
