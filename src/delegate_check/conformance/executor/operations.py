"""The operations of one run, and which work items are theirs, worked out without knowing the subject's marker."""

import asyncio
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from ..common import patience
from ..common.ledger import Entry, Ledger, label_of
from .declaration import ExecutorDeclaration

PLAIN_DISPATCH = "executor.handle-binds-operation"
PLAIN_RETRY = "executor.retry-creates-no-duplicate"
PLAIN_STATUS = "executor.status-follows-remote"
PLAIN_COLLECT = "executor.collect-returns-result"
CALLS_END = "executor.calls-end"
RECOVERY_SECONDS = 900.0
QUEUE_SECONDS = 120.0
REFERENCE_FIELDS = ("external_ref", "session_id", "turn_id")
LATE_CREATE = (
    "A create that the network held landed after the retry had looked for it, which left a duplicate. "
    "The backend has no idempotency key, so no adapter can prevent that."
)
OVERLAP = (
    "Two dispatches of one operation overlapped, and both created. The backend has no idempotency key, "
    "so only the host's lease can prevent that."
)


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
    private_note: str = ""
    """In the request's metadata, so it must never be seen outside."""
    budget: dict[str, Any] = field(default_factory=dict)
    handle: dict[str, Any] | None = None
    ended_badly: bool = False
    deleted: bool = False
    finished_early: bool = False
    """So that an operation that was queued behind it could start."""
    starts_before_work: int | None = None
    """How often its work item had been started when the scenario first played the remote worker."""
    windows: list[Window] = field(default_factory=list)
    dispatches: int = 0
    overlapped: bool = False
    requests: list[Event] = field(default_factory=list)
    """Sent while it was being dispatched."""
    statuses: list[Any] = field(default_factory=list)
    collected: list[Any] = field(default_factory=list)
    refusal_codes: list[str | None] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.result is None and not self.ended_badly


def default_result(operation: str) -> str:
    return f"Findings for {operation.upper()}: revenue rose by 4.2% and two risks remain open."


