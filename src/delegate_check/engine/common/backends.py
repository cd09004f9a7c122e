"""The interface through which steps drive a backend, and the wrapper that gives it to a vendor's own class."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any

from delegate_check.harness.service import Clock, Request, Response
from delegate_check.scenarios.backend import Backend, BackendKind, Ending, WorkItem
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import MAIN, Stage, Staged
from delegate_check.scenarios.verdicts import NotRun

from .servers import ServerRelay
from .stories import VENDORS_STORIES
from .users_code import users_code

_REQUIRED_MEMBERS = ("name", "handle", "label", "settings", "work_items", "progress", "finish", "fail", "delete")


class WorkHasDied(NotRun):
    """The scenario tried to advance work that the subject has already stopped."""


class WorkBackend(Staged, Backend):
    """The public `Backend` interface, plus optional abilities that only some backends have."""

    worker_is_real = False
    """A real worker advances on its own, so we do not know how far it has got."""
    operation_prefix = ""
    """Keeps operation ids unique on a backend that retains earlier runs' work, which an adapter would adopt."""

    plays_to_nobody = False
    """Advancing work that the subject has stopped does nothing, instead of raising `WorkHasDied`."""

    admits_anonymous = False
    """Where real servers may need no token, a subject that never sends one is served."""

    damage_to_others = ""
    """The first change that a request made to work that was not the subject's, such as `deleted ACME-7`."""

    def how_it_died(self, item_id: str) -> str | None:
        """Say how the work, or the way to its result, ended unscripted, such as `its CLI was killed`. Else None."""
        return None

    def was_denied(self, item_id: str) -> bool:
        """Whether the worker asked the subject for a permission and did not get it. Its result may then be rejected."""
        return False

    def has_lost_a_start(self) -> bool:
        """Whether a fault may have ended a worker that the subject had started, before it made a work item."""
        return False

    def why_no_work(self) -> tuple[str, str] | None:
        """If the backend saw a start that made no work item, return what it saw and advice on fixing it."""
        return None

    def activity(self, item: WorkItem) -> frozenset[str]:
        """Return a value that changes when the work stops. Empty if the backend does not show that."""
        return item.statuses

    def is_at_work(self, item: WorkItem) -> bool | None:
        """Whether its worker is running, or will. None if the backend does not show that."""
        return None

    def continues(self, earlier_id: str, later_id: str) -> bool:
        """Whether the worker on the later item knows what was said in the earlier one."""
        return earlier_id == later_id

    def times_said(self, item_id: str, text: str) -> int | None:
        """How often the worker itself has said the text. None if the backend does not show that."""
        return None

    def answers_in_json(self, item_id: str) -> bool:
        """Whether the caller has asked the worker for an answer that fits a JSON Schema."""
        return False

    def cancel(self, item_id: str) -> None:
        """Cancel the work. Called only if the backend's kind has `can_cancel`."""
        raise NotImplementedError

    def expect_task(self, text: str) -> None:
        """Called with the task's text before each dispatch."""

    def new_items(self, known: Collection[str]) -> Sequence[WorkItem]:
        """Return the items with unknown ids. Override this and `work_item` to keep long scenarios linear in time."""
        return [item for item in self.work_items() if item.id not in known]

    def work_item(self, item_id: str) -> WorkItem | None:
        return next((item for item in self.work_items() if item.id == item_id), None)

    def crowd(self, item_id: str | None) -> str | None:
        """Surround the item with other people's work. Return a line for the timeline."""
        return None

    async def deliver(self, item_id: str, result: str) -> str:
        """Finish the work, and return what was delivered, since a real worker chooses its own words."""
        self.finish(item_id, result)
        return result


WorkKind = BackendKind[WorkBackend]


