from functools import partial
from typing import Any

import click

from .. import options


@click.command("selfcheck")
@options.claim
@options.seed
@options.jobs
@options.suite_options
def command(globs: tuple[str, ...], seed: int, jobs: int | None, **extras: Any) -> int:
    """Run every mutant against its claim.

    A mutant is a reference with one flaw. It is caught if its claim fails.
    """
    from delegate_check.engine.gate.decision import Exit
    from delegate_check.engine.jobs import Jobs
    from delegate_check.engine.verdicts.selfcheck import plan_trials, run_trial
    from delegate_check.reports.terminal import Terminal
    from delegate_check.scenarios.stage import Options

    terminal = Terminal()
    trials = plan_trials(globs)
    width = max(len(trial.claim) for trial in trials)
    counts = {"caught": 0, "missed": 0, "not run": 0}
    with Jobs(jobs) as pool:
        for trial in pool.map(partial(run_trial, Options(seed, **extras)), trials):
            counts[trial.outcome] += 1
            style = {"caught": "green", "missed": "bold red", "not run": "yellow"}[trial.outcome]
            detail = f": {trial.detail}" if trial.detail else ""
            terminal.line(f"{trial.claim:<{width}}  ", (f"{trial.outcome:<7}", style), f"  {trial.name}{detail}")
    terminal.line()
    terminal.line(f"{counts['caught']} mutants caught, {counts['missed']} missed, {counts['not run']} not run.")
    return Exit.FAILED if counts["missed"] else Exit.HOLDS if counts["caught"] else Exit.INCONCLUSIVE
