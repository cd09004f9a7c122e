import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import gating, live, options

if TYPE_CHECKING:
    from delegate_check.conformance.settings import Settings
    from delegate_check.scenarios.subject import Subject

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
    from delegate_check.conformance.checking import claims_for, matching, read_own_scenarios
    from delegate_check.conformance.settings import load_settings
    from delegate_check.conformance.sharding import Shard
    from delegate_check.conformance.sources import driver_source, find_subjects
    from delegate_check.reports.folder import require_writable

    from ..checks import check_subjects, new_evidence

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
    subjects = find_subjects(subject or driver_source(driver or ""))
    own = read_own_scenarios([*map(Path, settings.scenarios), *scenarios])
    globs, seed, jobs = (
        globs or tuple(settings.claims),
        gating.flag_or("seed", settings.seed),
        gating.flag_or("jobs", settings.jobs),
    )
    runtime, slow, out = runtime or settings.runtime, slow or settings.slow, Path(gating.flag_or("out", settings.out))
    claim_ids = dict.fromkeys(claim.id for one in subjects for claim in claims_for(one, own))
    selected = matching(globs, claim_ids, "--claim" if gating.was_given("globs") else "[tool.delegate-check] claims")
    policy = gating.read_policy(settings, claim_ids, selected, other_subjects=_left_out(subjects), one_shard=bool(part))
    shard = Shard(number=part[0], count=part[1]) if part else None
    require_writable(out)
    how = options.build_options(seed, runtime if driver is None else "loopback", slow, extras)
    live_rows = live.check_live(subjects, how, live_settings, globs=globs, own=own)
    rows = live.side_by_side(check_subjects(subjects, how, globs=globs, own=own, jobs=jobs, shard=shard), live_rows)
    return gating.conclude(new_evidence(rows, seed), policy, out, shard, [claim.path for claim in own if claim.path])


def _settings_for(settings: "Settings", subject: str | None, driver: str | None) -> "Settings":
    """With the subject of the command line. What the settings say of their own subject is not held against another."""
    from delegate_check.conformance.loading import is_path, split_source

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


def _left_out(subjects: "list[Subject]") -> set[str]:
    """The names of the other subjects in the same file, which may share a baseline with these."""
    from delegate_check.conformance.loading import load_subjects, split_source

    if subjects[0].command:
        return set()
    return {one.name for one in load_subjects(split_source(subjects[0].source)[0])} - {one.name for one in subjects}
