"""What a suite's folder declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from delegate_check.scenarios.steps import Invariant, Step
from delegate_check.scenarios.subject import Subject

_Flaw = TypeVar("_Flaw", bound=type)


@dataclass(frozen=True)
class Suite:
    steps: Sequence[type[Step]] = ()
    invariants: Sequence[Invariant] = ()
    watched: Sequence[str] = ()
    """The claims that its invariants can see broken in any scenario."""
    uses: Sequence[str] = ()
    """Other suites whose steps its scenarios use."""
    needs: Sequence[str] = ()
    """The words that its subjects understand in a scenario's `needs`."""
    foundation: str | None = None
    """The plainest behavioural claim. It runs first, and if the subject spins in it, the others are blocked."""
    structural: Sequence[str] = ()
    """Claims that a subject can pass without doing anything."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """For claims of other suites: how the fix looks on this suite's backend."""
    explains: Mapping[str, str] = field(default_factory=dict)
    """For a claim: another that says the same more exactly, or that it builds on, and whose failure blocks it."""
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Words of the notes that its fake gives in most runs, and the only claims whose failure they explain."""
    on_loopback: Mapping[str, str] = field(default_factory=dict)
    """Claims that run real programs, so on loopback whatever `--runtime` says, and the option that lets them."""


@dataclass(frozen=True)
class Mutant:
    """A reference with one behaviour overridden, and the claim that must catch it."""

    claim: str
    subject: Subject


class Mutants(list[Mutant]):
    def __init__(self, plant: Callable[[Any], Subject]) -> None:
        """`plant` gives the reference as a subject, with a flawed class in place of the one that it derives from."""
        self._plant = plant

    def caught_by(self, claim: str) -> Callable[[_Flaw], _Flaw]:
        def add(flaw: _Flaw) -> _Flaw:
            subject = self._plant(flaw)
            subject.name = flaw.__name__
            self.append(Mutant(claim, subject))
            return flaw

        return add
