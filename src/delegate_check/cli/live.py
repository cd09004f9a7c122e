"""What `run --live` and `fidelity` share: their options, and a gateway that is closed whatever happens."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from delegate_check.conformance.multica.live.gateway import Gateway
    from delegate_check.conformance.multica.live.settings import LiveSettings
    from delegate_check.engine.gate.evidence import Row
    from delegate_check.engine.verdicts.checking import Order

_DEFAULT_MAX_REQUESTS = 2000

flag = click.option("--live", "is_live", is_flag=True, help="Also run against the real Multica in the environment.")
allow_writes = click.option("--allow-writes", is_flag=True, help="Make issues on the real Multica, and cancel them.")
agent = click.option("--agent", metavar="ID", help="The agent of the real Multica that may be started.")
max_requests = click.option(
    "--max-requests",
    type=click.IntRange(5, 1_000_000),
    metavar="N",
    help=f"The most requests to send to the real Multica ({_DEFAULT_MAX_REQUESTS}).",
)


def read_settings(is_live: bool, writes: bool, agent_id: str | None, limit: int | None) -> "LiveSettings | None":
    """Call this before loading a subject, which would otherwise find the token in its environment."""
    if not is_live:
        if writes or agent_id is not None or limit:
            raise click.UsageError("--allow-writes, --agent and --max-requests go with --live.")
        return None
    from delegate_check.conformance.multica.live.settings import LiveSettings

    return LiveSettings.take_from_environment(
        allow_writes=writes, agent_id=agent_id, max_requests=limit or _DEFAULT_MAX_REQUESTS
    )


@contextmanager
def connected(settings: "LiveSettings") -> Iterator["Gateway"]:
    from delegate_check.conformance.multica.live.connection import Connection
    from delegate_check.conformance.multica.live.gateway import Gateway

    with ExitStack() as stack:
        # A CI runner stops a job with SIGTERM, which has to leave time for cancelling as Ctrl-C does.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        connection = Connection(settings)
        stack.callback(connection.close)
        gateway = Gateway(settings, connection.send)
        stack.callback(_close, gateway)
        yield gateway


def _close(gateway: "Gateway") -> None:
    from delegate_check.fakes.multica.wire import count
    from delegate_check.reports.text import one_line

    left, issues = gateway.close(), gateway.rules.issues
    made = f"{count(len(issues), 'issue')} made, {sum(issue.settled for issue in issues)} cancelled or deleted"
    lines = [
        f"Live: {count(gateway.request_count, 'request')}; {made if gateway.settings.allow_writes else 'read-only'}."
    ]
    lines += [f"Left behind: {one_line(line)}" for line in left]
    # As the command's last words, where a long matrix cannot bury them.
    click.get_current_context().call_on_close(lambda: click.echo("\n".join(lines), err=True))


def check_live(order: "Order", settings: "LiveSettings", selected: set[str]) -> list["Row"]:
    from delegate_check.conformance.multica.live.claims import can_run_live, run_live
    from delegate_check.engine.verdicts.checking import observers_of
    from delegate_check.reports.terminal import progress

    observers = [observer for observer in observers_of(order) if can_run_live(observer.subject)]
    if not observers:
        raise click.UsageError('--live needs a subject that is declared with @executor(backend="multica").')
    total = sum(len(selected & observer.claims.keys()) for observer in observers)
    with connected(settings) as gateway, progress("Checking live", total) as advance:
        return [row for observer in observers for row in run_live(observer, gateway, selected, advance)]


def side_by_side(rows: Sequence["Row"], live_rows: Sequence["Row"]) -> list["Row"]:
    """Each live row follows the other row of its claim."""
    live = {(row.subject, row.id): row for row in live_rows}
    return [each for row in rows for each in (row, live.get((row.subject, row.id))) if each]
