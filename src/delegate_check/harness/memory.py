"""Makes a restart forget: the state of a subject's own modules goes back to what it was after their import.

Importing them again would be exact, but a large application takes seconds to import and a run restarts hundreds
of times. So we remember the module globals, the class attributes, and the containers and objects below them.
"""

import collections
import enum
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from .patches.threads import Lock

MAX_OBJECTS = 50_000
_STATEFUL_LIBRARIES = frozenset(
    {"aiohttp", "anyio", "asyncio", "cachetools", "httpcore", "httpcore2", "httpx", "httpx2", "requests", "urllib3"}
    | {"anthropic", "openai", "queue", "threading", "types", "weakref"}
    | {"aiobreaker", "aiolimiter", "circuitbreaker", "limits", "pybreaker", "pyrate_limiter", "ratelimit"}
)
"""Their objects, kept at module level, hold connections, caches, counts or the loop of the process that used them."""
_PLAIN = (type(None), bool, int, float, str, bytes, tuple, dict, list, set, collections.deque)


class ModuleMemory:
    def __init__(self, modules: Iterable[ModuleType]) -> None:
        modules = list(modules)
        self._own = {module.__name__ for module in modules}
        self._undo: list[Callable[[], None]] = []
        waiting = [value for module in modules for value in self._remember_attributes(module)]
        seen: dict[int, Any] = {}
        while waiting and len(seen) < MAX_OBJECTS:
            value = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                waiting.extend(self._remember(value))
        self._texts = [value for value in seen.values() if type(value) is str]

    def holds(self, text: str) -> bool:
        return any(text in kept for kept in self._texts)

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def _remember(self, value: Any) -> Iterable[Any]:
        """Gives the objects below it."""
        kind = type(value)
        if issubclass(kind, dict):
            saved = dict(value)
            self._on_change(lambda: _same(value, saved) and _same(value.values(), saved.values()), value, saved)
            return saved.values()
        if issubclass(kind, list | set | collections.deque):
            items = list(value)
            self._on_change(lambda: _same(value, items), value, items)
            return items
        if issubclass(kind, tuple):
            return value  # type: ignore[no-any-return]
        if issubclass(kind, type):
            ours = value.__module__ in self._own and not issubclass(value, enum.Enum)
            return self._remember_attributes(value) if ours else ()
        if kind is FunctionType:
            return self._remember_function(value) if value.__module__ in self._own else ()
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is Lock:
            self._undo.append(value.release_if_abandoned)
            return ()
        if hasattr(kind, "cache_clear"):
            if getattr(value, "__module__", None) in self._own:
                self._undo.append(value.cache_clear)
            return ()
        ours = kind.__module__ in self._own and not issubclass(kind, enum.Enum)
        is_stateful = kind.__module__.partition(".")[0] in _STATEFUL_LIBRARIES
        if not (ours or is_stateful) or issubclass(kind, threading.Thread | ModuleType):
            return ()
        return [*self._remember_slots(value), *([vars(value)] if kind.__dictoffset__ else [])]

    def _remember_slots(self, value: Any) -> Iterator[Any]:
        for base in type(value).__mro__:
            for slot in vars(base).values() if "__slots__" in vars(base) else ():
                if type(slot) is not MemberDescriptorType:
                    continue
                try:
                    content = slot.__get__(value)
                except AttributeError:
                    self._undo.append(partial(_empty_slot, slot, value))
                else:
                    self._undo.append(partial(slot.__set__, value, content))
                    yield content

    def _remember_function(self, function: FunctionType) -> list[Any]:
        below: list[Any] = [function.__defaults__, function.__kwdefaults__, function.__dict__]
        for cell in function.__closure__ or ():
            try:
                content = cell.cell_contents
            except ValueError:
                continue
            self._undo.append(lambda cell=cell, content=content: setattr(cell, "cell_contents", content))  # type: ignore[misc]
            below.append(content)
        return below

    def _remember_attributes(self, owner: Any) -> list[Any]:
        is_class = isinstance(owner, type)
        saved = {name: value for name, value in vars(owner).items() if not name.startswith(("__", "_sa_", "_abc_"))}
        # Frameworks finish their classes lazily, so on a class only plain data is put back.
        restored = {name: value for name, value in saved.items() if not is_class or isinstance(value, _PLAIN)}
        known = set(vars(owner))

        def undo() -> None:
            now = vars(owner)
            for name, value in restored.items():
                if now.get(name, undo) is not value:
                    setattr(owner, name, value)
            if len(now) > len(known):
                for name in now.keys() - known:
                    if not name.startswith("__") and isinstance(now[name], _PLAIN):
                        delattr(owner, name)

        self._undo.append(undo)
        return [*saved.values(), vars(owner).get("__init__")]

    def _on_change(self, unchanged: Callable[[], bool], container: Any, saved: Any) -> None:
        def undo() -> None:
            if not unchanged():
                container.clear()
                (container.update if isinstance(container, dict | set) else container.extend)(saved)

        self._undo.append(undo)


def _empty_slot(slot: MemberDescriptorType, owner: Any) -> None:
    with suppress(AttributeError):
        slot.__delete__(owner)


def _same(now: Any, saved: Any) -> bool:
    return len(now) == len(saved) and all(one is other for one, other in zip(now, saved, strict=True))
