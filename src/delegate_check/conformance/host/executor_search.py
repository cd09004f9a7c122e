"""Finds an executor by following object references from a port that has no `executor(key)` hook."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from delegate_check.harness.locations import is_subjects

METHODS = ("dispatch", "status", "collect")
_MAX_DEPTH, _MAX_OBJECTS = 8, 50_000


def find_executor(port: object, key: str) -> Any:
    """Search breadth first for an object that has an executor's methods and this key. Return None if there is none."""
    level, seen = [port], {id(port)}
    for _ in range(_MAX_DEPTH):
        for value in level:
            if all(callable(getattr(type(value), name, None)) for name in METHODS) and getattr(value, "key", 0) == key:
                return value
        referred = (one for value in level for one in _referred_by(value))
        level = list({id(one): one for one in islice(referred, _MAX_OBJECTS) if id(one) not in seen}.values())
        seen.update(map(id, level))
    return None


def _referred_by(value: Any) -> Iterable[Any]:
    """Return what the value refers to. It goes by type, so that it never triggers a lazy object."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.values(value))
    if kind in (list, tuple):
        return list(value)
    if kind is MethodType:
        return value.__self__, value.__func__
    if kind is partial:
        return value.func, *value.args, *value.keywords.values()
    if kind is FunctionType:
        closed = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
        return [*closed, value.__globals__] if is_subjects(value.__code__.co_filename) else closed
    if kind is ModuleType:
        return [vars(value)] if is_subjects(vars(value).get("__file__") or sys.executable) else []
    if issubclass(kind, type):
        return [dict(vars(value))] if _is_followed(value) else []
    if kind is SimpleNamespace or _is_followed(kind):
        return [*getattr(value, "__dict__", {}).values(), *(one for one in vars(kind).values() if callable(one))]
    return ()


def _is_followed(kind: type) -> bool:
    module = str(kind.__module__)
    return module.partition(".")[0] not in (*sys.stdlib_module_names, "sqlalchemy") and ".harness." not in module
