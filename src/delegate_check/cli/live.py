"""What `run --live` and `fidelity` share: their options, and the closing summary about the real server."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from delegate_check.engine.common.live.gateway import Gateway
    from delegate_check.engine.verdicts.checking import JobSpec
    from delegate_check.engine.verdicts.live import LiveRequest
    from delegate_check.engine.verdicts.rows import Row

_DEFAULT_MAX_REQUESTS = 2000
_ISSUE = f"{__name__}.issue"

_live = click.option("--live", "is_live", is_flag=True, help="Also run against the real server in the environment.")
_issue = click.option(
    "--issue",
    metavar="REF",
    expose_value=False,
    callback=lambda context, parameter, value: context.meta.setdefault(_ISSUE, value),
    help="The issue of the real Multica on which to try reads. It is never changed.",
)
allow_writes = click.option("--allow-writes", is_flag=True, help="Make work on the real server, and tidy it away.")
agent = click.option("--agent", metavar="ID", help="The agent of the real Multica that may be started.")
max_requests = click.option(
    "--max-requests",
    type=click.IntRange(5, 1_000_000),
    metavar="N",
    help=f"The most requests to send to the real server ({_DEFAULT_MAX_REQUESTS}).",
)


def flag(command: Any) -> Any:
    return _live(_issue(command))


def read_settings(is_live: bool, writes: bool, agent_id: str | None, limit: int | None) -> "LiveRequest | None":
    """Call this before any job starts, even without `--live`, since it removes our tokens from the environment."""
    variables, issue = _take_variables(), click.get_current_context().meta.get(_ISSUE)
    if not is_live:
        if writes or agent_id is not None or issue is not None or limit:
            raise click.UsageError("--allow-writes, --agent, --issue and --max-requests go with --live.")
        return None
    from delegate_check.engine.common.live.settings import LiveFlags
    from delegate_check.engine.verdicts.live import LiveRequest

    flags = LiveFlags(allow_writes=writes, agent=agent_id, issue=issue, max_requests=limit or _DEFAULT_MAX_REQUESTS)
    return LiveRequest(flags, variables, _print_summary_at_exit)


def _take_variables() -> dict[str, str]:
    """Return our variables, and remove the tokens from the environment so that no job can inherit one."""
    variables = {name: value.strip() for name, value in os.environ.items() if name.startswith("DELEGATE_CHECK_")}
    for name in variables:
        if name.endswith("_TOKEN"):
            del os.environ[name]
    return variables


def _print_summary_at_exit(gateway: "Gateway", left: list[str]) -> None:
    from delegate_check.reports.text import counted, one_line

    lines = [f"Live: {counted(gateway.request_count, 'request')}; {gateway.summary()}."]
    lines += [f"Left behind: {one_line(line)}" for line in left]
    # Print this last, where a long matrix cannot bury it.
    click.get_current_context().call_on_close(lambda: click.echo("\n".join(lines), err=True))


def check_live(spec: "JobSpec", request: "LiveRequest", selected: set[str]) -> Iterator["Row"]:
    from delegate_check.engine.verdicts.live import live_rows
    from delegate_check.reports.terminal import progress

    return live_rows(spec, selected, request, progress)
