"""The types in which a suite declares its steps, invariants and mutants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from delegate_check.scenarios.steps import Invariant, Step
from delegate_check.scenarios.subject import Subject

_Flaw = TypeVar("_Flaw", bound=type)


@dataclass(frozen=True)
class Wording:
    claim: str
    advice: str
    owner: str


@dataclass(frozen=True)
class Suite:
    steps: Sequence[type[Step]] = ()
    invariants: Sequence[Invariant] = ()
    watched: Sequence[str] = ()
    """The claims that its invariants can find broken, in any scenario."""
    uses: Sequence[str] = ()
    """Other suites whose steps its scenarios use."""
    needs: Sequence[str] = ()
    """The values that a scenario's `needs` may have for this suite's subjects."""
    foundation: str | None = None
    """The most basic behavioural claim. It runs first, and if the subject hangs in it, the others are blocked."""
    structural: Sequence[str] = ()
    """Claims that a subject can pass without doing anything."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """By the id of another suite's claim: advice on how to fix it on this suite's backend."""
    wording: Mapping[str, Wording] = field(default_factory=dict)
    """By the id of another suite's claim: how it reads for this suite's subjects."""
    generates_all: bool = False
    """The generators of its subjects' other suites do not fit them, and are not used."""
    explains: Mapping[str, str] = field(default_factory=dict)
    """By claim id: a more specific or more basic claim whose failure blocks this one."""
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Maps text in a note that the fake gives in most runs to the only claims whose failure it explains."""
    on_loopback: Mapping[str, str] = field(default_factory=dict)
    """Claims that run real programs, and so always run on loopback, each with the flag that enables it."""


@dataclass(frozen=True)
class Mutant:
    """A reference subject with one planted bug, and the claim that must catch it."""

    claim: str
    subject: Subject


class Mutants(list[Mutant]):
    def __init__(self, plant: Callable[[Any], Subject]) -> None:
        """`plant` takes a flawed subclass, and returns the reference subject with it in place of its base class."""
        self._plant = plant

    def caught_by(self, claim: str) -> Callable[[_Flaw], _Flaw]:
        def add(flaw: _Flaw) -> _Flaw:
            subject = self._plant(flaw)
            subject.name = flaw.__name__
            self.append(Mutant(claim, subject))
            return flaw

        return add
