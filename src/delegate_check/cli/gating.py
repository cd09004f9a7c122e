"""What `run`, `merge` and `explore` share: the options of the gate, and everything that follows the matrix."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from . import options

if TYPE_CHECKING:
    from delegate_check.engine.gate.decision import Decision, Policy
    from delegate_check.engine.gate.evidence import Evidence, Row
    from delegate_check.engine.gate.settings import Settings
    from delegate_check.engine.gate.sharding import Shard
    from delegate_check.reports.origin import Origin

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")
_OPTIONS = (
    click.option("--strict/--no-strict", default=False, help="A failed `should` claim fails the gate too."),
    click.option("--require", multiple=True, metavar="GLOB", help="These claims must pass: not run is a failure."),
    options.baseline,
    options.write_baseline,
)


def gate_options(function: _Function) -> _Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def was_given(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is click.core.ParameterSource.COMMANDLINE


def flag_or(parameter: str, setting: _Value) -> _Value:
    """The flag's value if it is on the command line, and otherwise the setting."""
    return click.get_current_context().params[parameter] if was_given(parameter) else setting


def settings_for(subject: str | None, driver: str | None) -> "Settings":
    """With the subject of the command line. What the settings say of their own subject is not held against another."""
    from delegate_check.engine.gate.settings import load_settings
    from delegate_check.scenarios.loading import is_path, split_source

    def home(source: str | None) -> object:
        target = split_source(source or "")[0]
        return Path(target).resolve() if is_path(target) else target

    settings = load_settings()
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


def repeating(subject: str | None, driver: str | None, scenarios: Iterable[Path] = ()) -> "Settings":
    """For `--repeat`: goes to where the report's run started. Every failure counts, whatever its level."""
    from delegate_check.engine.gate.settings import Settings
    from delegate_check.reports.origin import enter_project

    if subject is None and driver is None:
        raise click.UsageError("--repeat uses no settings, so it needs the subject.")
    origin = enter_project(Path.cwd(), subject, driver)
    files = [origin.located(str(file)) for file in scenarios]
    subject, driver = subject and origin.located(subject), driver and origin.located_command(driver)
    return Settings().model_copy(update={"subject": subject, "command": driver, "scenarios": files, "strict": True})


def read_policy(
    settings: "Settings",
    claim_ids: Collection[str],
    selected: Collection[str],
    *,
    other_subjects: Collection[str] = (),
    one_shard: bool = False,
) -> "Policy":
    """From `gate_options` and the settings. The settings require only what is `selected`, and nothing live."""
    from delegate_check.engine.gate.baseline import read_baseline
    from delegate_check.engine.gate.decision import Policy
    from delegate_check.engine.verdicts.claims import matching

    path, to_write = flag_or("baseline", settings.baseline), was_given("write_baseline")
    if to_write and path is None:
        raise click.UsageError(
            "--write-baseline needs a file: pass --baseline FILE, or set `baseline` in the settings."
        )
    required: set[str] = set()
    if was_given("require"):
        required = matching(flag_or("require", []), claim_ids, "--require")
    elif settings.require:
        required = matching(settings.require, claim_ids, "[tool.delegate-check] require").intersection(selected)
    baseline = read_baseline(Path(path), other_subjects, to_write=to_write) if path else None
    return Policy(flag_or("strict", settings.strict), required, was_given("require"), baseline, one_shard)


def apply(rows: "Sequence[Row]", policy: "Policy") -> "tuple[Decision, Policy, list[str]]":
    """Decides the gate and marks what is excused. If the baseline is to be written, also says how it changed."""
    from dataclasses import replace

    from delegate_check.engine.gate.baseline import read_baseline
    from delegate_check.engine.gate.decision import decide
    from delegate_check.reports.text import baseline_changes

    changes = []
    if (baseline := policy.baseline) and was_given("write_baseline"):
        from delegate_check.engine.gate.baseline_writing import write_baseline

        changes = baseline_changes(baseline.path, *write_baseline(baseline, rows, policy))
        policy = replace(policy, baseline=read_baseline(baseline.path, baseline.other_subjects))
    decision = decide(rows, policy)
    for row in rows:
        row.excused = decision.excuses.get(row.key, "")
    return decision, policy, changes


def conclude(
    evidence: "Evidence",
    policy: "Policy",
    out: Path | None,
    origin: "Origin",
    shard: "Shard | None" = None,
    inputs: Collection[Path] = (),
) -> int:
    """Decides the gate, writes the evidence and tells the user. Gives the exit code."""
    from delegate_check.reports.folder import write_evidence
    from delegate_check.reports.github import tell_github
    from delegate_check.reports.terminal import Terminal

    decision, policy, changes = apply(evidence.claims, policy)
    evidence.gate = decision.to_gate()
    if out:
        write_evidence(evidence, out, origin, shard, inputs)
    Terminal().report(evidence, out, changes)
    if out:
        tell_github(evidence, policy, out)
    return decision.exit
