"""The operations of one run, with their records and their work items."""

import asyncio
from dataclasses import dataclass
from typing import Any

from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import CLOCK_STEP, MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet

from ..common.ledger import Entry, Ledger, label_of
from ..multica.backend import MULTICA
from .service import PLAIN_ROUND, PROJECT, Service

Record = dict[str, Any]
STATES = ("pending", "dispatched", "collecting", "reclaimed", "failed")
LATE_CREATE = (
    "A create landed after its lease had passed to another worker, or after the retry had looked for it, which left "
    "a duplicate. The backend has no idempotency key, so no host can prevent that."
)


@dataclass(eq=False)
class Operation(Entry):
    """Its `id` is what we asked for, until a record shows that the service chose another."""

    tag: str = ""
    """A word of the task, by which its record and its work items are known whatever the marker."""
    executor_key: str = ""
    accepted: bool = False
    """A dispatch of it returned."""
    deliveries: int = 0
    reclaimed: Record | None = None
    """The first reply that showed it `reclaimed`."""


class Operations(Ledger[Operation]):
    plain_round = PLAIN_ROUND

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.service = stage.part(Service)
        self.kinds = {kind.name: kind for kind in self.service.options.executors}
        self._finished: set[str] = set()

    def declare(self, name: str, backend: str | None = None, prefer: str = "") -> Operation:
        if name not in self.by_name:
            chosen = backend or next(
                (one for one in (prefer or MULTICA.name, *self.kinds) if one in self.kinds), MULTICA.name
            )
            if (kind := self.kinds.get(chosen)) is None:
                raise NotRun("needs", f"It needs a {chosen} executor: @host(executors={{{chosen!r}: KEY}}).")
            tag, key = f"R{self.stage.choices.getrandbits(32):08X}", self.service.options.executors[kind]
            task = f"Summarise report {tag} for the weekly review."
            self.by_name[name] = Operation(name, f"op-{name}", task, kind, tag=tag, executor_key=key)
        return self.by_name[name]

    def owners(self) -> dict[Operation, list[WorkItem]]:
        items = {kind: self.stage.backend(kind).work_items() for kind in {one.kind for one in self.by_name.values()}}
        return {one: [item for item in items[one.kind] if one.tag in item.text] for one in self.by_name.values()}

    def owned(self, operation: Operation) -> list[WorkItem]:
        return self.owners()[operation]

    def creates(self, operation: Operation) -> list[Event]:
        tag, sent = operation.tag.encode(), self.stage.trace.requests
        return [event for event in sent if event.label == "create" and event.request and tag in event.request.body]

    def limit_behind(self, operation: Operation, extra_items: int) -> str | None:
        """A create was under way while its sender had lost, through no fault of its own, the right to send it."""
        stage, creates = self.stage, self.creates(operation)
        held_seconds = sum(stage.paused_seconds.get(worker, 0) for worker in sorted({one.worker for one in creates}))
        # A short pause holds a create too, but then its sender still has the lease, and nobody else may look.
        arrived_late = any(one.overtaken and not one.fault.startswith("pause") for one in creates)
        is_limit = arrived_late or stage.situations[CLOCK_STEP] or held_seconds >= self.service.lease_seconds / 2
        return LATE_CREATE if is_limit else None

    async def started_items(self, operation: Operation) -> list[WorkItem]:
        """Queued work starts a little after its dispatch, or only once the service's worker has run."""
        if operation.kind.immediate and not self.items(operation):
            await self.send_outbox(MAIN)
        for seconds in () if operation.kind.immediate else self.service.pauses():
            await self.run_turns(seconds)
            if self.items(operation):
                break
        return self.items(operation)

    async def send_outbox(self, worker: str) -> None:
        """A service may only store the intent, and leave the sending to its worker."""
        if await self.service.has("converge"):
            await self.service.hook("converge", worker=worker)

    async def run_turns(self, seconds: float) -> None:
        if await self.service.has("run_turns"):
            await self.service.call("begin_hook", {"name": "run_turns"}, label="run_turns()", worker="turns")
        await asyncio.sleep(seconds)

    async def records(self) -> list[Record]:
        return await self.service.observe_all("list", PROJECT)

    async def record(self, operation: Operation) -> Record | None:
        return self.find(operation, await self.records())

    async def existing_record(self, operation: Operation) -> Record:
        record = await self.record(operation)
        if record is None:
            raise Unmet(f"`list` shows no record of operation {operation.name}.", PLAIN_ROUND)
        return record

    def find(self, operation: Operation, records: list[Record]) -> Record | None:
        for record in records:
            if record.get("operation_id") == operation.id or operation.tag in str(record.get("task")):
                operation.id = str(record.get("operation_id"))
                return record
        return None

    def deliver(self, operation: Operation) -> None:
        """The remote worker finishes. On some backends it can do so again, with another text."""
        again = operation.kind.delivers_again
        items = [item for item in self.items(operation) if again or item.id not in self._finished]
        if not items:
            return
        self._finished.update(item.id for item in items)
        operation.deliveries += 1
        operation.result = f"Findings {operation.deliveries} on {operation.tag.lower()}: all totals agree."
        for item in items:
            self.stage.backend(operation.kind).finish(item.id, operation.result)
            self.stage.remote(f"{label_of(item)}: the agent delivers result {operation.deliveries}")

    async def call(self, name: str, operation: Operation, worker: str = MAIN) -> Call:
        """`read` or `collect`."""
        label = f"{name}({operation.name})"
        call = await self.service.hook(name, PROJECT, operation.id, label=label, worker=worker, describe=describe)
        if describe(call.reply.value) == "reclaimed":
            operation.reclaimed = operation.reclaimed or call.reply.value
        return call


def describe(record: Any) -> str:
    return str(record.get("dispatch_state") or "") if isinstance(record, dict) else ""
