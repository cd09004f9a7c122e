"""What the scenario generators share. `explore` makes their choices with a seeded `Random`, and property tests with
Hypothesis."""

from collections.abc import Callable, Sequence
from typing import Any

Data = dict[str, Any]
"""A step, as a file has it."""
Pick = Callable[[Sequence[Any]], Any]
"""Chooses one item, as `Random.choice` does. Hypothesis shrinks towards the first."""
ScenarioGenerator = Callable[[Pick], list[Data]]
"""Writes the steps of one scenario, and asks for every choice."""
