"""Imports the subject's own modules anew for each simulated process, from code that is compiled only once."""

import copy
import sys
import time
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from .heartbeat import on_terminal
from .own_modules import Modules

SLOW_SECONDS = 0.15
"""Warn above this import time: a run starts hundreds of processes, so importing then dominates it."""
_TIMED_IMPORTS = 3
"""Time this many imports before warning, since the first also pays for compiling and for libraries."""


class Application:
    """The subject's own modules. It is a `sys.meta_path` finder and loader, which saves searching for files."""

    def __init__(self) -> None:
        self._specs: dict[str, ModuleSpec] = {}
        self._native: dict[str, ModuleType] = {}
        self._code: dict[str, CodeType] = {}
        self._seconds: dict[str, list[float]] = {}
        self._seconds_in_all = 0.0
        self._has_warned = False

    def remember(self, modules: Modules) -> None:
        for name in modules.keys() - self._specs.keys():
            spec = getattr(modules[name], "__spec__", None)
            if spec and spec.name == name and isinstance(spec.loader, SourceFileLoader | ExtensionFileLoader):
                self._specs[name] = spec
                if isinstance(spec.loader, ExtensionFileLoader):
                    self._native[name] = modules[name]

    def add(self, spec: ModuleSpec, code: CodeType) -> None:
        self._specs[spec.name], self._code[spec.name] = spec, code

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._specs:
            return None
        spec = copy.copy(self._specs[name])
        spec.loader, spec._uninitialized_submodules = self, []  # type: ignore[assignment, attr-defined]
        spec.submodule_search_locations = copy.copy(spec.submodule_search_locations)
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        """Reuse an extension module, since native code cannot be loaded twice."""
        return self._native.get(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        name = spec.name
        # Restore the real loader, which serves the package's data files and the source lines of tracebacks.
        module.__loader__ = spec.loader = self._specs[name].loader
        if name in self._native:
            return
        if name not in self._code:
            self._code[name] = spec.loader.get_code(name)
        started = time.thread_time() - self._seconds_in_all
        exec(self._code[name], vars(module))
        without_its_imports = time.thread_time() - self._seconds_in_all - started
        self._seconds_in_all += without_its_imports
        if len(samples := self._seconds.setdefault(name, [])) < _TIMED_IMPORTS:
            samples.append(without_its_imports)

    def warn_if_slow(self) -> None:
        if self._has_warned:
            return
        seconds = {name: min(samples) for name, samples in self._seconds.items() if len(samples) == _TIMED_IMPORTS}
        if (total := sum(seconds.values())) > SLOW_SECONDS:
            self._has_warned = True
            slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:3]
            advice = (
                f"Each simulated process imports your modules anew, which takes {total:.2f} s, and a run starts "
                f"hundreds. The slowest: {', '.join(f'{name} ({seconds[name]:.2f} s)' for name in slowest)}. "
                f"To share one that keeps no state, begin the subject's file with "
                f'`delegate_check.load_once("{slowest[0]}")`.'
            )
            with on_terminal():
                print(advice, file=sys.stderr)
