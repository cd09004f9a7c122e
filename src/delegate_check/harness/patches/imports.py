"""Importing inside a simulation, where it may wait, be paused or crash like any other code."""

import importlib
import subprocess
import threading
from typing import Any

from ..heartbeat import beat
from ..kernel import SimulatedThread
from ..locations import importing_module
from ..transactions import outside_simulation
from .registry import cover, replace, simulates

_BOOTSTRAP: Any = importlib._bootstrap
_real_load = _BOOTSTRAP._find_and_load_unlocked
_real_run = subprocess.run


def _load_and_cover(name: str, *arguments: Any) -> Any:
    beat()
    module = _real_load(name, *arguments)
    cover(name)
    return module


replace(_BOOTSTRAP, "_find_and_load_unlocked", _load_and_cover)


@simulates(_BOOTSTRAP, "_get_module_lock")
def _module_lock(thread: SimulatedThread, name: str) -> Any:
    """The real one is for the whole interpreter, and is waited for in real time."""
    locks = thread.process.import_locks
    return locks.get(name) or locks.setdefault(name, threading.RLock())


@simulates(subprocess, "run", everywhere=True)
def _run(thread: SimulatedThread, *args: Any, **options: Any) -> Any:
    """A module may ask a real program, such as `git describe`, as it did when it was first imported."""
    if importing_module() is None:
        return _real_run(*args, **options)
    with outside_simulation():
        return _real_run(*args, **options)
