from pathlib import Path
from typing import Any

import click

from .. import options


@click.command("replay")
@click.argument("file", type=options.PATH)
@click.option("--subject", metavar="SUBJECT", help="In place of the recorded one.")
@click.option("--pdb", "debug", is_flag=True, help="Stop in the adapter, in the call that fails.")
@click.option("--serve", is_flag=True, help="Then hold the fakes on ports, as the run left them.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="For --serve.")
@options.slow
@options.suite_options
def command(file: Path, subject: str | None, debug: bool, serve: bool, port: int, slow: bool, **extras: Any) -> int:
    """Run a saved failure and show its timeline. Exits 1 while it still fails."""
    from delegate_check.conformance.gate.decision import Exit
    from delegate_check.conformance.verdicts.replaying import Replay
    from delegate_check.reports.terminal import Terminal

    replay = Replay(file, subject, options.build_options(0, None, slow, extras))
    row = replay.play()
    terminal = Terminal()
    terminal.story(row, None, whole=True)
    if debug:
        replay.debug(terminal.line)
    if serve:
        replay.serve(port, click.echo)
    return {"passed": Exit.HOLDS, "failed": Exit.FAILED, "not_run": Exit.INCONCLUSIVE, "error": Exit.OUR_BUG}[
        row.status
    ]
