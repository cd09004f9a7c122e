from collections import Counter

import click

from .. import live

_MAX_LINES_SHOWN = 5


@click.command("fidelity")
@live.allow_writes
@live.max_requests
def command(allow_writes: bool, max_requests: int | None) -> int:
    """Send the same probes to the fake and to a real Multica, and list the differences.

    The real one is named by DELEGATE_CHECK_MULTICA_URL, DELEGATE_CHECK_MULTICA_TOKEN and
    DELEGATE_CHECK_MULTICA_WORKSPACE_ID. Exits 1 if a reply differs, and 3 if a probe got no answer.
    """
    from delegate_check.conformance.multica.live import LIVE
    from delegate_check.conformance.multica.live.fidelity import compare
    from delegate_check.engine.gate.decision import Exit
    from delegate_check.engine.verdicts.live import connected
    from delegate_check.reports.terminal import Terminal

    request = live.read_settings(True, allow_writes, None, max_requests)
    assert request is not None
    terminal = Terminal()
    outcomes: Counter[str] = Counter()
    not_compared: Counter[str] = Counter()
    with connected(LIVE, request) as gateway:
        for finding in compare(gateway):
            outcomes[finding.outcome] += 1
            if finding.outcome != "different":
                not_compared.update(finding.lines)
                continue
            terminal.line(("DIFFERENT ", "bold red"), f"{finding.probe.name} ({finding.probe.send})")
            for line in finding.lines[:_MAX_LINES_SHOWN]:
                terminal.line(f"  at {line}")
            if len(finding.lines) > _MAX_LINES_SHOWN:
                terminal.line(f"  and {len(finding.lines) - _MAX_LINES_SHOWN} more")
    for reason, number in not_compared.items():
        terminal.line((f"{number} not run: ", "yellow"), reason)
    terminal.line(f"{outcomes['same']} the same, {outcomes['different']} different, {not_compared.total()} not run.")
    return Exit.FAILED if outcomes["different"] else Exit.INCONCLUSIVE if outcomes["no answer"] else Exit.HOLDS