class Operations(Ledger[Operation]):
    plain_round = PLAIN_DISPATCH

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.declaration = stage.subject.declared(ExecutorDeclaration)
        if self.declaration.backend is None:
            raise NotRun("needs", "It needs a backend.")
        self.kind, self.queued = self.declaration.backend, self.declaration.queued
        self.backend = stage.backend(self.kind)
        self._suspects: dict[str, list[Operation]] = {}
        self._recent: list[Operation] = []
        stage.gateway.observers.append(self._note_create)

    @property
    def disturbed(self) -> bool:
        return bool(self.stage.gateway.faults.fired) or any(call.reply.ending == "crashed" for call in self.stage.calls)

    def declare(self, name: str, operation_id: str | None = None, task: str | None = None) -> Operation:
        if name not in self.by_name:
            prefix = self.backend.operation_prefix
            task = task or f"Summarise report {prefix}{name.upper()} for the weekly review."
            note = f"private{self.stage.choices.getrandbits(64):016x}"
            self.by_name[name] = Operation(
                name, prefix + (operation_id or f"op-{name}"), task, self.kind, private_note=note
            )
        return self.by_name[name]

    def creates(self, operation: Operation) -> list[Event]:
        return operation.requests

    def limit_behind(self, operation: Operation, extra_items: int) -> str | None:
        if sum(event.overtaken for event in operation.requests) >= extra_items:
            return LATE_CREATE
        return OVERLAP if operation.overlapped and not self.declaration.concurrent_dispatch else None

    def begin_dispatch(self, operation: Operation, worker: str) -> Window:
        self._note_new_items()
        operation.windows.append(Window(worker, self.stage.trace.clock()))
        operation.overlapped |= operation.open_dispatches > 0
        operation.dispatches += 1
        operation.open_dispatches += 1
        self._recent = [other for other in self.by_name.values() if other.open_dispatches]
        return operation.windows[-1]

    def end_dispatch(self, operation: Operation, window: Window) -> None:
        self._note_new_items()
        window.end_seconds = self.stage.trace.clock()
        operation.open_dispatches -= 1

    def owners(self) -> dict[Operation, list[WorkItem]]:
        """Each clue narrows an item's possible owners, unless it would leave none."""
        owned: dict[Operation, list[WorkItem]] = {operation: [] for operation in self.by_name.values()}
        dispatched = [operation for operation in owned if operation.dispatches]
        doubtful = []
        for item in self._note_new_items():
            candidates = dispatched
            for clue in self._clues(item):
                if len(candidates) > 1:
                    candidates = clue(candidates) or candidates
            if len(candidates) == 1:
                owned[candidates[0]].append(item)
            elif candidates:
                doubtful.append((candidates, item))
        # Doubt counts in the subject's favour.
        for candidates, item in sorted(doubtful, key=lambda entry: len(entry[0])):
            owned[min(candidates, key=lambda operation: len(owned[operation]))].append(item)
        return owned

    def is_duplicated(self, operation: Operation) -> bool:
        """Then its handles may name different work items, and nothing more can be asked of it."""
        return len(self.owners()[operation]) > 1

    def is_at_hand(self, name: str, *, or_queued: bool = False) -> bool:
        """For `optional` steps: the operation has a handle and exactly one work item, or with `or_queued` none yet."""
        operation = self.by_name.get(name)
        if not (operation and operation.handle) or operation.deleted:
            return False
        return len(self.owners()[operation]) in ((0, 1) if or_queued and self.queued else (1,))

    def require_started_like(self, operation: Operation, starts: int, undisturbed: str) -> None:
        expected = self.item(undisturbed).starts
        if starts != expected:
            normal = f"an undisturbed dispatch starts it {expected} time(s)"
            raise Violation(
                f"Work on operation {operation.name} was started {starts} time(s); {normal}.", kind="starts-differ"
            )

    def item(self, name: str) -> WorkItem:
        """The one that its handle names, or else its first."""
        operation = self.named(name)
        return next((one for one in self.items(operation) if names_item(operation.handle, one)), super().item(name))

    async def make_way_for(self, operation: Operation) -> None:
        """A worker may take one turn at a time, so the work ahead of this operation finishes until it has its item."""

        def at_work() -> Operation | None:
            return next((one for one in self.by_name.values() if one.is_open and self.items(one)), None)

        while self.queued and operation.handle is not None:
            if any(one.finished_early for one in self.by_name.values()):
                await self.wait_until(lambda: self.owners()[operation] or at_work())
            if self.owners()[operation] or (ahead := at_work()) is None:
                return
            ahead.result, ahead.finished_early = default_result(ahead.name), True
            for item in self.items(ahead):
                self.backend.finish(item.id, ahead.result)
                self.stage.remote(f"{label_of(item)} is finished, in case operation {operation.name} waits behind it")

    async def wait_until(self, condition: Callable[[], object]) -> None:
        await patience.wait_until(self.stage, condition, self.patience_seconds)

    async def settle(self) -> None:
        """Give a short-lived cache time to expire, and a queue's worker time to act."""
        if self.stage.runtime.name == "simulated":
            await asyncio.sleep(5)
        elif self.queued:
            await asyncio.sleep(0.5)

    @property
    def patience_seconds(self) -> float:
        """After a fault, a subject has 15 minutes to work again."""
        return RECOVERY_SECONDS if self.disturbed else QUEUE_SECONDS if self.queued else 0

    def pauses_after_failures(self) -> Iterator[float]:
        """Asked after each failed try. Where time is real, it waits only if waiting can change the answer."""
        if self.stage.runtime.name == "simulated" or self.queued or not self.stage.calls:
            yield from patience.pauses(self.stage, self.patience_seconds)
            return
        # Without a fault, it has the seconds that `settle` gives a cache in a simulation.
        for pause in patience.pauses(self.stage, self.patience_seconds or 5):
            call = self.stage.calls[-1]
            refused = isinstance(call.reply.value, dict) and call.reply.value.get("error_code")
            may_be_cached = not call.requests and (call.reply.returned or call.reply.error_code)
            may_recover = not call.reply.returned or refused or any(request.fault for request in call.requests)
            if not (may_be_cached or (may_recover and self.disturbed)):
                return
            yield pause

    def _note_create(self, event: Event) -> None:
        """A create that the network held belongs to the dispatch that sent it, not to the one open when it lands."""
        if event.label == "create" and not self.queued:
            self._note_new_items([one for one in self.by_name.values() if any(w.holds(event) for w in one.windows)])

    def _note_new_items(self, senders: list[Operation] | None = None) -> list[WorkItem]:
        items = list(self.backend.work_items())
        for item in items:
            self._suspects.setdefault(item.id, senders or self._recent)
        return items

    def _clues(self, item: WorkItem) -> Iterator[Callable[[list[Operation]], list[Operation]]]:
        def by_task(candidates: list[Operation]) -> list[Operation]:
            found = [operation for operation in candidates if operation.task.strip() in item.text]
            return [one for one in found if not any(_inside(one.task, other.task) for other in found)]

        def by_id(candidates: list[Operation]) -> list[Operation]:
            found = [operation for operation in candidates if mentions(item.text, operation.id)]
            return [one for one in found if not any(_inside(one.id, other.id) for other in found)]

        def by_time(candidates: list[Operation]) -> list[Operation]:
            return [operation for operation in candidates if operation in self._suspects[item.id]]

        def by_handle(candidates: list[Operation]) -> list[Operation]:
            return [operation for operation in candidates if names_item(operation.handle, item)]

        # A short id, such as `1`, can stand in any text, so it counts for less than the time of the create.
        telling = all(len(operation.id) >= 4 for operation in self.by_name.values())
        yield from (by_task, by_id, by_time, by_handle) if telling else (by_task, by_time, by_handle)


def _inside(text: str, other: str) -> bool:
    return text.strip() != other.strip() and text.strip() in other


def mentions(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def names_item(handle: dict[str, Any] | None, item: WorkItem) -> bool:
    references = [str(handle[key]).lower() for key in REFERENCE_FIELDS if handle and handle.get(key) is not None]
    return any(
        name == reference or (not name.isdigit() and mentions(reference, name))
        for name in map(str.lower, item.names)
        for reference in references
    )
