"""The operations of one run, with their records and their work items."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet

from .service import PLAIN_ROUND, PROJECT, Service

BackendName = Literal["multica", "sandbox"]
Record = dict[str, Any]
STATES = ("pending", "dispatched", "collecting", "reclaimed", "failed")


@dataclass(eq=False)
class Operation:
    name: str
    id: str
    """What we asked for, until a record shows that the service chose another."""
    tag: str
    """A word of the task, by which its record and its work items are known whatever the marker."""
    backend: str
    executor_key: str
    accepted: bool = False
    """A dispatch of it returned."""
    result: str | None = None
    deliveries: int = 0
    reclaimed: Record | None = None
    """The first reply that showed it `reclaimed`."""

    @property
    def task(self) -> str:
        return f"Summarise report {self.tag} for the weekly review."


class Operations:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.service = stage, stage.part(Service)
        self.by_name: dict[str, Operation] = {}
        self._finished: set[str] = set()

    def declare(self, name: str, backend: BackendName | None = None, prefer: BackendName = "multica") -> Operation:
        if name not in self.by_name:
            executors = self.service.options.executors
            chosen = backend or next((one for one in (prefer, *executors) if one in executors), prefer)
            if chosen not in executors:
                raise NotRun("needs", f"It needs a {chosen} executor: @host(executors={{{chosen!r}: KEY}}).")
            tag = f"R{self.stage.choices.getrandbits(32):08X}"
            self.by_name[name] = Operation(name, f"op-{name}", tag, chosen, executors[chosen])
        return self.by_name[name]

    def named(self, name: str) -> Operation:
        if name not in self.by_name:
            raise NotRun("not_exercised", f"The scenario uses operation {name} before it dispatches it.")
        return self.by_name[name]

    def items(self, operation: Operation) -> list[WorkItem]:
        return [item for item in self.stage.backends[operation.backend].work_items() if operation.tag in item.text]

    async def started_items(self, operation: Operation) -> list[WorkItem]:
        """A sandbox turn starts a little after its dispatch, or only once the service's worker has run."""
        if operation.backend == "multica" and not self.items(operation):
            await self.send_outbox(MAIN)
        for seconds in self.service.pauses() if operation.backend == "sandbox" else ():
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
        """The remote worker finishes. On Multica it can do so again, with another text."""
        again = operation.backend == "multica"
        items = [item for item in self.items(operation) if again or item.id not in self._finished]
        if not items:
            return
        self._finished.update(item.id for item in items)
        operation.deliveries += 1
        operation.result = f"Findings {operation.deliveries} on {operation.tag.lower()}: all totals agree."
        for item in items:
            self.stage.backends[operation.backend].finish(item.id, operation.result)
            self.stage.remote(f"{item.label or item.id}: the agent delivers result {operation.deliveries}")

    async def call(self, name: str, operation: Operation, worker: str = MAIN) -> Call:
        """`read` or `collect`."""
        label = f"{name}({operation.name})"
        call = await self.service.hook(name, PROJECT, operation.id, label=label, worker=worker, describe=describe)
        if describe(call.reply.value) == "reclaimed":
            operation.reclaimed = operation.reclaimed or call.reply.value
        return call


def describe(record: Any) -> str:
    return str(record.get("dispatch_state") or "") if isinstance(record, dict) else ""