def vendors_kind(given: Any) -> WorkKind:
    is_server = hasattr(given, "start") and not hasattr(given, "handle")
    if lacking := [
        member for member in _REQUIRED_MEMBERS if not hasattr(given, member) and not (is_server and member == "handle")
    ]:
        raise BadInput(f"A backend is a name, or a class that implements Backend. This one lacks {', '.join(lacking)}.")
    untold: dict[Ending, tuple[str, ...]] = {}
    for method, story in VENDORS_STORIES.items():
        if not hasattr(given, method):
            untold[story.ending] = (*untold.get(story.ending, ()), f"{story.name} (the backend has no `{method}`)")
    return BackendKind(
        given.name,
        partial(VendorsServer if is_server else VendorsBackend, given),
        stories=tuple(story for method, story in VENDORS_STORIES.items() if hasattr(given, method)),
        untold=untold,
        question=VENDORS_STORIES["ask"].moves[-1] if hasattr(given, "ask") else None,
        immediate=bool(getattr(given, "immediate", False)),
        needs_forget=bool(getattr(given, "needs_forget", False)),
        can_cancel=hasattr(given, "cancel"),
        vendors_module=given.__module__,
    )


class VendorsBackend(WorkBackend):
    """Wraps a vendor's fake, so that an exception in their code is reported as theirs and not as our bug."""

    def __init__(self, build: Callable[[Clock, Random], Any], clock: Clock, choices: Random) -> None:
        with users_code("Your backend", build):
            self.own = build(clock, choices)

    def _call(self, method: str, *arguments: Any, checked: Callable[[Any], Any] = lambda value: value) -> Any:
        function = getattr(self.own, method)
        with users_code("Your backend", function):
            return checked(function(*arguments))

    def tell(self, method: str, item_id: str, *words: object) -> None:
        self._call(method, item_id, *words)

    def settings(self) -> Mapping[str, str]:
        return self._call("settings", checked=dict)  # type: ignore[no-any-return]

    def label(self, request: Request) -> str:
        return str(self._call("label", request))

    def handle(self, request: Request) -> Response | Awaitable[Response]:
        async def awaited(answer: Awaitable[Any]) -> Response:
            with users_code("Your backend", self.own.handle):
                return _require_type(Response, await answer)  # type: ignore[no-any-return]

        def checked(answer: Any) -> Any:
            return awaited(answer) if inspect.isawaitable(answer) else _require_type(Response, answer)

        return self._call("handle", request, checked=checked)  # type: ignore[no-any-return]

    def work_items(self) -> Sequence[WorkItem]:
        return self._call("work_items", checked=lambda items: [_require_type(WorkItem, item) for item in items])  # type: ignore[no-any-return]

    def progress(self, item_id: str, note: str) -> None:
        self.tell("progress", item_id, note)

    def finish(self, item_id: str, result: str) -> None:
        self.tell("finish", item_id, result)

    def fail(self, item_id: str, message: str) -> None:
        self.tell("fail", item_id, message)

    def cancel(self, item_id: str) -> None:
        self.tell("cancel", item_id)

    def delete(self, item_id: str) -> None:
        self.tell("delete", item_id)


class VendorsServer(VendorsBackend):
    """Wraps a vendor's class that has `start` in place of `handle`, and so runs their real server."""

    def attach(self, stage: Stage) -> None:
        async def start() -> None:
            url = await stage.runtime.mount(self.own.name, self, MAIN)
            await server.start(await server.call("start", self.own.start, url))

        self._relay = ServerRelay(stage, self.own.name, lambda request: self.label(request) != "read" and self._is_open)
        self._ended: set[str] = set()
        server = self._relay.server
        self._relay.start(start)
        if close := getattr(self.own, "close", None):
            stage.on_exit.callback(close)

    @property
    def _is_open(self) -> bool:
        return any(item.id not in self._ended for item in self.work_items())

    def handle(self, request: Request) -> Awaitable[Response]:
        return self._relay.answer(request, self.label(request))

    def tell(self, method: str, item_id: str, *words: object) -> None:
        self._ended |= set() if method == "progress" else {item_id}
        self._relay.schedule(self._relay.server.call, method, getattr(self.own, method), item_id, *words)


def _require_type(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"it gave a {type(value).__name__} in place of a {kind.__name__}")
    return value
