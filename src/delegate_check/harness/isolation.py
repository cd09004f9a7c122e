"""Gives the running simulated process its own modules, variables, working folder and log handlers.

The interpreter has only one of each, so they are swapped whenever another process starts to run.
"""

import os
import sys
import time
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from . import own_modules
from .application import Application
from .kernel import Kernel, Process

_environ: Any = os.environ
_environb: Any = os.environb
_real_chdir = os.chdir


class Isolation:
    def __init__(self, kernel: Kernel) -> None:
        self._harness = self._present = self._last_worker = kernel.harness
        self._harness.variables = _environ._data
        self._applications: dict[Process, Application] = {}
        self._modules: dict[Process, own_modules.Modules] = {}
        self._first_folder = os.getcwd()

    def add(self, process: Process, variables: Mapping[str, str | None], application: Application | None) -> None:
        """A value of None removes a variable. Without an `application`, the process shares the harness's modules."""
        process.variables, process.given_variables = dict(self._harness.variables), tuple(variables)
        for name, value in variables.items():
            if value is None:
                process.variables.pop(os.fsencode(name), None)
            else:
                process.variables[os.fsencode(name)] = os.fsencode(value)
        if application:
            if not self._applications:
                own_modules.forget_what_is_present()
            self._applications[process], self._modules[process] = application, {}

    def enter(self, process: Process) -> None:
        outgoing, self._present = self._present, process
        _environ._data = _environb._data = process.variables
        if self._applications:
            self._exchange_modules(outgoing, process)
        if process.folder != outgoing.folder:
            with suppress(OSError):
                _real_chdir(process.folder or self._first_folder)
        # The harness logs nothing and runs no native code that reads variables, so skip this swap for it.
        if process is not self._harness:
            self._change_worker(process)

    def close(self) -> None:
        self.enter(self._harness)
        self._change_worker(self._harness)
        self._modules.clear()
        if self._applications:
            sys.path[:] = dict.fromkeys(sys.path)  # Each copy of a module may have added the same folder.
            # typing's caches would keep a hundred copies of the modules alive.
            for clear_cache in vars(typing)["_cleanups"]:
                clear_cache()

    def warn_if_slow(self) -> None:
        for application in set(self._applications.values()):
            application.warn_if_slow()

    def _exchange_modules(self, outgoing: Process, incoming: Process) -> None:
        leaving, arriving = self._applications.get(outgoing), self._applications.get(incoming)
        if leaving or arriving:
            taken = own_modules.exchange(self._modules[incoming if arriving else self._harness])
            owner = outgoing if leaving else self._harness
            if len(taken) != len(self._modules.get(owner, ())) and (application := leaving or arriving):
                application.remember(taken)
            self._modules[owner] = taken
        if leaving is not arriving:
            sys.meta_path[:] = [*filter(None, [arriving]), *(one for one in sys.meta_path if one is not leaving)]

    def _change_worker(self, process: Process) -> None:
        last, self._last_worker = self._last_worker, process
        if process is last:
            return
        last.log_parts = [(owner, kind, part) for owner, kind, part in last.log_parts if part in getattr(owner, kind)]
        for owner, kind, part in last.log_parts:
            with suppress(ValueError):
                getattr(owner, kind).remove(part)
        for owner, kind, part in process.log_parts:
            getattr(owner, kind).append(part)
        if last.variables != process.variables:
            _export(last.variables, process.variables)


def _export(old: Mapping[bytes, bytes], new: Mapping[bytes, bytes]) -> None:
    """Update the C library's environment, which native code reads."""
    for name in old.keys() - new.keys():
        os.unsetenv(name)
    for name, value in new.items() - old.items():
        os.putenv(name, value)
    if old.get(b"TZ") != new.get(b"TZ"):
        time.tzset()
