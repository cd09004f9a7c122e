import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from .. import gating, live, options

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
@click.option("--coverage", is_flag=True, help="Also list the subject's lines and branches that no claim reached.")
@options.repeat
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
    jobs: int | None,
    runtime: str | None,
    slow: bool,
    coverage: bool,
    repeat: bool,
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
    from delegate_check.engine.catalog.sources import driver_source
    from delegate_check.engine.gate.covering import MeasuredJobs, measuring
    from delegate_check.engine.gate.provenance import describe
    from delegate_check.engine.gate.sharding import Shard
    from delegate_check.engine.jobs import Jobs
    from delegate_check.engine.verdicts.checking import Order, matrices_of
    from delegate_check.engine.verdicts.claims import matching, scenario_files
    from delegate_check.reports.folder import require_writable
    from delegate_check.reports.origin import Origin

    from ..checks import fill, new_evidence

    if subject is not None and driver is not None:
        raise click.UsageError("Give either SUBJECT or --command.")
    if part and (write_baseline or is_live):
        raise click.UsageError("--shard goes with neither --live nor --write-baseline. Run those apart, or on `merge`.")
    if repeat:
        out, settings, scenarios = out.resolve(), gating.repeating(subject, driver, scenarios), ()
    else:
        settings = gating.settings_for(subject, driver)
        out = Path(gating.flag_or("out", settings.out))
    writes = not repeat or gating.was_given("out")
    subject, driver = settings.subject, settings.command
    if subject is None and driver is None:
        raise click.UsageError("Give SUBJECT or --command, or set one in [tool.delegate-check], as `init` does.")
    if driver is not None and runtime == "simulated":
        raise click.UsageError("A driver is a real process, so --command runs on the loopback runtime.")
    live_settings = live.read_settings(is_live, allow_writes, agent, max_requests)
    seed = gating.flag_or("seed", settings.seed)
    runtime = "loopback" if driver is not None else runtime or settings.runtime
    if coverage and runtime == "loopback":
        raise click.UsageError("--coverage needs a Python subject on the simulated runtime.")
    how = options.build_options(seed, runtime, slow or settings.slow, extras)
    own = scenario_files([*map(Path, settings.scenarios), *scenarios])
    order = Order(subject or driver_source(driver or ""), how, own)
    shard = Shard(number=part[0], count=part[1]) if part else None
    # Real processes may share ports and files, so they run side by side only when asked to.
    jobs = gating.flag_or("jobs", settings.jobs) or (1 if runtime == "loopback" else None)
    with measuring() if coverage else nullcontext("") as data, Jobs(jobs) as pool:
        subjects, files = pool.submit(describe, order, out).result()
        measured = MeasuredJobs(pool, files, data) if coverage else None
        matrices, others = matrices_of(order, measured or pool)
        claim_ids = dict.fromkeys(claim_id for matrix in matrices for claim_id in matrix.claims)
        selected = matching(globs or settings.claims, claim_ids, "--claim" if globs else "[tool.delegate-check] claims")
        policy = gating.read_policy(settings, claim_ids, selected, other_subjects=others, one_shard=bool(part))
        if writes:
            require_writable(out)
        live_rows = live.check_live(order, live_settings, selected) if live_settings else []
        rows = live.side_by_side(fill(matrices, selected, shard), live_rows)
        evidence = new_evidence(rows, seed, subjects)
        evidence.coverage = measured.results() if measured else None
    return gating.conclude(evidence, policy, out if writes else None, Origin.here(subject, driver, own), shard, own)
