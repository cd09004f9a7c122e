"""Tracks the operations of one run, with their records in the service and their work items on the backends."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from delegate_check.engine.common.backends import WorkKind
from delegate_check.engine.common.ledger import Ledger, label_of
from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import Move, Truth, WorkItem
from delegate_check.scenarios.stage import CLOCK_STEP, MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Shortfall, Unmet

from .cases import PRIVATE_NOTE
from .declaration import CHANNEL
from .judge import judge_record, missing_line
from .operation import Operation, Record, dispatch_state_of
from .service import PLAIN_ROUND, PROJECT, Service

LATE_CREATE = (
    "A create landed after its lease had passed to another worker, or after the retry had looked for it, which left "
    "a duplicate. The backend has no idempotency key, so no host can prevent that."
)
ROLES = {
    "immediate": "an executor whose work exists once it is dispatched",
    "queued": "an executor whose work waits in a queue, as a coding agent's does",
    "channel": f"a {CHANNEL.name} executor",
}
"""The roles by which claims ask for a backend, and what a subject needs for each."""
_FINISH = Move("", lambda fake, item, words: fake.finish(item, words.result), "delivered")


class Operations(Ledger[Operation]):
    plain_round = PLAIN_ROUND

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.service = stage.part(Service)
        self.kinds = {kind.name: kind for kind in self.service.options.executors}
        immediate = sorted((kind for kind in self.kinds.values() if kind.immediate), key=lambda kind: kind != CHANNEL)
        self._by_role = {
            "immediate": next(iter(immediate), None),
            "queued": next((kind for kind in self.kinds.values() if not kind.immediate), None),
            "channel": self.kinds.get(CHANNEL.name),
        }
        # A scenario that names the default backend also runs on any other backend whose work is immediate.
        self.usual = self._by_role["immediate"] or CHANNEL
        stage.gateway.faults.stands_in_for[self.usual.name] = CHANNEL.name
        self._finished: set[str] = set()
        self._waived: set[tuple[Operation, str]] = set()
        self.repeats_expected = ""
        """If set, the reason why an operation's work may rightly be started twice in this run."""
        self.suspected_call: tuple[Operation, str] | None = None
        """The operation on which the run is failing, and the executor's method that may be the cause."""
        stage.gateway.observers.append(self._note_second_writer)

    def kind_of(self, backend: str) -> WorkKind | None:
        """Look up a backend by name or role. Return None if the subject has no executor for it."""
        return self._by_role.get(backend) or self.kinds.get(backend)

    def waive(self, operation: Operation, reason: str) -> None:
        """Count a breach as unjudged, once, although the invariants see it again after every step."""
        if (operation, reason) not in self._waived:
            self._waived.add((operation, reason))
            self.stage.unjudged[reason] += 1

    @contextmanager
    def relying_on(self, method: str, operation: Operation) -> Iterator[None]:
        """If this block fails, test that method of the executor on its own before blaming the host."""
        try:
            yield
        except Shortfall:
            self.suspected_call = self.suspected_call or (operation, method)
            raise

    def declare(self, name: str, backend: str | None = None, prefer: str = CHANNEL.name) -> Operation:
        if name not in self.by_name:
            chosen = backend or next((one for one in (prefer, *self.kinds) if self.kind_of(one)), CHANNEL.name)
            if (kind := self.kind_of(self.usual.name if chosen == CHANNEL.name else chosen)) is None:
                wanted = ROLES.get(chosen, f"a {chosen} executor")
                raise NotRun("needs", f"It needs {wanted}. Name its key in @host(executors=...).")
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

    def mishandled_request(self, operation: Operation) -> str | None:
        """Describe the flaw if part of the task did not reach the worker, or if any of `metadata` did."""
        for item in self.items(operation):
            if line := missing_line([operation.task], [item.text]):
                return f"leaves the line {line!r} out of the task"
            if PRIVATE_NOTE in item.text:
                return "passes a value of `metadata` on to the worker"
        return None

    def _note_second_writer(self, answered: Event) -> None:
        if answered.label != "create" or self.stage.gateway.faults.fired["database-error"]:
            return

        def is_awaited(create: Event) -> bool:
            return not (create.status or create.hung_up() or any(create in call.requests for call in self.stage.calls))

        for operation in self.by_name.values():
            senders = {create.worker for create in self.creates(operation) if is_awaited(create)}
            operation.had_two_writers |= len(senders) > 1 and not self._lost_lease(operation)

    def _lost_lease(self, operation: Operation) -> bool:
        """Whether a sender of a create may have lost its lease through no fault of its own.
        A short pause is no excuse.
        """
        # Queued work is started later, by any of the workers.
        senders = sorted(
            {create.worker for create in self.creates(operation)} if operation.kind.immediate else self.stage.workers
        )
        held_seconds = sum(self.stage.paused_seconds.get(worker, 0) for worker in senders)
        return bool(self.stage.situations[CLOCK_STEP]) or held_seconds >= self.service.lease_seconds / 2

    def limit_behind(self, operation: Operation, extra_items: int) -> str | None:
        """A duplicate is unavoidable if a create was in flight after its sender had given up or lost its lease."""
        arrived_late = any(one.overtaken and not one.fault.startswith("pause") for one in self.creates(operation))
        if operation.had_two_writers or not (arrived_late or self._lost_lease(operation)):
            return None
        self.waive(operation, "a duplicate from a late create, which no host can prevent")
        return LATE_CREATE

    async def started_items(self, operation: Operation) -> list[WorkItem]:
        """Wait for the work items.
        Queued work starts some time after its dispatch, or when the service's worker runs.
        """
        if operation.kind.immediate and not self.items(operation):
            await self.send_outbox(MAIN)
        for seconds in () if operation.kind.immediate else self.service.pauses():
            await self.run_turns(seconds)
            if self.items(operation):
                break
        return self.items(operation)

    async def require_started(self, operation: Operation) -> list[WorkItem]:
        with self.relying_on("dispatch", operation):
            if problem := never_started(await self.started_items(operation)):
                raise Unmet(f"Operation {operation.name} has {problem}.", PLAIN_ROUND, kind="no-work-item").advising("")
        return self.items(operation)

    async def send_outbox(self, worker: str) -> None:
        """Run `converge`, since a service may only store the intent and leave the sending to its worker."""
        if await self.service.has("converge"):
            await self.service.hook("converge", worker=worker)

    async def run_turns(self, seconds: float) -> None:
        if await self.service.has("run_turns"):
            await self.service.call("begin_hook", {"name": "run_turns"}, label="run_turns()", worker="turns")
        await asyncio.sleep(seconds)

    async def records(self) -> list[Record]:
        records = await self.service.observe_all("list", PROJECT)
        for operation in self.by_name.values():
            if record := self.find(operation, records):
                with self.relying_on("collect", operation):
                    judge_record(self.service, operation, record, is_stored=True)
        return records

    async def record(self, operation: Operation) -> Record | None:
        return self.find(operation, await self.records())

    async def existing_record(self, operation: Operation) -> Record:
        record = await self.record(operation)
        if record is None:
            raise Unmet(f"`list` shows no record of operation {operation.name}.", PLAIN_ROUND).advising("")
        return record

    def find(self, operation: Operation, records: list[Record]) -> Record | None:
        for record in records:
            if record.get("operation_id") == operation.id or operation.tag in str(record.get("task")):
                operation.id = str(record.get("operation_id"))
                return record
        return None

    def deliver(self, operation: Operation, *, long: bool = False) -> None:
        """Make the remote worker deliver a result. On some backends it can deliver again, with a new text."""
        again = operation.kind.delivers_again
        if items := [item for item in self.items(operation) if again or item.id not in self._finished]:
            told = f"{{item}}: the agent delivers result {len(operation.deliveries) + 1}"
            self.play(operation, replace(_FINISH, told=told), items, long=long)

    def play(self, operation: Operation, move: Move, items: list[WorkItem], *, long: bool = False) -> None:
        words, backend = operation.words(long=long), self.stage.backend(operation.kind)
        starts_before = self._further_starts(operation)
        for item in items:
            truth = move.play(backend, item.id, words)
            if not isinstance(truth, Truth):
                truth = Truth(move.state, (words.result,) if move.state == "delivered" else ())
            self.stage.remote(move.told.replace("{item}", label_of(item)))
            if item is items[-1]:
                operation.truths.append(truth)
            if truth.state not in ("waiting", "working", "needs-input"):
                self._finished.add(item.id)
            if truth.state == "delivered":
                operation.result = words.result
        operation.starts_by_others += self._further_starts(operation) - starts_before

    def restarts(self, operation: Operation) -> int:
        """How often the subject has caused its work to be started again."""
        return self._further_starts(operation) - operation.starts_by_others

    def _further_starts(self, operation: Operation) -> int:
        return sum(max(item.starts - 1, 0) for item in self.owners()[operation])

    async def call(self, name: str, operation: Operation, worker: str = MAIN) -> Call:
        """Call `read` or `collect`, and judge the record that it returns."""
        label = f"{name}({operation.name})"
        call = await self.service.hook(
            name, PROJECT, operation.id, label=label, worker=worker, describe=dispatch_state_of
        )
        if state := dispatch_state_of(call.reply.value):
            with self.relying_on("collect", operation):
                judge_record(self.service, operation, call.reply.value, is_stored=False)
        if state == "reclaimed":
            operation.reclaimed = operation.reclaimed or call.reply.value
        # Skip the look at `list` if a process is paused: it may hold a lock, and waiting would change the scenario.
        may_look = name == "collect" and call.reply.returned and not self.stage.paused_seconds
        if may_look and await self.service.offers("list"):
            await self.records()
        return call

    async def collect_with_retries(self, operation: Operation, worker: str = MAIN) -> Call:
        """Collect until it returns, with growing pauses. A queue's worker may poll, and a service may back off."""
        for seconds in self.service.pauses():
            await asyncio.sleep(seconds)
            call = await self.call("collect", operation, worker)
            is_final = operation.kind.immediate and operation.ended_badly and call.reply.error_code
            if call.reply.returned or is_final:
                break
        return call


def never_started(items: list[WorkItem]) -> str | None:
    if any(item.starts for item in items):
        return None
    return "a work item on which no worker was ever started" if items else "no work item that holds its task"
