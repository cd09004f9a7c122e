"""The ways in which a step ends a scenario."""

from typing import Literal

Reason = Literal["not_applicable", "not_promised", "needs", "blocked", "not_exercised", "unsupported", "deselected"]


class Shortfall(Exception):
    """`kind` is a few hyphenated words by which `explore` tells failures apart. Without, it goes by the message."""

    def __init__(self, message: str, *, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class Violation(Shortfall):
    """The subject broke the claim, and we saw it. Always `failed`."""


class Unmet(Shortfall):
    """Something that the scenario builds on did not work, such as a plain dispatch.

    The claim is `blocked` if one of the claims in `by` failed too, since that is the cause. Otherwise it is `failed`.
    """

    def __init__(self, message: str, *by: str, kind: str = "") -> None:
        super().__init__(message, kind=kind)
        self.by = by


class NotRun(Exception):
    """There is no verdict: the situation did not arise, or something is missing."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason
