"""The operations of one run and their work items, for executors and hosts alike."""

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
    name: str
    """In the scenario."""
    id: str
    task: str
    kind: WorkKind
    result: str | None = None
    """What the remote worker delivered."""
    open_dispatches: int = 0


_Entry = TypeVar("_Entry", bound=Entry)


class Ledger(Generic[_Entry]):
    plain_round: str
    """The claim that fails if a plain dispatch makes no work item."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.by_name: dict[str, _Entry] = {}
        self.deleted: set[str] = set()

    def owned(self, operation: _Entry) -> list[WorkItem]:
        """Deleted items included."""
        raise NotImplementedError

    def creates(self, operation: _Entry) -> list[Event]:
        raise NotImplementedError

    def limit_behind(self, operation: _Entry, extra_items: int) -> str | None:
        """Why no subject could have avoided the duplicates, if so."""
        raise NotImplementedError

    def named(self, name: str) -> _Entry:
        if name not in self.by_name:
            raise NotRun("not_exercised", f"The scenario uses operation {name} before it dispatches it.")
        return self.by_name[name]

    def items(self, operation: _Entry) -> list[WorkItem]:
        """Its work items that still exist."""
        return [item for item in self.owned(operation) if item.id not in self.deleted]

    def item(self, name: str) -> WorkItem:
        if not (items := self.items(self.named(name))):
            raise Unmet(f"Operation {name} has no work item.", self.plain_round)
        return items[0]

    def duplicates(self, among: Iterable[_Entry] | None = None) -> Iterator[tuple[_Entry, str]]:
        """Each operation whose work was made twice through the subject's fault, with a sentence."""
        for operation in self.by_name.values() if among is None else among:
            if operation.open_dispatches or (count := len(self.items(operation))) <= 1:
                continue
            if limit := self.limit_behind(operation, count - 1):
                self.stage.limits += [limit] * (limit not in self.stage.limits)
                continue
            for event in [one for one in self.creates(operation) if one.response and one.response.changed][-1:]:
                event.mark = "the duplicate"
            yield operation, f"Operation {operation.name} has {count} work items; expected 1."


def label_of(item: WorkItem) -> str:
    return item.label or item.id
