"""The protocol's operations, which are the same under every binding."""

import asyncio
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from delegate_check.harness.service import Request

from .board import ENDED, INTERRUPTED, Board, Task
from .errors import Json, Refusal
from .parameters import Listing, OnePushConfig, OneTask, PushConfig, PushConfigs, Send, state_name

Binding = Literal["JSONRPC", "HTTP+JSON", "GRPC"]
"""gRPC can be listed in the card, but is not served."""
Events = AsyncGenerator[Json | None, None]
"""None stands for a keep-alive."""

_KEEP_ALIVE_SECONDS = 15
SENDING = ("SendMessage", "SendStreamingMessage")
STREAMING = ("SendStreamingMessage", "SubscribeToTask")
WRITING = (*SENDING, "CancelTask", "CreateTaskPushNotificationConfig", "DeleteTaskPushNotificationConfig")


@dataclass
class Switches:
    """How the server behaves. The defaults are the official Python server's, and the specification allows the rest."""

    bindings: tuple[Binding, ...] = ("JSONRPC", "HTTP+JSON")
    path: str = ""
    """The path of JSON-RPC, such as `/a2a`. Unless it is empty, HTTP+JSON is at `rest` below it."""
    speaks_0_3: bool = True
    streaming: bool = True
    push_notifications: bool = True
    accepts_context_ids: bool = True
    """If false, it refuses a `contextId` that it did not create."""
    deduplicates: bool = False
    """If true, a repeated `messageId` returns the same task."""
    history: Literal["earlier", "current", "none"] = "earlier"
    """Which status messages a task's history holds. With `none` there is no history at all."""
    max_page_size: int = 100
    keeps_alive: bool = True
    sends_ids_and_comments: bool = False
    """If true, each event has an `id` and is followed by a comment, as on a Go server with a short keep-alive."""
    ends_streams_with_task: bool = False
    """If true, a stream's last event is the whole task again."""
    ends_subscriptions_when_interrupted: bool = False
    begins_answers_with_task: bool = False
    """If true, a message to a task is first answered with the task as it was, perhaps still waiting for input."""
    cancels_twice: bool = False
    """If true, cancelling a cancelled task is not an error."""
    sends_floats: bool = True
    """If true, an integer in `data` or `metadata` comes back as a float."""
    notification_copies: int = 1


JAVASCRIPT = Switches(
    history="current",
    ends_subscriptions_when_interrupted=True,
    begins_answers_with_task=True,
    cancels_twice=True,
    sends_floats=False,
)
"""The behaviour of the official JavaScript server."""


@dataclass
class Answer:
    result: Json | Awaitable[Json] | Events | None
    summary: str = ""
    changed: bool = False
    notes: list[str] = field(default_factory=list)


