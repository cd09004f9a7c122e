"""The ways in which a step ends a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

STUCK = "stuck"
"""The kind of a failure after which nothing more could run."""
Status = Literal["passed", "failed", "not_run", "error"]
Reason = Literal["not_applicable", "not_promised", "needs", "blocked", "not_exercised", "unsupported", "deselected"]


@dataclass(frozen=True)
class Verdict:
    """What one run showed about one claim. All blame travels in this."""

    status: Status
    message: str = ""
    reason: Reason | None = None
    causes: tuple[str, ...] = ()
    """The claim is `blocked` if one of these failed too."""
    kind: str = ""
    """What `explore` tells failures apart by: a few hyphenated words, or the id of the claim that names the harm."""
    advice: str | None = None
    """In place of the claim's usual advice, which is for another cause."""


class Shortfall(Exception):
    """`claim` names the rule that was broken. That claim then fails, and blocks the one whose scenario is running."""

    claim: str | None = None
    causes: tuple[str, ...] = ()
    kind = ""
    advice: str | None = None

    def advising(self, advice: str | None) -> Self:
        """In place of the claim's usual advice. With "", none is given."""
        self.advice = advice
        return self


class Violation(Shortfall):
    """The subject broke a claim, and a step or an invariant saw it."""

    def __init__(self, message: str, *, claim: str | None = None, causes: Sequence[str] = (), kind: str = "") -> None:
        super().__init__(message)
        self.claim, self.causes, self.kind = claim, tuple(causes), kind


class Unmet(Shortfall):
    """Something that the scenario builds on, such as a plain dispatch, did not work, though it may yet."""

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
    """The run ends here and holds, since the rest of it does not apply."""
