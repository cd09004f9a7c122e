"""The operations of one run, and which work items are theirs, worked out without knowing the subject's marker."""

from collections.abc import Callable, Iterator

from delegate_check.engine.common import patience
from delegate_check.engine.common.ledger import Ledger, label_of
from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import Truth, WorkItem
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from .declaration import ExecutorDeclaration
from .habits import Habits
from .operation import ENDED_BADLY, Operation, Window, default_result, mentions, names_item
from .styles import Style, style_of

PLAIN_DISPATCH = Style.plain_round
PLAIN_RETRY = "executor.retry-creates-no-duplicate"
PLAIN_STATUS = "executor.status-follows-remote"
PLAIN_COLLECT = "executor.collect-returns-result"
CALLS_END = "executor.calls-end"
RECOVERY_SECONDS = 900.0
LATE_CREATE = (
    "A create that the network held landed after the retry had looked for it, which left a duplicate. "
    "The backend has no idempotency key, so no adapter can prevent that."
)
OVERLAP = (
    "Two dispatches of one operation overlapped, and both created. The backend has no idempotency key, "
    "so only the host's lease can prevent that."
)


class Operations(Ledger[Operation]):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.declaration = stage.subject.declared(ExecutorDeclaration)
        if self.declaration.backend is None:
            raise NotRun("needs", "It needs a backend.")
        self.kind = self.declaration.backend
        self.backend = stage.backend(self.kind)
        self.habits = Habits()
        self.style = (self.declaration.style or style_of)(self)
        self.plain_round = self.style.plain_round
        self.private_note = f"private{stage.choices.getrandbits(64):016x}"
        """In every request's metadata, so it must never be seen outside."""
        self.touched: dict[Operation, None] = {}
        """The operations that have changed since the invariants last looked."""
        self._item_ids: dict[Operation, list[str]] = {}
        self._doubtful: list[str] = []
        self._senders: dict[str, list[Operation]] = {}
        """For each item, the operations that were being dispatched when it was made."""
        self._recent: list[Operation] = []
        self._starts: dict[str, int] = {}
        stage.gateway.observers.append(self._note_create)
        if not self.declaration.style:
            stage.gateway.on_request = self._note_background

    def adopt(self, habits: Habits) -> None:
        self.habits = habits
        self.style = style_of(self)

    @property
    def disturbed(self) -> bool:
        return bool(self.stage.gateway.faults.losses) or self.stage.a_call_crashed

    def declare(self, name: str, operation_id: str | None = None, task: str | None = None) -> Operation:
        if name not in self.by_name:
            prefix = self.backend.operation_prefix
            task = task or f"Summarise report {prefix}{name.upper()} for the weekly review."
            self.by_name[name] = Operation(name, prefix + (operation_id or f"op-{name}"), task, self.kind)
        return self.by_name[name]

    def creates(self, operation: Operation) -> list[Event]:
        return operation.requests

    def limit_behind(self, operation: Operation, extra_items: int) -> str | None:
        creates = (
            self.stage.trace.requests if self.style.start_seconds or operation.open_dispatches else operation.requests
        )
        if (
            sum(event.overtaken and event.label == "create" for event in creates) >= extra_items
            and not self.declaration.at_most_once
        ):
            return LATE_CREATE
        return OVERLAP if operation.overlapped and not self.declaration.concurrent_dispatch else None

    def named(self, name: str) -> Operation:
        self.touched[operation := super().named(name)] = None
        return operation

    def begin_dispatch(self, operation: Operation, worker: str) -> Window:
        self.note_new_items()
        operation.windows.append(Window(worker, self.stage.trace.clock()))
        operation.overlapped |= operation.open_dispatches > 0
        operation.dispatches += 1
        operation.open_dispatches += 1
        self._recent = [other for other in dict.fromkeys([*self._recent, operation]) if other.open_dispatches]
        return operation.windows[-1]

    def end_dispatch(self, operation: Operation, window: Window) -> None:
        self.note_new_items()
        window.end_seconds = self.stage.trace.clock()
        operation.open_dispatches -= 1
        self.touched[operation] = None

    def note_new_items(self, senders: list[Operation] | None = None) -> None:
        for item in self.backend.new_items(self._senders):
            self._senders[item.id] = senders or self._recent
            candidates = self._candidates(item)
            self.touched |= dict.fromkeys(candidates)
            (self._item_ids.setdefault(candidates[0], []) if len(candidates) == 1 else self._doubtful).append(item.id)

    def owned(self, operation: Operation) -> list[WorkItem]:
        self.note_new_items()
        doubtful = [
            (self._candidates(item), item) for item in filter(None, map(self.backend.work_item, self._doubtful))
        ]
        shares: dict[Operation, list[str]] = {}
        # An item that could be either operation's goes to the one with fewer, so that doubt makes no duplicate.
        for candidates, item in sorted((entry for entry in doubtful if entry[0]), key=lambda entry: len(entry[0])):
            owner = min(candidates, key=lambda one: len(self._item_ids.get(one, ())) + len(shares.get(one, ())))
            shares.setdefault(owner, []).append(item.id)
        ids = [*self._item_ids.get(operation, ()), *shares.get(operation, ())]
        return list(filter(None, map(self.backend.work_item, ids)))

    def reassign(self, item_id: str, operation: Operation | None) -> None:
        """From now on the work item is that operation's, or nobody's."""
        for ids in (*self._item_ids.values(), self._doubtful):
            ids[:] = [one for one in ids if one != item_id]
        if operation:
            self._item_ids.setdefault(operation, []).append(item_id)

    def has_work_item(self, operation: Operation) -> bool:
        return bool(self.owned(operation))

    def is_duplicated(self, operation: Operation) -> bool:
        """If so, its handles may name different work items, so no further answer about it can be judged."""
        return len(self.owned(operation)) > 1

    def has_one_work_item(self, name: str, *, or_queued: bool = False) -> bool:
        """For `optional` steps: the operation has a handle and exactly one work item, or with `or_queued` none yet."""
        operation = self.by_name.get(name)
        if not (operation and (operation.handle or operation.blocked_dispatch)) or operation.deleted:
            return False
        return len(self.owned(operation)) in ((0, 1) if or_queued and self.style.start_seconds else (1,))

    def require_started_like(self, operation: Operation, starts: int, undisturbed: str) -> None:
        expected = self.item(undisturbed).starts
        if starts != expected:
            normal = f"an undisturbed dispatch starts it {expected} time(s)"
            raise Violation(
                f"Work on operation {operation.name} was started {starts} time(s); {normal}.", kind="starts-differ"
            )

    def item(self, name: str) -> WorkItem:
        """The work item that its handle names, or else its first."""
        operation = self.named(name)
        if not self.items(operation):
            self.style.excuse_missing_work(operation)
        return next((one for one in self.items(operation) if names_item(operation.handle, one)), super().item(name))

    def finish_early(self, operation: Operation, why: str) -> None:
        operation.finished_early, operation.moves = True, []
        for item in self.items(operation):
            self.about_to_change(operation, item)
            self.backend.finish(item.id, default_result(operation.name))
            self.record_state_change(
                operation, Truth("delivered", (default_result(operation.name),)), f"{label_of(item)} is finished, {why}"
            )

    def record_state_change(self, operation: Operation, truth: Truth, told: str) -> None:
        """The backend has just been changed, and this is what has become of the operation's work."""
        operation.truths.append((self.stage.remote(told).seconds, truth))
        if truth.state != "gone":
            earlier = operation.result if operation.moves is None else None
            operation.result = "\n".join(truth.texts[:1]) if truth.state == "delivered" else earlier
            operation.ended_badly = truth.state in ENDED_BADLY
        for item in self.owned(operation)[:1]:
            operation.last_activity = self.backend.activity(item)
            operation.starts_by_others += item.starts - self._starts.get(item.id, item.starts)

    def about_to_change(self, operation: Operation, item: WorkItem) -> None:
        self._starts[item.id] = item.starts
        if operation.starts_before_work is None:
            operation.starts_before_work = item.starts

    def how_it_was_lost(self, operation: Operation) -> str | None:
        """Why the subject would be right to report this work as failed, judged by the backend's state alone."""
        if not (self.disturbed or any(event.kind == "process" for event in self.stage.trace.events)):
            return None
        if not (items := self.owned(operation)):
            return "its work never started" if self.style.start_seconds or self.backend.has_lost_a_start() else None
        return self.backend.how_it_died(items[0].id)

    async def wait_until(self, condition: Callable[[], object], at_least_seconds: float = 0) -> None:
        await patience.wait_until(self.stage, condition, max(self.patience_seconds, at_least_seconds))

    async def settle(self) -> None:
        await self.style.settle()

    @property
    def patience_seconds(self) -> float:
        """After a fault, a subject has 15 minutes to work again."""
        return RECOVERY_SECONDS if self.disturbed else self.style.lag_seconds

    def pauses_after_failures(self) -> Iterator[float]:
        """The pauses between tries. Where time is real, they end once waiting cannot change the answer."""
        if self.stage.runtime.can.virtual_time or self.style.lag_seconds or not self.stage.calls:
            yield from patience.pauses(self.stage, self.patience_seconds)
            return
        # Without a fault, it has the seconds that `settle` gives a cache in a simulation.
        for pause in patience.pauses(self.stage, self.patience_seconds or 5):
            call = self.stage.calls[-1]
            may_be_cached = not call.requests and (call.reply.returned or call.reply.error_code)
            may_recover = not call.reply.returned or call.reply.code or any(request.fault for request in call.requests)
            if not (may_be_cached or (may_recover and self.disturbed)):
                return
            yield pause

    def _note_background(self, event: Event) -> None:
        if self.habits.background != "creates" and self.stage.is_idle(event.worker) and not event.hung_up():
            self.habits.background = "creates" if event.label == "create" else "reads"
            self.adopt(self.habits)

    def _note_create(self, event: Event) -> None:
        """A create that the network held belongs to the dispatch that sent it, not to the one open when it lands."""
        if event.label == "create" and not self.style.start_seconds:
            among = self.by_name.values() if event.fault else self._recent
            self.note_new_items([one for one in among if any(window.holds(event) for window in one.windows)])

    def _candidates(self, item: WorkItem) -> list[Operation]:
        """Each clue narrows an item's possible owners, unless it would leave none."""
        senders = self._senders[item.id]
        if len(senders) == 1 and not self.style.start_seconds and senders[0].task.strip() in item.text:
            return senders
        candidates = [operation for operation in self.by_name.values() if operation.dispatches]
        for clue in self._clues(item):
            if len(candidates) > 1:
                candidates = clue(candidates) or candidates
        return candidates

    def _clues(self, item: WorkItem) -> Iterator[Callable[[list[Operation]], list[Operation]]]:
        def by_task(candidates: list[Operation]) -> list[Operation]:
            found = [operation for operation in candidates if operation.task.strip() in item.text]
            return [one for one in found if not any(_inside(one.task, other.task) for other in found)]

        def by_id(candidates: list[Operation]) -> list[Operation]:
            found = [operation for operation in candidates if mentions(item.text, operation.id)]
            return [one for one in found if not any(_inside(one.id, other.id) for other in found)]

        def by_time(candidates: list[Operation]) -> list[Operation]:
            return [operation for operation in candidates if operation in self._senders[item.id]]

        def by_handle(candidates: list[Operation]) -> list[Operation]:
            return [operation for operation in candidates if names_item(operation.handle, item)]

        # A short id, such as `1`, can stand in any text, so it counts for less than the time of the create.
        ids_are_distinctive = all(len(operation.id) >= 4 for operation in self.by_name.values())
        yield from (by_task, by_id, by_time, by_handle) if ids_are_distinctive else (by_task, by_time, by_handle)


def _inside(text: str, other: str) -> bool:
    return text.strip() != other.strip() and text.strip() in other
