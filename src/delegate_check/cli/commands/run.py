import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import gating, live, options

if TYPE_CHECKING:
    from delegate_check.conformance.gate.settings import Settings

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
@gating.gate_options
@click.option("--shard", "part", metavar="I/N", callback=_parse_shard, help="Run one of N parts. `merge` joins them.")
@options.jobs
@options.runtime
@options.slow
@click.option("--command", "driver", metavar="COMMAND", help="A driver in any language, in place of SUBJECT.")
@live.flag
@live.allow_writes
@live.agent
@live.max_requests
@options.suite_options
def command(
    subject: str | None,
    globs: tuple[str, ...],
    scenarios: tuple[Path, ...],
    seed: int,
    out: Path,
    strict: bool,
    require: tuple[str, ...],
    baseline: Path | None,
    write_baseline: bool,
    part: tuple[int, int] | None,
    jobs: int,
    runtime: str | None,
    slow: bool,
    driver: str | None,
    is_live: bool,
    allow_writes: bool,
    agent: str | None,
    max_requests: int | None,
    **extras: Any,
) -> int:
    """Check a subject and print the evidence matrix.

    SUBJECT is path/to/file.py[:name] or package.module[:name]. Without a name, every subject in it is checked.
    Whatever is not given here comes from [tool.delegate-check] in pyproject.toml.
    """
    from delegate_check.conformance.catalog.sources import driver_source
    from delegate_check.conformance.gate.settings import load_settings
    from delegate_check.conformance.gate.sharding import Shard
    from delegate_check.conformance.jobs import Jobs
    from delegate_check.conformance.verdicts.checking import Order, matrices_of
    from delegate_check.conformance.verdicts.claims import matching, scenario_files
    from delegate_check.reports.folder import require_writable

    from ..checks import fill, new_evidence

    if subject is not None and driver is not None:
        raise click.UsageError("Give either SUBJECT or --command.")
    if part and (write_baseline or is_live):
        raise click.UsageError("--shard goes with neither --live nor --write-baseline. Run those apart, or on `merge`.")
    settings = _settings_for(load_settings(), subject, driver)
    subject, driver = settings.subject, settings.command
    if subject is None and driver is None:
        raise click.UsageError("Give SUBJECT or --command, or set one in [tool.delegate-check], as `init` does.")
    if driver is not None and runtime == "simulated":
        raise click.UsageError("A driver is a real process, so --command runs on the loopback runtime.")
    live_settings = live.read_settings(is_live, allow_writes, agent, max_requests)
    seed, out = gating.flag_or("seed", settings.seed), Path(gating.flag_or("out", settings.out))
    runtime = "loopback" if driver is not None else runtime or settings.runtime
    how = options.build_options(seed, runtime, slow or settings.slow, extras)
    own = scenario_files([*map(Path, settings.scenarios), *scenarios])
    order = Order(subject or driver_source(driver or ""), how, own)
    shard = Shard(number=part[0], count=part[1]) if part else None
    with Jobs(gating.flag_or("jobs", settings.jobs)) as pool:
        matrices, others = matrices_of(order, pool)
        claim_ids = dict.fromkeys(claim_id for matrix in matrices for claim_id in matrix.claims)
        selected = matching(globs or settings.claims, claim_ids, "--claim" if globs else "[tool.delegate-check] claims")
        policy = gating.read_policy(settings, claim_ids, selected, other_subjects=others, one_shard=bool(part))
        require_writable(out)
        live_rows = live.check_live(order, live_settings, selected) if live_settings else []
        rows = live.side_by_side(fill(matrices, selected, shard), live_rows)
    return gating.conclude(new_evidence(rows, seed), policy, out, shard, own)


def _settings_for(settings: "Settings", subject: str | None, driver: str | None) -> "Settings":
    """With the subject of the command line. What the settings say of their own subject is not held against another."""
    from delegate_check.scenarios.loading import is_path, split_source

    def home(source: str | None) -> object:
        target = split_source(source or "")[0]
        return Path(target).resolve() if is_path(target) else target

    if subject is None and driver is None:
        return settings
    changes: dict[str, Any] = {"subject": subject, "command": driver}
    if (settings.subject or settings.command) and (home(subject), driver) != (home(settings.subject), settings.command):
        changes |= {"baseline": None, "claims": [], "scenarios": [], "require": []}
        if dropped := [key for key in ("baseline", "claims", "scenarios", "require") if getattr(settings, key)]:
            click.echo(
                f"Not the subject of [tool.delegate-check], so these do not apply: {', '.join(dropped)}.", err=True
            )
    return settings.model_copy(update=changes)
