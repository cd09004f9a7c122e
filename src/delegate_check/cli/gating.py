"""What `run` and `merge` share: the options of the gate, and everything that follows the matrix."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from . import options

if TYPE_CHECKING:
    from delegate_check.conformance.gate.decision import Policy
    from delegate_check.conformance.gate.evidence import Evidence
    from delegate_check.conformance.gate.settings import Settings
    from delegate_check.conformance.gate.sharding import Shard

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")
_OPTIONS = (
    click.option("--strict/--no-strict", default=False, help="A failed `should` claim fails the gate too."),
    click.option("--require", multiple=True, metavar="GLOB", help="These claims must pass: not run is a failure."),
    click.option("--baseline", type=options.PATH, metavar="FILE", help="Known results, each with a reason."),
    click.option("--write-baseline", is_flag=True, help="Create that file, or bring it up to date."),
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


def read_policy(
    settings: "Settings",
    claim_ids: Collection[str],
    selected: Collection[str],
    *,
    other_subjects: Collection[str] = (),
    one_shard: bool = False,
) -> "Policy":
    """From `gate_options` and the settings. The settings require only what is `selected`, and nothing live."""
    from delegate_check.conformance.gate.baseline import read_baseline
    from delegate_check.conformance.gate.decision import Policy
    from delegate_check.conformance.verdicts.checking import matching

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


def conclude(
    evidence: "Evidence", policy: "Policy", out: Path, shard: "Shard | None" = None, inputs: Collection[Path] = ()
) -> int:
    """Decides the gate, writes the evidence and tells the user. Gives the exit code."""
    from dataclasses import replace

    from delegate_check.conformance.gate.baseline import read_baseline
    from delegate_check.conformance.gate.decision import Exit, decide
    from delegate_check.reports.folder import write_evidence
    from delegate_check.reports.github import tell_github
    from delegate_check.reports.terminal import Terminal

    rows, changes = evidence.claims, None
    if (baseline := policy.baseline) and was_given("write_baseline"):
        from delegate_check.conformance.gate.baseline_writing import write_baseline

        changes = write_baseline(baseline, rows, policy)
        policy = replace(policy, baseline=read_baseline(baseline.path, baseline.other_subjects))
    decision = decide(rows, policy)
    evidence.gate = decision.to_gate()
    for row in rows:
        row.excused = decision.excuses.get(row.key, "")
    write_evidence(evidence, out, shard, inputs)

    terminal = Terminal()
    terminal.stories([row for row in rows if not row.excused], out)
    terminal.matrix(rows)
    terminal.objections(decision.objections)
    if baseline and changes:
        terminal.baseline_changes(baseline.path, *changes)
    terminal.conclusion(rows, decision.explanation, holds=decision.exit is Exit.HOLDS)
    terminal.line(f"Evidence: {out}")
    tell_github(evidence, policy, out)
    return decision.exit
