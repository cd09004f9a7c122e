"""Installs and removes the replacements, including in modules that have imported an original by name."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from types import BuiltinFunctionType, ModuleType
from typing import Any, TypeVar
from weakref import WeakSet

from ..kernel import this_thread

_ABSENT = object()
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class _Site:
    owner: Any
    name: str
    replacement: Any


_sites: list[_Site] = []
_by_original: dict[int, tuple[Any, Any]] = {}
_scanned_modules: set[str] = set()
_installations: list[list[tuple[_Site, Any]]] = []
_import_hooks: dict[str, Callable[[Any], object]] = {}
_patched_modules: WeakSet[ModuleType] = WeakSet()
_NEVER_REBOUND = ("delegate_check.harness", "_", "importlib", "posix", "builtins", "time_machine")


def replace(owner: Any, name: str, replacement: Any, *, everywhere: bool = False) -> None:
    """Replace `owner.name`. `everywhere` also catches `from time import sleep` in modules imported earlier."""
    _sites.append(_Site(owner, name, replacement))
    if everywhere:
        original = getattr(owner, name)
        _by_original[id(original)] = original, replacement
        _scanned_modules.clear()
    if _installations:
        _install(_sites[-1:])


def simulates(owner: Any, name: str, *, everywhere: bool = False) -> Callable[[_Function], _Function]:
    """Decorate the function that simulated threads get in place of `owner.name`. It gets the thread first."""
    original = getattr(owner, name)

    def register(simulated: _Function) -> _Function:
        def dispatch(*args: Any, **options: Any) -> Any:
            thread = this_thread.simulated
            return original(*args, **options) if thread is None else simulated(thread, *args, **options)

        # A builtin that is stored on a class does not bind as a method, so neither may its replacement.
        is_builtin = isinstance(original, BuiltinFunctionType)
        replace(owner, name, staticmethod(wraps(original)(dispatch)) if is_builtin else dispatch, everywhere=everywhere)
        return simulated

    return register


def when_imported(name: str) -> Callable[[_Function], _Function]:
    """Decorate a function that patches a module once the subject imports it. It is called with the module."""

    def register(hook: _Function) -> _Function:
        _import_hooks[name] = hook
        return hook

    return register


def run_import_hook(name: str) -> None:
    if name in _import_hooks and (module := sys.modules.get(name)) and module not in _patched_modules:
        _patched_modules.add(module)
        _import_hooks[name](module)


def _install(sites: list[_Site]) -> None:
    _installations[-1] += [(site, site.owner.__dict__.get(site.name, _ABSENT)) for site in sites]
    for site in sites:
        setattr(site.owner, site.name, site.replacement)


@contextmanager
def installed() -> Iterator[None]:
    for name in _import_hooks:
        run_import_hook(name)
    _find_bound_originals()
    _installations.append([])
    try:
        _install(_sites)
        yield
    finally:
        for site, original in reversed(_installations.pop()):
            if original is not _ABSENT:
                setattr(site.owner, site.name, original)
            elif site.name in vars(site.owner):
                delattr(site.owner, site.name)


def _find_bound_originals() -> None:
    if len(sys.modules) == len(_scanned_modules):
        return
    known = {(id(site.owner), site.name) for site in _sites}
    _scanned_modules.intersection_update(sys.modules)
    for module_name, module in sys.modules.copy().items():
        if module_name in _scanned_modules:
            continue
        _scanned_modules.add(module_name)
        if type(module) is not ModuleType or (module_name.startswith(_NEVER_REBOUND) and module_name != "__main__"):
            continue
        for name, value in vars(module).copy().items():
            if id(value) in _by_original and (id(module), name) not in known:
                _sites.append(_Site(module, name, _by_original[id(value)][1]))
