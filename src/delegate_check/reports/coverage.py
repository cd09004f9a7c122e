"""Summarises the gaps that `run --coverage` found."""

from collections.abc import Sequence
from dataclasses import dataclass

from delegate_check.engine.gate.evidence import Evidence, FileCoverage

_MAX_NAMES = 5


@dataclass
class Unreached:
    place: str
    function: str
    source: str
    what: str = "never ran"


def coverage_summary(files: Sequence[FileCoverage]) -> str:
    """Say in one sentence what was measured, and how much of it the claims reached."""
    if not (measured := [one for one in files if one.statements]):
        return "Nothing was measured, since the subject's own files define no function."
    gaps = [gap for one in files for gap in one.gaps]
    lines, branches = sum(one.statements for one in files), sum(one.branches for one in files)
    untaken = sum(gap.to is not None for gap in gaps)
    reached = [_fraction(lines - len(gaps) + untaken, lines, "statement", "statements")]
    if branches:
        reached.append(_fraction(branches - untaken, branches, "branch", "branches"))
    place = _listed([one.file for one in measured], "files")
    return f"The claims reached {' and '.join(reached)} in the functions of {place}."


def coverage_left_out(evidence: Evidence) -> list[str]:
    """A sentence for each thing that the figures do not count."""
    sentences = []
    if classes := sorted({name for one in evidence.coverage or () for name in one.inherits}):
        sentences.append(f"Not measured: the code inherited from {_listed(classes, 'classes')}.")
    rows = [row for row in evidence.claims if row.against != "live" and not row.is_explored]
    if deselected := sum(row.reason == "deselected" for row in rows):
        sentences.append(f"Not counted: what {deselected} deselected claim{'s' * (deselected != 1)} would reach.")
    if runs := evidence.runs_without_coverage:
        sentences.append(f"Not counted: {runs} merged run{'s' * (runs != 1)} without --coverage.")
    return sentences


def _fraction(reached: int, total: int, singular: str, plural: str) -> str:
    if total == 1:
        return f"{'the one' if reached else 'no'} {singular}"
    return f"all {total} {plural}" if reached == total else f"{reached} of {total} {plural}"


def _listed(names: Sequence[str], plural: str) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:_MAX_NAMES])} and {more} more {plural}"


def unreached(files: Sequence[FileCoverage]) -> list[Unreached]:
    """List the gaps. Consecutive statements are one entry, and so is a branch with the statements it leads to."""
    found = []
    for one in files:
        missed = {gap.line for gap in one.gaps if gap.to is None}
        stretches: dict[int | None, Unreached] = {}
        for gap in one.gaps:
            entry = Unreached(f"{one.file}:{gap.line}", gap.function, gap.source)
            if gap.to is None and gap.after in stretches:
                stretches[gap.line] = stretches[gap.after]
                stretches[gap.line].what = f"never ran, up to line {gap.line}"
            elif gap.to is None:
                stretches[gap.line] = entry
                found.append(entry)
            elif gap.line not in missed and gap.to not in missed:
                entry.what = f"never went on to line {gap.to}" if gap.to else "never left the function from here"
                found.append(entry)
    return found
