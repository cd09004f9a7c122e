"""The verdict of a run, and the exceptions with which a step ends a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

STUCK = "stuck"
"""The `kind` of a failure after which nothing more could run, such as a hang."""
Status = Literal["passed", "failed", "not_run", "error"]
Reason = Literal["not_applicable", "not_promised", "needs", "blocked", "not_exercised", "unsupported", "deselected"]


@dataclass(frozen=True)
class Verdict:
    """What one run showed about one claim."""

    status: Status
    message: str = ""
    reason: Reason | None = None
    causes: tuple[str, ...] = ()
    """Other claims, as `ID` or `ID: VARIANT`. If one of them failed too, this claim is `blocked` instead."""
    kind: str = ""
    """How `explore` tells failures apart: a few hyphenated words, or the id of the claim that names the harm."""
    advice: str | None = None
    """Replaces the claim's usual advice, when that would be about another cause."""


class Shortfall(Exception):
    """The base of Violation and Unmet.

    If `claim` is set, that claim fails, and it blocks the claim whose scenario is running.
    """

    claim: str | None = None
    causes: tuple[str, ...] = ()
    kind = ""
    advice: str | None = None

    def advising(self, advice: str | None) -> Self:
        """Replace the claim's usual advice. With "", no advice is given."""
        self.advice = advice
        return self


class Violation(Shortfall):
    """The subject broke a claim, and a step or an invariant saw it."""

    def __init__(self, message: str, *, claim: str | None = None, causes: Sequence[str] = (), kind: str = "") -> None:
        super().__init__(message)
        self.claim, self.causes, self.kind = claim, tuple(causes), kind


class Unmet(Shortfall):
    """A precondition of the scenario failed, such as an undisturbed dispatch. The subject may still recover."""

    def __init__(self, message: str, *causes: str, kind: str = "") -> None:
        super().__init__(message)
        self.causes, self.kind = causes, kind


class NotRun(Exception):
    """There is no verdict: the situation did not arise, or something is missing."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason

    @property
    def verdict(self) -> Verdict:
        return Verdict("not_run", str(self), self.reason)


class StopAndPass(Exception):
    """Ends the run as passed, since the rest of the scenario does not apply."""


class LeftOut(Exception):
    """This variant does not apply, and the message names what it would have tried. The other variants decide."""
