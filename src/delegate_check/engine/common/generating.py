"""What the scenario generators share. A generator asks for each choice, from a seeded `Random` or from Hypothesis."""

from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import strategies

Data = dict[str, Any]
"""A step, as a file has it."""
Pick = Callable[[Sequence[Any]], Any]
"""Chooses one item, as `Random.choice` does. Hypothesis shrinks towards the first."""

_BIT = strategies.booleans()


class Scenarios(strategies.SearchStrategy[list[Data]]):
    """A generator. Call `write` with any source of choices, or use it as a Hypothesis strategy."""

    def __init__(self, write: Callable[[Pick], list[Data]]) -> None:
        super().__init__()
        self.write = write

    def do_draw(self, data: Any) -> list[Data]:
        return self.write(lambda choices: choices[_index(data.draw, len(choices))])


def written_by(write: Callable[[Pick], list[Data]]) -> Scenarios:
    return Scenarios(write)


def either(options: Sequence[Scenarios]) -> Scenarios:
    return Scenarios(lambda pick: pick(options).write(pick))


def _index(draw: strategies.DrawFn, count: int) -> int:
    """Drawn as bits, since Hypothesis skews its integers by the constants of whichever modules are loaded."""
    places = range((count - 1).bit_length())
    while (index := sum(draw(_BIT) << place for place in places)) >= count:
        pass
    return index
