"""Calls an executor inside its process, and turns what it gives into JSON. Everything is matched by shape."""

import asyncio
import dataclasses
import enum
import inspect
import logging
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from types import SimpleNamespace
from typing import Any

from delegate_check.contract import DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.engine.common.copying import Bounds
from delegate_check.engine.common.declaring import with_env_and_checks
from delegate_check.scenarios.subject import Guest, OwnCheck, Subject, resolved

from .declaration import ExecutorDeclaration

HANDLE_FIELDS = tuple(field.name for field in dataclasses.fields(DelegationHandle))
RESULT_FIELDS = tuple(field.name for field in dataclasses.fields(DelegationResult))
_METHODS = ("dispatch", "status", "collect")
READS = ["status", "collect"]
_WORKER_REST_SECONDS = 0.25
_MAX_DEPTH = 20
_logger = logging.getLogger(__name__)


def executor_subject(
    factory: Callable[..., Any],
    declaration: ExecutorDeclaration,
    env: Mapping[str, str],
    deadline_seconds: float = 3600.0,
    checks: Iterable[OwnCheck] = (),
) -> Subject:
    backends = (declaration.backend,) if declaration.backend else ()
    suites = ("executor", *(suite for kind in backends for suite in kind.suites))
    subject = Subject("executor", factory, ExecutorGuest, suites, backends, declaration)
    subject.deadline_seconds = deadline_seconds
    return with_env_and_checks(subject, env, checks)


class ExecutorGuest(Guest):
    async def begin(self) -> dict[str, Any]:
        self.executor = await self.build(self.world)
        self.hooks = self.subject.declared(ExecutorDeclaration).hooks
        self._originals: list[tuple[dict[str, Any], Any]] = []
        if self.executor is None:
            return {"built": False}
        if "worker" in self.hooks:
            self._worker = asyncio.create_task(self._work())
            self.clean_up.callback(self._worker.cancel)
        methods = {name: getattr(self.executor, name, None) for name in _METHODS}
        lacks = [name for name, method in methods.items() if not callable(method)]
        return {"built": True, "lacks": lacks, "is_class": isinstance(self.executor, type)}

    @staticmethod
    def misshapen(started: Any) -> str | None:
        if not isinstance(started, dict) or not started.get("built"):
            return "Its factory gave None. It gets none of your variables, so declare those that it reads with `env=`."
        if started.get("is_class"):
            return "Its factory gave a class. It must give an instance."
        if (lacks := started.get("lacks")) and lacks != READS:
            return f"What its factory gave is no DelegatedExecutor: it lacks {', '.join(map(str, lacks))}."
        return None

    async def describe(self) -> dict[str, Any]:
        capabilities = self.executor.capabilities()
        if inspect.iscoroutine(capabilities):
            capabilities.close()
            capabilities = "a coroutine"
        return {"key": plain(getattr(self.executor, "key", None)), "capabilities": plain(capabilities)}

    async def dispatch(self, *, request: dict[str, Any]) -> Any:
        request = {**plain(request), "context_refs": tuple(request.get("context_refs", ()))}
        handle = await self._call("dispatch", DelegationRequest(**request))
        stored = self._store(handle)
        if "enqueue" in self.hooks and stored is not None:
            await resolved(self.hooks["enqueue"](self.executor, handle))
        return stored

    async def status(self, *, handle: dict[str, Any]) -> Any:
        return plain(await self._call("status", self.rebuild(handle)))

    async def collect(self, *, handle: dict[str, Any]) -> Any:
        return fields_of(await self._call("collect", self.rebuild(handle)), RESULT_FIELDS)

    async def hook(self, *, name: str, handle: dict[str, Any], arguments: list[Any]) -> Any:
        """A handle that the hook gives comes back as its fields."""
        value = await resolved(self.hooks[name](self.executor, self.rebuild(handle), *arguments))
        return plain(value) if isinstance(value, str | int | float | None) else self._store(value)

    def rebuild(self, stored: dict[str, Any]) -> Any:
        """The handle: the original object in the process that made it, and elsewhere one built from stored fields."""
        for known, original in self._originals:
            if known == stored:
                return original
        fields = {name: stored.get(name) for name in HANDLE_FIELDS}
        module, _, name = stored.get("_class", "").partition(":")
        with suppress(Exception):
            kind: Any = reduce(getattr, name.split("."), sys.modules[module])
            return kind(**{key: value for key, value in fields.items() if value is not None})
        return DelegationHandle(**fields)  # type: ignore[arg-type]

    async def _call(self, method: str, argument: Any) -> Any:
        """A plain method runs in a thread, as a host would run it, unless it turns out to need the event loop."""
        function = getattr(self.executor, method)
        if not inspect.iscoroutinefunction(inspect.unwrap(function)) and not inspect.iscoroutinefunction(function):
            try:
                return await resolved(await asyncio.to_thread(function, argument))
            except RuntimeError as error:
                if "event loop" not in str(error) or "closed" in str(error):
                    raise
        return await resolved(function(argument))

    def _store(self, handle: Any) -> dict[str, Any] | None:
        stored = fields_of(handle, HANDLE_FIELDS)
        if stored is not None:
            stored["_class"] = f"{type(handle).__module__}:{type(handle).__qualname__}"
            self._originals.insert(0, (dict(stored), handle))
        return stored

    async def _work(self) -> None:
        work = self.hooks["worker"]
        while True:
            try:
                # A plain function may block for good, as a worker thread does.
                is_async = inspect.iscoroutinefunction(work)
                await resolved(work(self.executor) if is_async else await asyncio.to_thread(work, self.executor))
            except Exception:
                _logger.exception("The worker hook raised")
            await asyncio.sleep(_WORKER_REST_SECONDS)


def fields_of(value: Any, names: tuple[str, ...]) -> dict[str, Any] | None:
    """Copy the named fields of an object or a mapping. None if it has none of them."""
    if isinstance(value, Mapping):
        found = {name: value[name] for name in names if name in value}
    else:
        found = {name: getattr(value, name) for name in names if hasattr(value, name)}
    bounds = Bounds(_MAX_DEPTH)
    copied = {name: plain(item, bounds) for name, item in found.items()}
    # The repr is what a log would show, so a secret in an extra field is seen too.
    return {**dict.fromkeys(names), **copied, "_repr": "" if bounds.overflowed else repr(value)} if found else None


def plain(value: Any, bounds: Bounds | None = None) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value if isinstance(value.value, str) else value.name
    if value is None or isinstance(value, bool | int | float | str):
        return value
    bounds = bounds or Bounds(_MAX_DEPTH)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    elif hasattr(value, "model_fields_set") or isinstance(value, SimpleNamespace):
        value = vars(value) or str(value)
    if isinstance(value, Mapping):
        return bounds.inside(value, lambda: {str(key): plain(item, bounds) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return bounds.inside(value, lambda: [plain(item, bounds) for item in value])
    return str(value)