class Operations:
    def __init__(self, board: Board, switches: Switches) -> None:
        self.board, self.switches = board, switches
        self.by_name: dict[str, Callable[[Any, Request], Answer]] = {
            "SendMessage": lambda given, request: self._send(Send.read(given), request, streamed=False),
            "SendStreamingMessage": lambda given, request: self._send(Send.read(given), request, streamed=True),
            "GetTask": self._get,
            "ListTasks": self._list,
            "CancelTask": self._cancel,
            "SubscribeToTask": self._subscribe,
            "CreateTaskPushNotificationConfig": self._create_push_config,
            "GetTaskPushNotificationConfig": self._get_push_config,
            "ListTaskPushNotificationConfigs": self._list_push_configs,
            "DeleteTaskPushNotificationConfig": self._delete_push_config,
            "GetExtendedAgentCard": self._get_extended_card,
        }

    def perform(self, name: str, given: Any, request: Request) -> Answer:
        if name in STREAMING and not self.switches.streaming:
            raise Refusal("UNSUPPORTED_OPERATION", "Streaming is not supported by the agent")
        if "PushNotification" in name and not self.switches.push_notifications:
            raise Refusal("PUSH_NOTIFICATION_NOT_SUPPORTED")
        return self.by_name[name](given, request)

    def _task(self, task_id: str) -> Task:
        task = self.board.tasks.get(task_id)
        if task is None or not task.visible:
            raise Refusal("TASK_NOT_FOUND")
        return task

    def _open_task(self, task_id: str) -> Task:
        task = self._task(task_id)
        if task.state in ENDED:
            raise Refusal("UNSUPPORTED_OPERATION", f"Task {task.id} is in terminal state: {state_name(task.state)}")
        return task

    def _send(self, send: Send, request: Request, *, streamed: bool) -> Answer:
        message, configuration = send.message, send.configuration
        earlier = self.board.by_message.get(message.message_id)
        repeated = earlier is not None and not earlier.purged and self.switches.deduplicates
        continues = bool(message.task_id) and not repeated
        if earlier and repeated:
            task = earlier
        elif continues:
            task = self._open_task(message.task_id)
            if message.context_id not in ("", task.context_id):
                raise Refusal("INVALID_PARAMS", f"Context {message.context_id} is not that of task {task.id}")
        else:
            self._check_context(message.context_id)
            task = self.board.open_task(message.as_json())
        answer = Answer(None, f"task {task.id}", changed=not repeated)
        if earlier and not repeated:
            answer.notes.append("The server has seen this messageId before, and does not deduplicate by it.")
        if task.reply:
            answer.result = _only({"message": task.reply}) if streamed else {"message": task.reply}
            answer.summary = "a message, and no task"
            return answer
        if configuration.task_push_notification_config and self.switches.push_notifications:
            self._store_push_config(task, configuration.task_push_notification_config, request)
        length = configuration.history_length
        watch = _Watch(task, lambda: {"task": self._shown(task, length)}, self.switches)
        if continues:
            task.received.append(message.as_json())
            task.queued.append(message.as_json())
            self.board.by_message[message.message_id] = task
            if self.switches.begins_answers_with_task:
                watch.begin_with_task(final=False)
            self.board.resume(task)
        else:
            watch.begin_with_task()
            if not repeated:
                self.board.on_event(task, watch.snapshot())
        answer.result = watch.events(INTERRUPTED) if streamed else watch.outcome(configuration.return_immediately)
        return answer

    def _check_context(self, context_id: str) -> None:
        if context_id and not self.switches.accepts_context_ids and context_id not in self.board.by_context:
            raise Refusal("INVALID_PARAMS", "This agent accepts only a contextId that it made")

    def _shown(self, task: Task, history_length: int | None = None) -> Json:
        history = self.switches.history
        return task.as_json(0 if history == "none" else history_length, with_status_message=history == "current")

    def _get(self, given: Any, request: Request) -> Answer:
        wanted = OneTask.read(given)
        task = self._task(wanted.id)
        return Answer(self._shown(task, wanted.history_length), task.state)

    def _list(self, given: Any, request: Request) -> Answer:
        listing = Listing.read(given)
        since = listing.status_timestamp_after.timestamp() if listing.status_timestamp_after else 0
        board = self.board
        candidates = board.by_context.get(listing.context_id, ()) if listing.context_id else board.tasks.values()
        matches = [
            task
            for task in candidates
            if task.visible and listing.status in ("", state_name(task.state)) and task.updated_at >= since
        ]
        matches.sort(key=_position, reverse=True)
        cursor = _read_page_token(listing.page_token)
        rest = [task for task in matches if cursor is None or _position(task) < cursor]
        size = min(listing.page_size, self.switches.max_page_size)
        shown = [self._shown(task, listing.history_length) for task in rest[:size]]
        answer = Answer(None, f"{len(shown)} of {len(matches)} tasks")
        for task in shown:
            if listing.include_artifacts:
                task.setdefault("artifacts", [])
            elif task.pop("artifacts", None):
                answer.notes = ["A list leaves out the artifacts unless it is asked to include them."]
        token = urlsafe_b64encode(json.dumps(_position(rest[size - 1])).encode()) if len(rest) > size else b""
        answer.result = {"tasks": shown, "nextPageToken": token.decode(), "pageSize": size, "totalSize": len(matches)}
        return answer

    def _cancel(self, given: Any, request: Request) -> Answer:
        task = self._task(OneTask.read(given).id)
        if task.state == "canceled" and self.switches.cancels_twice:
            return Answer(self._shown(task), task.state)
        if task.state in ENDED:
            raise Refusal("TASK_NOT_CANCELABLE")
        self.board.update(task.id, "canceled")
        return Answer(self._shown(task), task.state, changed=True)

    def _subscribe(self, given: Any, request: Request) -> Answer:
        task = self._open_task(OneTask.read(given).id)
        watch = _Watch(task, lambda: {"task": self._shown(task)}, self.switches)
        watch.begin_with_task()
        return Answer(
            watch.events(INTERRUPTED if self.switches.ends_subscriptions_when_interrupted else ()), task.state
        )

    def _store_push_config(self, task: Task, config: PushConfig, request: Request) -> Json:
        config = config.model_copy(update={"id": config.id or task.id, "task_id": task.id})
        task.push_configs[config.id] = config, request
        return config.as_json()

    def _create_push_config(self, given: Any, request: Request) -> Answer:
        config = PushConfig.read(given)
        return Answer(self._store_push_config(self._task(config.task_id), config, request), changed=True)

    def _get_push_config(self, given: Any, request: Request) -> Answer:
        wanted = OnePushConfig.read(given)
        if found := self._task(wanted.task_id).push_configs.get(wanted.id):
            return Answer(found[0].as_json())
        raise Refusal("TASK_NOT_FOUND")

    def _list_push_configs(self, given: Any, request: Request) -> Answer:
        configs = [config.as_json() for config, _ in self._task(PushConfigs.read(given).task_id).push_configs.values()]
        return Answer({"configs": configs} if configs else {})

    def _delete_push_config(self, given: Any, request: Request) -> Answer:
        wanted = OnePushConfig.read(given)
        return Answer(None, changed=bool(self._task(wanted.task_id).push_configs.pop(wanted.id, None)))

    def _get_extended_card(self, given: Any, request: Request) -> Answer:
        raise Refusal("UNSUPPORTED_OPERATION", "The agent does not support authenticated extended cards")


