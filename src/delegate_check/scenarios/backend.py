"""The port through which the `executor` claims see a backend. A vendor with another backend implements it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from delegate_check.harness.service import Service


@dataclass(frozen=True)
class WorkItem:
    """One piece of remote work: an issue, a CLI thread, a conversation."""

    id: str
    text: str
    """All that the remote worker was told."""
    names: frozenset[str] = frozenset()
    """The references by which a handle may name it. Empty where handles hold only the adapter's own ids."""
    statuses: frozenset[str] = frozenset()
    """The words that truthfully describe it now. Empty where the adapter chooses its own words."""
    starts: int = 0
    """How many times a worker was started on it."""
    label: str = ""
    """What to call it in a timeline, if not its id."""


class Backend(Service, Protocol):
    """A fake service, built for each scenario from a `Clock` and a `random.Random`, whose work waits for our word."""

    def settings(self) -> Mapping[str, str]:
        """What an adapter needs besides the URL, such as `token`. They become attributes of `world.<backend>`."""

    def work_items(self) -> Sequence[WorkItem]:
        """Every item that requests have made, oldest first, deleted ones included."""

    def progress(self, item_id: str, note: str) -> None:
        """The worker starts, and says something that is not the result."""

    def finish(self, item_id: str, result: str) -> None:
        """The worker delivers `result`, and the work is complete in every sense that the backend has."""

    def fail(self, item_id: str, message: str) -> None:
        """The work ends without a result, for good."""

    def delete(self, item_id: str) -> None:
        """The backend forgets the item."""
