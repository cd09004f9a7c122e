"""Shows the engine's progress, and writes and prints its outcome."""

from functools import partial

import click

from delegate_check.engine.gate.evidence import Evidence
from delegate_check.engine.gate.outcome import Outcome
from delegate_check.engine.gate.request import Callbacks
from delegate_check.reports.folder import require_writable, write_evidence
from delegate_check.reports.github import report_to_github
from delegate_check.reports.origin import Origin
from delegate_check.reports.terminal import Terminal, progress
from delegate_check.reports.text import tally
from delegate_check.scenarios.documents import BadInput

CALLBACKS = Callbacks(partial(click.echo, err=True), progress, require_writable)


def report(outcome: Outcome, earlier: Origin | None = None, to_write: Evidence | None = None) -> int:
    """Write and print the outcome, and return the exit code. Results are printed even if they cannot be written.

    `earlier` says where the runs were started whose rows this evidence has taken over.
    """
    evidence, out, errors = outcome.evidence, outcome.out, list(outcome.write_errors)
    assert evidence.gate is not None
    terminal, origin = Terminal(), Origin.here(outcome.subject, outcome.driver, outcome.scenarios)
    try:
        if out:
            write_evidence(to_write or evidence, out, origin | (earlier or Origin()), outcome.shard, outcome.scenarios)
    except BadInput as error:
        errors.append(str(error))
        terminal.stories([row for row in evidence.claims if not row.excused], None)
        terminal.matrix(evidence.claims, evidence.subjects)
        terminal.objections(evidence.gate.objections)
        terminal.line(f"{tally(evidence.claims)}. {evidence.gate.explanation}")
    else:
        terminal.report(evidence, out, outcome.baseline_changes)
        if out and not to_write:
            report_to_github(evidence, outcome.policy, out)
    if errors:
        raise BadInput("\n".join(errors))
    if evidence.interrupted:
        raise click.Abort
    return evidence.gate.exit_code
