"""Tracks the request or pipe that carries each turn's output. If it breaks, no adapter can have the result."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from delegate_check.fakes.sandbox.threads import Threads, Turn
from delegate_check.harness.service import Request
from delegate_check.scenarios.stage import Stage

_WAITING_SECONDS = 1.0
"""A request that is answered sooner has only put its CLI in the background."""
_TIME_LIMIT_SECONDS = 300.0
"""A request that ends later than this, with its CLI still running, has timed out while we were waiting."""


@dataclass
class _Reader:
    first_turn: int
    is_broken: Callable[[], bool]
    end_turn: float = math.inf


class Readers:
    def __init__(self, threads: Threads) -> None:
        self.stage: Stage | None = None
        self._turns = threads.turns
        self._readers: list[_Reader] = []

    def has_lost(self, turn: Turn) -> bool:
        number = self._turns.index(turn)
        return any(one.first_turn <= number < one.end_turn and one.is_broken() for one in self._readers)

    @contextmanager
    def reading(self, is_broken: Callable[[], bool]) -> Iterator[_Reader]:
        """Register a reader for the turns that start inside this block."""
        self._readers.append(reader := _Reader(len(self._turns), is_broken))
        try:
            yield reader
        finally:
            reader.end_turn = len(self._turns)

    @contextmanager
    def request(self, request: Request) -> Iterator[None]:
        events = reversed(self.stage.trace.requests) if self.stage else ()
        event = next((event for event in events if event.request is request), None)
        if self.stage is None or event is None or event.label != "create":
            yield
            return
        began = self.stage.trace.clock()
        with self.reading(lambda: event.doomed or event.hung_up()) as reader:
            yield
        waited = self.stage.trace.clock() - began
        timed_out = waited >= _TIME_LIMIT_SECONDS and any(turn.state == "running" for turn in self._turns)
        was_cut = event.hung_up() or timed_out
        reader.is_broken = lambda: waited >= _WAITING_SECONDS and bool(was_cut or event.fault)
