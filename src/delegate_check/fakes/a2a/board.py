"""The server's tasks, and everything that a scenario can make its agent do with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from uuid import UUID

from delegate_check.harness.service import Clock, Request

from .errors import Json
from .parameters import STATES, PushConfig, state_name

ENDED = ("completed", "failed", "canceled", "rejected")
INTERRUPTED = ("input_required", "auth_required")

Content = str | Sequence[str | Json]
"""Text, or a list of parts, each of which is text or the protocol's JSON."""


def parts_of(content: Content) -> list[Json]:
    pieces = [content] if isinstance(content, str) else content
    return [{"text": piece} if isinstance(piece, str) else dict(piece) for piece in pieces]


@dataclass(eq=False)
class Task:
    id: str
    context_id: str
    state: str = "submitted"
    status_message: Json | None = None
    updated_at: float = 0.0
    artifacts: dict[str, Json] = field(default_factory=dict)
    history: list[Json] = field(default_factory=list)
    received: list[Json] = field(default_factory=list)
    """Every message that a client sent to it, including the first."""
    queued: list[Json] = field(default_factory=list)
    """The messages that the agent has not read yet."""
    reply: Json | None = None
    """If set, the agent answered with this message, and the client never saw a task."""
    purged: bool = False
    push_configs: dict[str, tuple[PushConfig, Request]] = field(default_factory=dict)
    watchers: list[Callable[[Json | None], None]] = field(default_factory=list)
    """Each is called with every event, and with None when the task is purged."""

    @property
    def visible(self) -> bool:
        return not self.purged and self.reply is None

    def status(self) -> Json:
        time = datetime.fromtimestamp(self.updated_at, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        state = self.state != "unspecified" and state_name(self.state)
        return without_empty(state=state, message=self.status_message, timestamp=time)

    def as_json(self, history_length: int | None = None, *, with_status_message: bool = False) -> Json:
        history = [*self.history, self.status_message] if with_status_message and self.status_message else self.history
        kept = len(history) if history_length is None else min(history_length, len(history))
        return without_empty(
            id=self.id,
            contextId=self.context_id,
            status=self.status(),
            artifacts=list(self.artifacts.values()),
            history=history[len(history) - kept :],
        )


def without_empty(**fields: object) -> Json:
    """Drop the empty fields, as ProtoJSON omits default values."""
    return {name: value for name, value in fields.items() if value}


class Board:
    def __init__(self, clock: Clock, choices: Random) -> None:
        self.tasks: dict[str, Task] = {}
        """Oldest first, including purged tasks and those that were answered with a message."""
        self.by_context: dict[str, list[Task]] = {}
        self.by_message: dict[str, Task] = {}
        self.on_message: Callable[[Task], None] = lambda task: None
        """Called when the agent's turn begins. Whatever it does happens before the client hears of a new task."""
        self.on_event: Callable[[Task, Json], None] = lambda task, event: None
        self._clock, self._choices = clock, choices

    def new_id(self) -> str:
        return str(UUID(int=self._choices.getrandbits(128), version=4))

    def update(self, task_id: str, state: str, message: Content | None = None) -> None:
        """Give the task a state, such as `working` or `input_required`. One that has ended never changes again."""
        if state not in STATES:
            raise ValueError(f"A task's state is one of {', '.join(STATES)}, and not {state!r}.")
        task = self.tasks[task_id]
        if task.state in ENDED:
            return
        self._retire_status_message(task)
        task.state, task.updated_at = state, self._clock.now()
        task.status_message = None if message is None else self._message(task, message) | {"taskId": task.id}
        self._publish(task, "statusUpdate", status=task.status())
        self.resume(task)

    def add_artifact(
        self, task_id: str, content: Content, *, artifact_id: str = "", append: bool = False, last_chunk: bool = False
    ) -> str:
        """Add an artifact and return its id. One with the same id is replaced or, with `append`, extended."""
        task = self.tasks[task_id]
        artifact_id, parts = artifact_id or self.new_id(), parts_of(content)
        if task.state not in ENDED:
            earlier = task.artifacts[artifact_id]["parts"] if append else []
            task.artifacts[artifact_id] = {"artifactId": artifact_id, "parts": earlier + parts}
            artifact = {"artifactId": artifact_id, "parts": parts}
            self._publish(task, "artifactUpdate", artifact=artifact, append=append, lastChunk=last_chunk)
        return artifact_id

    def reply(self, task_id: str, content: Content) -> None:
        """Answer with a message instead of a task. Call it only from `on_message`, for a new task."""
        task = self.tasks[task_id]
        task.state, task.reply = "completed", self._message(task, content)

    def purge(self, task_id: str) -> None:
        task = self.tasks[task_id]
        task.purged = True
        for watch in list(task.watchers):
            watch(None)

    def open_task(self, message: Json) -> Task:
        task = Task(self.new_id(), message.get("contextId") or self.new_id(), updated_at=self._clock.now())
        task.received.append(message)
        task.history.append(message | {"taskId": task.id, "contextId": task.context_id})
        self.tasks[task.id] = self.by_message[message["messageId"]] = task
        self.by_context.setdefault(task.context_id, []).append(task)
        self.on_message(task)
        return task

    def resume(self, task: Task) -> None:
        """If the agent is waiting for a message and one is queued, set it back to work."""
        if task.state not in INTERRUPTED or not task.queued:
            return
        message = task.queued.pop(0)
        self._retire_status_message(task)
        if all(message["messageId"] != known["messageId"] for known in task.history):
            task.history.append(message | {"contextId": task.context_id})
        self.update(task.id, "working")
        self.on_message(task)

    def _retire_status_message(self, task: Task) -> None:
        if task.status_message:
            task.history.append(task.status_message)
            task.status_message = None

    def _message(self, task: Task, content: Content) -> Json:
        parts = parts_of(content)
        return {"messageId": self.new_id(), "contextId": task.context_id, "role": "ROLE_AGENT", "parts": parts}

    def _publish(self, task: Task, kind: str, **fields: object) -> None:
        if task.visible:
            event = {kind: without_empty(taskId=task.id, contextId=task.context_id, **fields)}
            self.on_event(task, event)
            for watch in list(task.watchers):
                watch(event)