class _Watch:
    """One client's subscription to a task. Each event is queued with a snapshot of the task at that moment."""

    def __init__(self, task: Task, snapshot: Callable[[], Json], switches: Switches) -> None:
        self.snapshot, self._task, self._switches = snapshot, task, switches
        self._queue: asyncio.Queue[tuple[Json | None, str, Json]] = asyncio.Queue()
        task.watchers.append(self._put)

    def begin_with_task(self, *, final: bool = True) -> None:
        """Queue the task itself as the first event. Unless `final`, its state does not end the watch."""
        self._queue.put_nowait((self.snapshot(), self._task.state if final else "", self.snapshot()))

    def outcome(self, immediately: bool) -> Json | Awaitable[Json]:
        def is_due(event: Json | None, state: str, snapshot: Json) -> bool:
            return event is None or ("artifactUpdate" not in event and (immediately or state in ENDED + INTERRUPTED))

        def result(event: Json | None, state: str, snapshot: Json) -> Json:
            self._task.watchers.remove(self._put)
            if event is None:
                raise Refusal("TASK_NOT_FOUND")
            return snapshot

        async def later() -> Json:
            while not is_due(*(seen := await self._queue.get())):
                pass
            return result(*seen)

        while not self._queue.empty():
            if is_due(*(seen := self._queue.get_nowait())):
                return result(*seen)
        return later()

    async def events(self, also_ending: tuple[str, ...]) -> Events:
        try:
            while True:
                try:
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS if self._switches.keeps_alive else None):
                        event, state, snapshot = await self._queue.get()
                except TimeoutError:
                    yield None
                    continue
                if event is None:
                    return
                yield event
                if "artifactUpdate" not in event and state in ENDED + also_ending:
                    if self._switches.ends_streams_with_task and "task" not in event:
                        yield snapshot
                    return
        finally:
            self._task.watchers.remove(self._put)

    def _put(self, event: Json | None) -> None:
        self._queue.put_nowait((event, self._task.state, self.snapshot()))


async def _only(event: Json) -> Events:
    yield event


def _position(task: Task) -> tuple[float, str]:
    return task.updated_at, task.id


def _read_page_token(token: str) -> tuple[float, str] | None:
    if not token:
        return None
    try:
        updated_at, task_id = json.loads(urlsafe_b64decode(token))
        return float(updated_at), str(task_id)
    except (ValueError, TypeError):
        raise Refusal("INVALID_PARAMS", "Invalid page token") from None
