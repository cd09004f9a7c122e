"""What the generators of `explore` share."""

from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import strategies

Data = dict[str, Any]
"""A step, as a file has it."""
Pick = Callable[[Sequence[Any]], Any]
Scenarios = strategies.SearchStrategy[list[Data]]

_BIT = strategies.booleans()


@strategies.composite
def written_by(draw: strategies.DrawFn, write: Callable[[Pick], list[Data]]) -> list[Data]:
    return write(lambda choices: choices[_index(draw, len(choices))])


@strategies.composite
def either(draw: strategies.DrawFn, options: Sequence[Scenarios]) -> list[Data]:
    return draw(options[_index(draw, len(options))])


def _index(draw: strategies.DrawFn, count: int) -> int:
    """Drawn as bits, since Hypothesis skews its integers by the constants of whichever modules are loaded."""
    places = range((count - 1).bit_length())
    while (index := sum(draw(_BIT) << place for place in places)) >= count:
        pass
    return index
