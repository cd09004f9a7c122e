"""A fake language model: a graph of scripted turns, served over five wire protocols."""

from delegate_check.fakes.model.graph import Graph
from delegate_check.fakes.model.scripted import Exchange, FakeModel

__all__ = ["Exchange", "FakeModel", "Graph"]
