import re
import shlex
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


def _with_program(flags: dict[str, Any]) -> dict[str, Any]:
    """The engine gets a program in the place of a driver."""
    from delegate_check.engine.common.program import Program

    line, backend, env, deadline = (flags.pop(name) for name in ("program", "backend", "env", "deadline"))
    if line is None:
        if backend or env or deadline:
            raise click.UsageError(
                "--backend, --env and --deadline go with --program. A subject file declares its own."
            )
        return flags
    if flags["subject"] or flags["driver"]:
        raise click.UsageError("Give only one of SUBJECT, --command and --program.")
    click.get_current_context().set_parameter_source("driver", click.core.ParameterSource.COMMANDLINE)
    return flags | {"driver": shlex.join(Program.parse(line, backend, env, deadline).as_command())}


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
@click.option(
    "--program", metavar="COMMAND", help="A whole program, in place of SUBJECT. The task is {task}, or else on stdin."
)
@click.option("--backend", metavar="NAME", help="What the program delegates to: cli, a2a, multica, sandbox or model.")
@click.option("--env", multiple=True, metavar="NAME=TEXT", help="A variable for the program, such as URL={a2a.url}.")
@click.option(
    "--deadline", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="The program's time limit."
)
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
    check_live = (lambda spec, selected: live.check_live(spec, settings, selected)) if settings else None
    return report(run(RunRequest(**options.given(_with_program(flags)), check_live=check_live), CALLBACKS))
