"""One operation of an executor: what it was asked, and what became of its work."""

import asyncio
import math
import re
from dataclasses import dataclass, field
from typing import Any

from delegate_check.engine.common.ledger import Entry
from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import Move, Truth, Words, WorkItem
from delegate_check.scenarios.verdicts import Unmet

REFERENCE_FIELDS = ("external_ref", "session_id", "turn_id")
ENDED_BADLY = ("ended-empty", "failed", "cancelled")


@dataclass
class Window:
    """When a worker was dispatching an operation."""

    worker: str
    start_seconds: float
    end_seconds: float = math.inf

    def holds(self, event: Event) -> bool:
        return event.worker == self.worker and self.start_seconds <= event.seconds <= self.end_seconds


@dataclass(eq=False)
class Operation(Entry):
    budget: dict[str, Any] = field(default_factory=dict)
    request_fields: dict[str, Any] = field(default_factory=dict)
    """The fields of its request that differ from the usual ones."""
    handle: dict[str, Any] | None = None
    may_be_given_up: bool = False
    """Its work has outlasted the subject's declared limit."""
    last_activity: frozenset[str] = frozenset()
    """What the backend showed of the work when the scenario last changed it."""
    truths: list[tuple[float, Truth]] = field(default_factory=lambda: [(0.0, Truth("waiting"))])
    """Each state that its work has been in, with the time at which that began."""
    moves: list[Move] | None = None
    """What is left of its story, if it has one."""
    ended_badly: bool = False
    deleted: bool = False
    finished_early: bool = False
    """We finished its work ahead of the scenario, so that an operation queued behind it could start."""
    starts_before_work: int | None = None
    """How often its work item had been started when the scenario first played the remote worker."""
    starts_by_others: int = 0
    windows: list[Window] = field(default_factory=list)
    dispatches: int = 0
    overlapped: bool = False
    in_doubt: bool = False
    """A dispatch ended without the subject's knowing whether the work was made."""
    blocked_dispatch: asyncio.Task[None] | None = None
    """A dispatch that is waiting for the work to end."""
    requests: list[Event] = field(default_factory=list)
    """The creates that were sent while it was being dispatched."""
    statuses: list[Any] = field(default_factory=list)
    collected: list[Any] = field(default_factory=list)
    refusal_codes: list[str | None] = field(default_factory=list)

    def required_handle(self, cause: str) -> dict[str, Any]:
        if self.handle is None:
            raise Unmet(f"No dispatch of operation {self.name} gave a handle.", cause)
        return self.handle

    @property
    def is_open(self) -> bool:
        return self.result is None and not self.ended_badly

    @property
    def truth(self) -> Truth:
        return self.truths[-1][1]

    @property
    def recorded_truth(self) -> Truth:
        """The truth, counting a result that a backend's own step has posted without recording a state change."""
        is_posted = self.result is not None and self.truth.state != "delivered"
        return Truth("delivered", (self.result or "",)) if is_posted else self.truth

    @property
    def words(self) -> Words:
        name = self.name.upper()
        return Words(
            default_result(self.name),
            f"Appendix to {name}: both risks concern the new supplier.",
            f"Halfway through {name}: the sources are read, and the summary comes next.",
            f"Which quarter should {name} cover?",
            f"The worker on {name} ran out of memory.",
            f"Somebody else remarks that {name} is taking a while.",
        )


def default_result(operation: str) -> str:
    return f"Findings for {operation.upper()}: revenue rose by 4.2% and two risks remain open."


def mentions(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def names_item(handle: dict[str, Any] | None, item: WorkItem) -> bool:
    references = [str(handle[key]).lower() for key in REFERENCE_FIELDS if handle and handle.get(key) is not None]
    return any(
        name == reference or (not name.isdigit() and mentions(reference, name))
        for name in map(str.lower, item.names)
        for reference in references
    )
