"""The types that the scenario generators share.

`explore` makes a generator's choices with a seeded `Random`, and property tests make them with Hypothesis.
"""

from collections.abc import Callable, Sequence
from typing import Any

Data = dict[str, Any]
"""One step, in the form that it has in a scenario file."""
Pick = Callable[[Sequence[Any]], Any]
"""Chooses one item, as `Random.choice` does. Hypothesis shrinks towards the first."""
ScenarioGenerator = Callable[[Pick], list[Data]]
"""Returns the steps of one scenario, and calls `Pick` for every random choice."""
