"""Adapts the fake A2A server to the backend interface that the `executor` claims use."""

import json
from collections.abc import Collection, Sequence
from random import Random

from delegate_check.engine.common.backends import WorkBackend
from delegate_check.fakes.a2a import FakeA2A
from delegate_check.fakes.a2a.board import ENDED, Task
from delegate_check.fakes.a2a.parameters import state_name
from delegate_check.harness.service import Clock
from delegate_check.scenarios.backend import WorkItem

_OTHERS = 120
"""How many tasks other people send: more than fit on the largest page."""
_OPEN_EVERY = 20


class A2ABackend(FakeA2A, WorkBackend):
    is_real = False

    def __init__(self, clock: Clock, choices: Random) -> None:
        super().__init__(clock, choices)
        self._others: set[str] = set()
        self._open_others: list[Task] = []
        self._numbers: dict[str, int] = {}

    @property
    def damage_to_others(self) -> str:  # type: ignore[override]
        touched = next((task for task in self._open_others if task.state != "working" or task.received[1:]), None)
        return "" if touched is None else f"{'wrote to' if touched.received[1:] else 'cancelled'} somebody else's task"

    def work_items(self) -> Sequence[WorkItem]:
        return self.new_items(())

    def new_items(self, known: Collection[str]) -> Sequence[WorkItem]:
        if len(known) + len(self._others) == len(self.board.tasks):
            return []
        unseen = (task_id for task_id in self.board.tasks if task_id not in known and task_id not in self._others)
        return list(map(self.work_item, unseen))

    def work_item(self, item_id: str) -> WorkItem:
        return _work_item(self.board.tasks[item_id], self._numbers.setdefault(item_id, len(self._numbers) + 1))

    def is_at_work(self, item: WorkItem) -> bool:
        return self.board.tasks[item.id].state not in ENDED

    def continues(self, earlier_id: str, later_id: str) -> bool:
        earlier, later = self.board.tasks[earlier_id], self.board.tasks[later_id]
        return later.context_id == earlier.context_id or earlier_id in later.received[0].get("referenceTaskIds", ())

    def progress(self, item_id: str, note: str) -> None:
        self.board.update(item_id, "working", note)

    def finish(self, item_id: str, result: str) -> None:
        self.board.add_artifact(item_id, result, last_chunk=True)
        self.board.update(item_id, "completed")

    def fail(self, item_id: str, message: str) -> None:
        self.board.update(item_id, "failed", message)

    def cancel(self, item_id: str) -> None:
        self.board.update(item_id, "canceled")

    def delete(self, item_id: str) -> None:
        self.board.purge(item_id)

    def crowd(self, item_id: str | None) -> str | None:
        if self.is_real:
            return None
        quoted = received_text(self.board.tasks[item_id]) if item_id else "Sort the mail."
        for _ in range(_OTHERS):
            message = {"messageId": self.board.new_id(), "role": "ROLE_USER", "parts": [{"text": quoted}]}
            self._others.add(other := self.board.open_task(message).id)
            if len(self._others) % _OPEN_EVERY:
                self.finish(other, "Somebody else's result.")
            else:
                self.progress(other, "Somebody else's note.")
                self._open_others.append(self.board.tasks[other])
        return f"others send {_OTHERS} tasks" + (" with the same text" if item_id else "")


def _work_item(task: Task, number: int) -> WorkItem:
    name = state_name(task.state).lower()
    # The state's name as versions 1.0 and 0.3 spell it, and as their SDKs print it.
    words = {task.state, task.state.replace("_", "-"), name, f"taskstate.{name}", f"taskstate.{task.state}"}
    words |= {"cancelled"} if task.state == "canceled" else {"unknown"} if task.state == "unspecified" else set()
    names = frozenset(() if task.reply else [task.id])
    return WorkItem(task.id, received_text(task), names, frozenset(words), len(task.received), f"task {number}")


def received_text(task: Task) -> str:
    parts = [part for message in task.received for part in message["parts"]]
    return "\n".join(part["text"] if "text" in part else _strings(part) for part in parts)


def _strings(value: object) -> str:
    """Collect the text in a data part, where a client may have put the task."""
    if isinstance(value, dict | list):
        return "\n".join(map(_strings, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else json.dumps(value)
