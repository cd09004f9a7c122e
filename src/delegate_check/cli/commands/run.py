import re
from typing import Any

import click

from .. import live, options

_MAX_SHARDS = 1000


def _parse_shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MAX_SHARDS:
        raise click.BadParameter(
            f"{text!r} is not I/N, as in 2/4. I counts from 1 to N, and N is at most {_MAX_SHARDS}."
        )
    return int(found[1]), int(found[2])


@click.command("run")
@click.argument("subject", required=False)
@options.claim
@click.option(
    "--scenario", "scenarios", type=options.PATH, multiple=True, help="Add a scenario file, or a folder of them."
)
@options.seed
@options.out
@options.gate
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Run one of N parts. `merge` joins them.")
@options.jobs
@options.runtime
@options.slow
@click.option("--coverage", is_flag=True, help="Also list the subject's lines and branches that no claim reached.")
@options.repeat
@click.option("--command", "driver", metavar="COMMAND", help="A driver in any language, in place of SUBJECT.")
@live.flag
@live.allow_writes
@live.agent
@live.max_requests
@options.openings
@options.suite_options
def command(is_live: bool, allow_writes: bool, agent: str | None, max_requests: int | None, **flags: Any) -> int:
    """Check a subject and print the evidence matrix.

    SUBJECT is path/to/file.py[:name] or package.module[:name]. Without a name, every subject in it is checked.
    Whatever is not given here comes from [tool.delegate-check] in pyproject.toml.
    """
    from delegate_check.engine.running import RunRequest, run

    from ..reporting import CALLBACKS, report

    settings = live.read_settings(is_live, allow_writes, agent, max_requests)
    check_live = (lambda order, selected: live.check_live(order, settings, selected)) if settings else None
    return report(run(RunRequest(**options.given(flags), check_live=check_live), CALLBACKS))
