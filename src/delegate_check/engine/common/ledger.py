"""Keeps track of the operations of one run and the work items that each one made, for executors and hosts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet

from .backends import WorkKind


@dataclass(eq=False)
class Entry:
    """One operation: a task that the scenario asks the subject to dispatch."""

    name: str
    """Its name in the scenario."""
    id: str
    task: str
    kind: WorkKind
    result: str | None = None
    """What the remote worker delivered."""
    open_dispatches: int = 0


_Entry = TypeVar("_Entry", bound=Entry)


class Ledger(Generic[_Entry]):
    plain_round: str
    """The id of the claim that fails if an undisturbed dispatch makes no work item."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.by_name: dict[str, _Entry] = {}
        self.deleted: set[str] = set()

    def owned(self, operation: _Entry) -> list[WorkItem]:
        """Return the operation's work items, including deleted ones."""
        raise NotImplementedError

    def creates(self, operation: _Entry) -> list[Event]:
        raise NotImplementedError

    def limit_behind(self, operation: _Entry, extra_items: int) -> str | None:
        """If no subject could have avoided the duplicates, return the limit of the backend that explains them."""
        raise NotImplementedError

    def named(self, name: str) -> _Entry:
        if name not in self.by_name:
            raise NotRun("not_exercised", f"The scenario uses operation {name} before it dispatches it.")
        return self.by_name[name]

    def items(self, operation: _Entry) -> list[WorkItem]:
        """Return the operation's work items that still exist."""
        return [item for item in self.owned(operation) if item.id not in self.deleted]

    def item(self, name: str) -> WorkItem:
        if not (items := self.items(self.named(name))):
            raise Unmet(f"Operation {name} has no work item.", self.plain_round)
        return items[0]

    def duplicates(self, among: Iterable[_Entry] | None = None) -> Iterator[tuple[_Entry, str]]:
        """Yield each operation that has duplicate work through the subject's fault, with a message."""
        for operation in self.by_name.values() if among is None else among:
            if operation.open_dispatches or (count := len(self.items(operation))) <= 1:
                continue
            if limit := self.limit_behind(operation, count - 1):
                self.stage.note_limit(limit)
                continue
            for event in [one for one in self.creates(operation) if one.response and one.response.changed][-1:]:
                event.mark = "the duplicate"
            yield operation, f"Operation {operation.name} has {count} work items; expected 1."


def label_of(item: WorkItem) -> str:
    return item.label or item.id
