"""Limits the copying of a value that a subject returned, which may be huge or refer to itself."""

from collections.abc import Callable
from typing import Any

MAX_CONTAINERS = 20_000
_LEFT_OUT = "..."


class Bounds:
    """The limits for copying one value. A part that is too deep, cyclic or over the size limit becomes `...`."""

    def __init__(self, max_depth: int) -> None:
        self._max_depth = max_depth
        self._enclosing: set[int] = set()
        self._containers = 0

    @property
    def overflowed(self) -> bool:
        return self._containers > MAX_CONTAINERS

    def inside(self, container: Any, copy: Callable[[], Any]) -> Any:
        self._containers += 1
        if self.overflowed or id(container) in self._enclosing or len(self._enclosing) >= self._max_depth:
            return _LEFT_OUT
        self._enclosing.add(id(container))
        try:
            return copy()
        finally:
            self._enclosing.remove(id(container))
