"""Looks up the result of each variant of a claim, so that a baseline can excuse single variants."""

from collections.abc import Mapping

from ..verdicts.rows import Key, Row, VariantResult

_OWN_SCENARIO = "its own scenario"
"""The name that a baseline uses for the only variant of a claim that has no named variants."""


def variants_of(row: Row) -> dict[str, VariantResult]:
    return {one.name or _OWN_SCENARIO: one for one in row.variants}


def failed_variants(row: Row) -> list[str]:
    """The list is empty for older evidence, which has no variants, and for findings of `explore`."""
    return [name for name, one in variants_of(row).items() if one.status == "failed" and row.status == "failed"]


def is_known_not_to_fail(row: Row, name: str, rows: Mapping[Key, Row]) -> bool:
    """True if the variant passed or does not exist. False if it was not run, or another failure hides its result."""
    if variant := next((one for known, one in variants_of(row).items() if known.lower() == name.lower()), None):
        return variant.status == "passed"
    if name.startswith("in "):
        other = rows.get((row.subject, name.removeprefix("in "), row.against))
        return other is not None and other.status == "passed"
    return not row.left_out and (bool(row.variants) or row.status == "passed")
