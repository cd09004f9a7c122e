"""Groups the variants of a row, so that a sweep of hundreds of faults takes only a few lines."""

from collections import Counter
from collections.abc import Sequence

from delegate_check.engine.gate.evidence import Row
from delegate_check.engine.verdicts.rows import VariantResult

from .text import counted


def name_of(variant: VariantResult) -> str:
    return variant.name or "the claim's scenario"


def variants_summary(row: Row) -> str:
    """Return a summary such as `4 variants, 1 failed, 27 fault points`."""
    statuses = Counter(one.status.replace("_", " ") for one in row.variants if one.status != "passed")
    parts = [counted(len(row.variants), "variant"), *(f"{count} {status}" for status, count in statuses.items())]
    if points := sum(len(one.faults) for one in row.variants):
        parts.append(counted(points, "fault point"))
    return ", ".join(parts)


def has_variants(row: Row) -> bool:
    """Whether the variants are worth listing. A single run without a name or a fault is not."""
    return len(row.variants) > 1 or any(one.name or one.faults for one in row.variants)


def faults_by_place(variant: VariantResult) -> list[tuple[list[str], list[str]]]:
    """Group the hits into pairs of (faults, places), in which every fault hit every place."""
    faults_at: dict[str, dict[str, None]] = {}
    for hit in variant.faults:
        faults_at.setdefault(hit.at, {})[hit.fault] = None
    groups: dict[frozenset[str], tuple[list[str], list[str]]] = {}
    for place, faults in faults_at.items():
        groups.setdefault(frozenset(faults), (list(faults), []))[1].append(place)
    return list(groups.values())


def other_unpassed_variants(row: Row) -> list[Sequence[VariantResult]]:
    """Group the variants that did not pass by result and message, except the one that the row itself shows."""
    others = [one for one in row.variants if one.status != "passed"]
    alike = [one for one in others if one.message == row.message and one.status == row.status]
    named = [one for one in others if one.name == row.variant]
    shown = next(iter(named or alike), None)
    groups: dict[tuple[str, str | None, str], list[VariantResult]] = {}
    for one in sorted(others, key=lambda one: one.status == "not_run"):
        if one is not shown:
            groups.setdefault((one.status, one.reason, one.message), []).append(one)
    return list(groups.values())
