"""Decides which modules are the subject's own, and swaps them in `sys.modules` when another process runs."""

import sys
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from .locations import adopt_package, is_library

Modules = dict[str, Any]

_NEVER_COPIED = (__name__.partition(".")[0], "__main__", "__mp_main__")
_COPIED_LIBRARIES = ("loguru", "prometheus_client", "prometheus_fastapi_instrumentator", "sqlmodel")
"""These are copied too: each has one global registry, which an application fills as it is imported."""
_loaded_once: set[str] = set()
_shared: set[str] = set()


class _Present:
    """A cache of the subject's modules in `sys.modules`, valid for as long as that keeps this size."""

    modules: Modules = {}
    size = -1


def load_once(*modules: str) -> None:
    """Import these modules, and all that they import, once for all simulated processes and not anew in each.

    For modules that are slow to import, or cannot be imported twice. They must keep no state, such as a cache or an
    engine, because a restart would not forget it. Call it at the top of the subject's file, before other imports.
    """
    if not _loaded_once.issuperset(modules):
        before = set(sys.modules)
        for name in modules:
            import_module(name)
        _loaded_once.update(modules, sys.modules.keys() - before)
        _Present.size = -1


def is_own(name: str, attributes: Mapping[str, Any]) -> bool:
    package = name.partition(".")[0]
    if package in _NEVER_COPIED or name in _loaded_once:
        return False
    place = attributes.get("__file__") or next(iter(attributes.get("__path__") or ()), None)
    return package in _COPIED_LIBRARIES or (isinstance(place, str) and not is_library(place))


def own_names() -> list[str]:
    new = {name: _attributes(sys.modules.get(name)) for name in sys.modules.keys() - _shared}
    for name, attributes in new.items():
        if not is_own(name, attributes) and _defines_executor(name, attributes):
            adopt(name)
    own = [name for name in sys.modules.keys() - _shared if is_own(name, _attributes(sys.modules.get(name)))]
    _shared.update(new.keys() - own)
    return own


def adopt(name: str) -> None:
    """Treat this module's package as the subject's, although it is installed like a library."""
    package = name.partition(".")[0]
    attributes = _attributes(sys.modules.get(package))
    if package not in _NEVER_COPIED and name not in _loaded_once and not is_own(package, attributes):
        for place in attributes.get("__path__") or filter(None, [attributes.get("__file__")]):
            adopt_package(place)
        _shared.difference_update([other for other in _shared if other.partition(".")[0] == package])


def exchange(incoming: Modules) -> Modules:
    """Put `incoming` in `sys.modules`, and return the subject's modules that were taken out."""
    names = _Present.modules if len(sys.modules) == _Present.size else own_names()
    outgoing = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    for name in outgoing if _loaded_once else ():
        # Unbind it from a shared parent package, or `from package import module` would still find it.
        parent, _, child = name.rpartition(".")
        if parent in _loaded_once and _attributes(sys.modules.get(parent)).get(child) is outgoing[name]:
            delattr(sys.modules[parent], child)
    sys.modules.update(incoming)
    for name in incoming if _loaded_once else ():
        parent, _, child = name.rpartition(".")
        if parent in _loaded_once and parent in sys.modules:
            vars(sys.modules[parent]).setdefault(child, incoming[name])
    _Present.modules, _Present.size = incoming, len(sys.modules)
    return outgoing


def forget_what_is_present() -> None:
    """Drop the caches, since anything may happen to `sys.modules` between runs."""
    _Present.modules, _Present.size = {}, -1
    _shared.intersection_update(sys.modules)


def _attributes(module: Any) -> Mapping[str, Any]:
    """Read a module's globals without triggering a lazy import."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _defines_executor(name: str, attributes: Mapping[str, Any]) -> bool:
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package in _NEVER_COPIED:
        return False
    classes = [value for value in list(attributes.values()) if issubclass(type(value), type)]
    return any(
        all(any(method in vars(base) for base in kind.__mro__) for method in ("collect", "dispatch"))
        for kind in classes
        if vars(kind).get("__module__") == name
    )
