"""The gaps of `run --coverage`, put together as a reader would."""

from collections.abc import Sequence
from dataclasses import dataclass

from delegate_check.engine.gate.evidence import FileCoverage


@dataclass
class Unreached:
    place: str
    function: str
    source: str
    what: str = "never ran"


def coverage_summary(files: Sequence[FileCoverage]) -> str:
    gaps = [gap for one in files for gap in one.gaps]
    lines, branches = sum(one.statements for one in files), sum(one.branches for one in files)
    untaken = sum(gap.to is not None for gap in gaps)
    return f"No claim reached {untaken} of {branches} branches, and {len(gaps) - untaken} of {lines} statements."


def unreached(files: Sequence[FileCoverage]) -> list[Unreached]:
    """Neighbouring statements are one entry, and so is a branch with the statements that it leads to."""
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
