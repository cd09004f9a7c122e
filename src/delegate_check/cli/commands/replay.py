from pathlib import Path
from typing import Any

import click

from .. import options


@click.command("replay")
@click.argument("file", type=options.PATH)
@click.option("--subject", metavar="SUBJECT", help="In place of the recorded one.")
@click.option("--logs", is_flag=True, help="Put what the subject printed and logged in the timeline.")
@click.option("--pdb", "debug", is_flag=True, help="Stop in the adapter, in the call that fails.")
@click.option("--serve", is_flag=True, help="Then hold the fakes on ports, as the run left them.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="For --serve.")
@options.slow
@options.openings
@options.suite_options
def command(file: Path, subject: str | None, logs: bool, debug: bool, serve: bool, port: int, **flags: Any) -> int:
    """Run a saved failure and show its timeline. Exits 1 while it still fails.

    A `breakpoint()` in the subject opens the debugger, and time stands still meanwhile.
    """
    from delegate_check.engine.gate.decision import Exit
    from delegate_check.engine.gate.openings import read_openings
    from delegate_check.engine.gate.request import Request
    from delegate_check.engine.verdicts.replaying import Replay
    from delegate_check.harness.confinement.inside import confine
    from delegate_check.reports.origin import enter_project
    from delegate_check.reports.terminal import Terminal
    from delegate_check.scenarios.documents import BadInput
    from delegate_check.scenarios.format import read_scenario

    scenario = read_scenario(file)
    # Resolve the paths now, before the working folder changes.
    flags["allow_write"] = read_openings(allow_write=flags["allow_write"]).allow_write
    request = Request(subject, **flags)
    if subject is None:
        enter_project(file.parent, scenario.header.subject, scenario.header.command)
        driver = scenario.header.command
        request = Request(None if driver else scenario.header.subject, driver, **flags)
    run_options = request.options(request.settings())
    confine(run_options.openings)
    try:
        replay = Replay(scenario, file, subject, run_options)
    except BadInput as error:
        is_elsewhere = subject is None and "No such file" in str(error)
        hint = " Replay from the subject's checkout, or name the subject with --subject." if is_elsewhere else ""
        raise BadInput(f"{error}{hint}") from None
    row = replay.play(logs=logs, breakpoints=not debug)
    terminal = Terminal()
    terminal.story(row, None, whole=True)
    if replay.has_output and not logs:
        terminal.line(("The subject printed or logged something, which --logs shows.", "dim"))
    if debug:
        replay.debug(terminal.line)
    if serve:
        replay.serve(port, click.echo)
    return {"passed": Exit.HOLDS, "failed": Exit.FAILED, "not_run": Exit.INCONCLUSIVE, "error": Exit.OUR_BUG}[
        row.status
    ]
