from typing import Any

import click

from .. import options


@click.command("selfcheck")
@options.claim
@options.seed
@options.jobs
@options.suite_options
def command(globs: tuple[str, ...], seed: int, jobs: int, **extras: Any) -> int:
    """Run every mutant against its claim.

    A mutant is a reference with one flaw. It is caught if its claim fails.
    """
    from delegate_check.conformance.gate import Exit
    from delegate_check.conformance.pools import local_pool
    from delegate_check.conformance.selfcheck import plan_trials, run_trials
    from delegate_check.reports.terminal import Terminal

    terminal = Terminal()
    trials = plan_trials(globs)
    width = max(len(trial.claim) for trial in trials)
    counts = {"caught": 0, "missed": 0, "not run": 0}
    with local_pool(jobs) as pool:
        for trial in run_trials(trials, options.build_options(seed, None, False, extras), pool):
            counts[trial.outcome] += 1
            style = {"caught": "green", "missed": "bold red", "not run": "yellow"}[trial.outcome]
            detail = f": {trial.detail}" if trial.detail else ""
            terminal.line(f"{trial.claim:<{width}}  ", (f"{trial.outcome:<7}", style), f"  {trial.name}{detail}")
    terminal.line()
    terminal.line(f"{counts['caught']} mutants caught, {counts['missed']} missed, {counts['not run']} not run.")
    return Exit.FAILED if counts["missed"] else Exit.HOLDS if counts["caught"] else Exit.INCONCLUSIVE
