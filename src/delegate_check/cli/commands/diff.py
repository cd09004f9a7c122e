from pathlib import Path

import click

from .. import options


@click.command("diff")
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
def command(old: Path, new: Path, markdown: bool) -> int:
    """Compare two runs: fixed, regressed, new, no longer run. Exits 1 if a claim got worse.

    OLD and NEW are each an evidence folder, or the evidence.json in it.
    """
    from delegate_check.reports.diff import Diff
    from delegate_check.reports.folder import open_evidence
    from delegate_check.reports.terminal import Terminal

    diff = Diff(open_evidence(old)[0], open_evidence(new)[0])
    if markdown:
        click.echo(diff.markdown(), nl=False)
    else:
        diff.show(Terminal())
    return 1 if diff.worse else 0
