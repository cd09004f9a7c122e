"""Decides what a matrix means for a CI job."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from .evidence import Row

_INCONCLUSIVE_REASONS = ("not_exercised", "unsupported", "blocked")


class Exit(IntEnum):
    HOLDS = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    OUR_BUG = 4


@dataclass(frozen=True)
class Decision:
    exit: Exit
    explanation: str


def decide(rows: Sequence[Row], *, strict: bool = False) -> Decision:
    gating = [row for row in rows if strict or row.level == "must"]
    if errors := [row for row in rows if row.status == "error"]:
        return Decision(Exit.OUR_BUG, f"delegate-check itself failed on {_named(errors)}. Please report it.")
    if failed := [row for row in gating if row.status == "failed"]:
        return Decision(Exit.FAILED, f"The gate fails: {_named(failed)} failed.")
    if unjudged := [row for row in gating if row.reason in _INCONCLUSIVE_REASONS]:
        return Decision(Exit.INCONCLUSIVE, f"Inconclusive: {_named(unjudged)} could not be judged.")
    judged = {row.subject for row in rows if row.behavioural and row.status != "not_run"}
    selected = {row.subject for row in rows if row.reason != "deselected"}
    if not judged or selected - judged:
        return Decision(Exit.INCONCLUSIVE, "Inconclusive: no behavioural claim ran.")
    return Decision(Exit.HOLDS, "The gate holds.")


def _named(rows: Sequence[Row]) -> str:
    return rows[0].id if len(rows) == 1 else f"{len(rows)} claims"
