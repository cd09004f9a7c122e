"""What all workspaces of one server share: the clock, id generation, the one user, and rendering options."""

import heapq
from collections.abc import Callable
from random import Random

from delegate_check.harness.service import Clock

from .records import to_micros
from .wire import hyphenate


class Site:
    def __init__(self, clock: Clock, choices: Random, agent_delay_seconds: float | None) -> None:
        self.choices = choices
        self.agent_delay_seconds = agent_delay_seconds
        self.later_release = False
        self.utc_offset_minutes = 0
        self.write_count = 0
        self.user_id = self.random_id()
        self._clock = clock
        self._events: list[tuple[int, int, Callable[[], object]]] = []
        self._event_count = 0
        self._event_micros: int | None = None
        self._last_reading_micros = self._last_stamp_micros = -1

    def now_micros(self) -> int:
        return to_micros(self._clock.now()) if self._event_micros is None else self._event_micros

    def stamp(self) -> int:
        """Return the time of a write. A virtual clock stands still between writes, so each takes a microsecond."""
        reading = self.now_micros()
        stalled = self._last_reading_micros <= reading <= self._last_stamp_micros
        self._last_stamp_micros = self._last_stamp_micros + 1 if stalled else reading
        self._last_reading_micros = reading
        self.write_count += 1
        return self._last_stamp_micros

    def random_id(self) -> str:
        """A version 4 UUID."""
        return self._uuid(self.choices.getrandbits(48), 4, self.choices.getrandbits(12))

    def ordered_id(self, micros: int) -> str:
        """A version 7 UUID."""
        millis, fraction = divmod(micros, 1000)
        return self._uuid(millis % 2**48, 7, fraction * 4)

    def _uuid(self, head: int, version: int, middle: int) -> str:
        return hyphenate(f"{head:012x}{version}{middle:03x}{2**63 | self.choices.getrandbits(62):016x}")

    def schedule(self, delay_seconds: float, event: Callable[[], object]) -> None:
        self._event_count += 1
        heapq.heappush(self._events, (self.now_micros() + to_micros(delay_seconds), self._event_count, event))

    def catch_up(self) -> None:
        """Run the scheduled events that have come due, each at its own time."""
        while self._events and self._events[0][0] <= self.now_micros():
            self._event_micros, _, event = heapq.heappop(self._events)
            try:
                event()
            finally:
                self._event_micros = None
