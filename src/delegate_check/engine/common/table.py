"""A table of the ways in which work can go, for pairwise testing.

`run` plays enough cases to cover every pair of values, and `explore` draws from all combinations.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

Case = Mapping[str, str]
"""A value for each axis, or for some of the axes."""
Pair = frozenset[tuple[str, str]]
WhyNot = Callable[[Case], str | None]
"""Returns why no case with these values can be played, or None. It may be given only some of the axes."""


@dataclass(frozen=True)
class Table:
    axes: Mapping[str, Sequence[str]]
    """The values of each axis. The first is the ordinary, undisturbed one."""
    why_not: WhyNot = lambda case: None

    def narrowed(self, why_not: WhyNot) -> "Table":
        """Return the table with further cases ruled out, for a subject or backend that cannot play them."""
        return Table(self.axes, lambda case: self.why_not(case) or why_not(case))

    def pairs(self) -> Iterator[Pair]:
        for first, second in combinations(self.axes, 2):
            for values in product(self.axes[first], self.axes[second]):
                yield frozenset(zip((first, second), values, strict=True))

    def cases(self) -> list[Case]:
        """Return a small, deterministic set of cases that covers every playable pair, the simplest first."""
        open_pairs = dict.fromkeys(pair for pair in self.pairs() if not self.why_not(dict(pair)))
        cases: list[Case] = []
        while open_pairs:
            pair = next(iter(open_pairs))
            if case := self._completed(dict(pair), open_pairs if cases else {}):
                cases.append({axis: case[axis] for axis in self.axes})
            for covered in pairs_of(case or dict(pair)):
                open_pairs.pop(covered, None)
        return cases

    def unreached(self, played: Iterable[Case]) -> list[Case]:
        """Return the playable pairs that none of these cases covers."""
        reached = {pair for case in played for pair in pairs_of(case)}
        return [dict(pair) for pair in self.pairs() if pair not in reached and not self.why_not(dict(pair))]

    def left_out(self) -> list[str]:
        """List each value that cannot be played at all, with the reason."""
        values = [(axis, value) for axis, values in self.axes.items() for value in values]
        return [f"{value} ({why})" for axis, value in values if (why := self.why_not({axis: value}))]

    def draw(self, pick: Callable[[Sequence[Any]], Any]) -> Case:
        case: dict[str, str] = {}
        for axis, values in self.axes.items():
            case[axis] = pick([value for value in values if self._completed({**case, axis: value}, {})])
        return case

    def name(self, case: Case) -> str:
        """Name a case by its values that are not the ordinary ones."""
        return ", ".join(value for axis, value in case.items() if value != self.axes[axis][0]) or "plain"

    def _completed(self, case: Case, wanted: Mapping[Pair, None]) -> Case | None:
        """Fill in the remaining axes, greedily choosing the values that cover the most `wanted` pairs."""
        if self.why_not(case):
            return None
        if (axis := next((axis for axis in self.axes if axis not in case), None)) is None:
            return case

        def gain(value: str) -> int:
            return sum(frozenset([(axis, value), other]) in wanted for other in case.items())

        values = sorted(self.axes[axis], key=gain, reverse=True) if wanted else self.axes[axis]
        return next(filter(None, (self._completed({**case, axis: value}, wanted) for value in values)), None)


def pairs_of(case: Case) -> Iterator[Pair]:
    return map(frozenset, combinations(case.items(), 2))
