"""A backend as the steps see it, and a vendor's class behind that."""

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

from .servers import Attendant
from .stories import VENDORS_STORIES
from .users_code import users_code

_PORT = ("name", "handle", "label", "settings", "work_items", "progress", "finish", "fail", "delete")


class WorkHasDied(NotRun):
    """The scenario would move work that the subject has stopped."""


class WorkBackend(Staged, Backend):
    """The port, and what only some backends have."""

    worker_is_real = False
    """A real worker goes on without our word, so we do not know how far it is."""
    operation_prefix = ""
    """For a backend that keeps the work of earlier runs, which a correct adapter would adopt if an id came again."""

    plays_to_nobody = False
    """A move on work that the subject has stopped does nothing, where it would otherwise raise `WorkHasDied`."""

    damage_to_others = ""
    """The first thing that a request did to work that no request had made, as in `deleted ACME-7`."""

    def how_it_died(self, item_id: str) -> str | None:
        """If the work, or the only way to its result, ended without our word. As in `its CLI was killed`."""
        return None

    def has_lost_a_start(self) -> bool:
        """A fault may have ended a worker after the subject had started it, and before it made a work item."""
        return False

    def why_no_work(self) -> tuple[str, str] | None:
        """If the backend saw a start that made no work item: what it saw, and what to do about it."""
        return None

    def activity(self, item: WorkItem) -> frozenset[str]:
        """Changes when the work stops. Empty if the backend does not show that."""
        return item.statuses

    def cancel(self, item_id: str) -> None:
        """Called only if the backend's kind says `can_cancel`."""
        raise NotImplementedError

    def expect_task(self, text: str) -> None:
        """Told before each dispatch."""

    def new_items(self, known: Collection[str]) -> Sequence[WorkItem]:
        """Those whose ids are not known. Override this and `work_item`, and a long scenario stays linear."""
        return [item for item in self.work_items() if item.id not in known]

    def work_item(self, item_id: str) -> WorkItem | None:
        return next((item for item in self.work_items() if item.id == item_id), None)

    def crowd(self, item_id: str | None) -> str | None:
        """Others fill the backend with work of their own, around that item. Gives a line for the timeline."""
        return None

    async def deliver(self, item_id: str, result: str) -> str:
        """Finish the work. Gives what was delivered, since a real worker chooses its own words."""
        self.finish(item_id, result)
        return result


WorkKind = BackendKind[WorkBackend]


def vendors_kind(given: Any) -> WorkKind:
    is_server = hasattr(given, "start") and not hasattr(given, "handle")
    if lacking := [member for member in _PORT if not hasattr(given, member) and not (is_server and member == "handle")]:
        raise BadInput(f"A backend is a name, or a class that implements Backend. This lacks {', '.join(lacking)}.")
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
    """Reports what goes wrong in the vendor's code as theirs."""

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
                return _only(Response, await answer)  # type: ignore[no-any-return]

        def checked(answer: Any) -> Any:
            return awaited(answer) if inspect.isawaitable(answer) else _only(Response, answer)

        return self._call("handle", request, checked=checked)  # type: ignore[no-any-return]

    def work_items(self) -> Sequence[WorkItem]:
        return self._call("work_items", checked=lambda items: [_only(WorkItem, item) for item in items])  # type: ignore[no-any-return]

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
    """The vendor's class has `start` in place of `handle`, and tells a real server's worker what to do."""

    def attach(self, stage: Stage) -> None:
        async def start() -> None:
            url = await stage.runtime.mount(self.own.name, self, MAIN)
            await server.start(await server.call("start", self.own.start, url))

        self._attendant = Attendant(
            stage, self.own.name, lambda request: self.label(request) != "read" and self._is_open
        )
        self._ended: set[str] = set()
        server = self._attendant.server
        self._attendant.start(start)
        if close := getattr(self.own, "close", None):
            stage.on_exit.callback(close)

    @property
    def _is_open(self) -> bool:
        return any(item.id not in self._ended for item in self.work_items())

    def handle(self, request: Request) -> Awaitable[Response]:
        return self._attendant.answer(request, self.label(request))

    def tell(self, method: str, item_id: str, *words: object) -> None:
        self._ended |= set() if method == "progress" else {item_id}
        self._attendant.order(self._attendant.server.call, method, getattr(self.own, method), item_id, *words)


def _only(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"it gave a {type(value).__name__} in place of a {kind.__name__}")
    return value
