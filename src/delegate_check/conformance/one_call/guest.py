"""Calls a one-call subject inside its process, and turns what it gives into JSON."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.subject import Guest, resolved

from ..executor.guest import RESULT_FIELDS, fields_of, plain

_OPTIONAL_PARAMETERS = ("session", "approve")


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """The optional ones that it names. Raises BadInput if it cannot be called with what we have."""
    name = getattr(function, "__name__", "A one-call subject")
    try:
        signature = inspect.signature(function)
        named = [parameter for parameter in _OPTIONAL_PARAMETERS if parameter in signature.parameters]
        signature.bind("world", "task", **dict.fromkeys(named))
    except (TypeError, ValueError):
        raise BadInput(
            f"`{name}` must be a function that takes the World and the task, and may name `session` and `approve`."
        ) from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise BadInput(f"`{name}` is a generator. Read the stream inside it, and return the answer.")
    return named


class OneCallGuest(Guest):
    async def begin(self) -> dict[str, Any]:
        self._sessions: dict[str, dict[str, Any]] = {}
        self._running: dict[str, asyncio.Future[Any]] = {}
        self._approvals: list[dict[str, Any]] = []
        self._parameters = parameters_of(function := self.subject.factory)
        # A plain decorator around a coroutine function, and an object whose `__call__` is one, are awaited too.
        self._is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), function.__call__)))  # type: ignore[operator]
        return await self.describe()

    async def describe(self) -> dict[str, Any]:
        return {"parameters": self._parameters, "can_cancel": self._is_async}

    async def call(self, *, operation: str, task: str, conversation: str, decision: bool | None) -> Any:
        offered = {
            "session": self._sessions.setdefault(conversation, {}),
            "approve": partial(self._approve, operation, decision),
        }
        function = partial(self.subject.factory, self.world, task, **{name: offered[name] for name in self._parameters})
        current = asyncio.current_task()
        assert current is not None
        self._running[operation] = current
        try:
            answer = await resolved(function() if self._is_async else await asyncio.to_thread(function))
        finally:
            del self._running[operation]
        if answer is None or isinstance(answer, str):
            return answer
        return fields_of(answer, RESULT_FIELDS) or {"_unknown_type": type(answer).__name__}

    async def cancel(self, *, operation: str) -> None:
        if operation in self._running:
            self._running[operation].cancel()

    async def approvals(self) -> list[dict[str, Any]]:
        return list(self._approvals)

    def _approve(self, operation: str, decision: bool | None, tool: object, arguments: object) -> bool:
        asked = {"operation": operation, "tool": plain(tool), "arguments": plain(arguments), "decision": decision}
        self._approvals.append(asked)
        if decision is None:
            raise RuntimeError("Nobody can be asked for approval.")
        return decision
