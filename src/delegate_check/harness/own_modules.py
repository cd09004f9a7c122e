"""Which modules are the subject's own, and how a restart forgets them, also those imported during a run."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from .kernel import Strand
from .locations import is_library
from .memory import ModuleMemory
from .patches.registry import simulates

_BOOTSTRAP: Any = importlib._bootstrap
_real_find_and_load = _BOOTSTRAP._find_and_load
_own: dict[str, ModuleType] = {}
_Variables = Mapping[str, str | None]


class _LateImports:
    """A module that a factory or a call imports is remembered as it stood when that import ended."""

    memories: list[ModuleMemory] = []
    names: list[str] = []
    variables: _Variables = {}
    read_variables = False
    importing: set[Strand] = set()


class SubjectMemory:
    def __init__(self, subject_module: ModuleType, imported: Iterable[str]) -> None:
        named = {value.__module__ for value in vars(subject_module).values() if _is_executor(value)}
        _adopt({*imported, *named})
        if not _is_ours(subject_module):
            _own[subject_module.__name__] = subject_module
        self._memory = ModuleMemory(module for name, module in _own.items() if name not in _LateImports.names)

    def forget(self, variables: _Variables) -> None:
        """`variables` are those of the process that starts."""
        late = _LateImports
        if variables != late.variables and late.memories:
            outdated = [value for name, value in late.variables.items() if value and variables.get(name) != value]
            late.read_variables |= any(memory.holds(text) for memory in late.memories for text in outdated)
            if late.read_variables:
                _unload_late_imports()
        late.variables = variables
        # An object that several memories reach ends as the oldest has it.
        for memory in (*reversed(late.memories), self._memory):
            memory.restore()


def _unload_late_imports() -> None:
    """They kept a setting that has changed, so only a new import gives what a new process would have."""
    for name in _LateImports.names:
        del _own[name]
        sys.modules.pop(name, None)
        parent, _, child = name.rpartition(".")
        if parent in sys.modules:
            vars(sys.modules[parent]).pop(child, None)
    _LateImports.memories, _LateImports.names = [], []


@simulates(_BOOTSTRAP, "_find_and_load")
def _find_and_load(strand: Strand, name: str, *arguments: Any, **options: Any) -> Any:
    if name in sys.modules or strand in _LateImports.importing:
        return _real_find_and_load(name, *arguments, **options)
    before = set(sys.modules)
    _LateImports.importing.add(strand)
    try:
        return _real_find_and_load(name, *arguments, **options)
    finally:
        _LateImports.importing.discard(strand)
        if adopted := _adopt(sys.modules.keys() - before):
            _LateImports.names += adopted
            _LateImports.memories.append(ModuleMemory(_own[name] for name in adopted))


def _adopt(names: Iterable[str]) -> list[str]:
    """All that is not a library is the subject's. So is an installed package that defines an executor."""
    modules = {name: module for name in sorted(names) if type(module := sys.modules.get(name)) is ModuleType}
    modules = {name: module for name, module in modules.items() if name not in _own and not _is_ours(module)}
    defining = [name for name, module in modules.items() if _defines_executor(name, module)]
    packages = {name.partition(".")[0] for name in (*defining, *_own)}
    adopted = [
        name
        for name, module in modules.items()
        if name.partition(".")[0] in packages or not is_library(vars(module).get("__file__") or "<builtin>")
    ]
    _own.update((name, modules[name]) for name in adopted)
    return adopted


def _defines_executor(name: str, module: ModuleType) -> bool:
    return any(_is_executor(value) and value.__module__ == name for value in list(vars(module).values()))


def _is_executor(value: Any) -> bool:
    return issubclass(type(value), type) and all(
        any(method in vars(base) for base in value.__mro__) for method in ("dispatch", "collect")
    )


def _is_ours(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] == __name__.partition(".")[0]
