"""Lets an import inside a simulation wait, be paused or crash like any other code."""

import importlib
import subprocess
import threading
from typing import Any

from ..heartbeat import beat
from ..kernel import SimulatedThread
from ..locations import importing_module
from ..transactions import outside_simulation
from .registry import replace, run_import_hook, simulates

_BOOTSTRAP: Any = importlib._bootstrap
_real_load = _BOOTSTRAP._find_and_load_unlocked
_real_run = subprocess.run


def _load_and_patch(name: str, *arguments: Any) -> Any:
    beat()
    module = _real_load(name, *arguments)
    run_import_hook(name)
    return module


replace(_BOOTSTRAP, "_find_and_load_unlocked", _load_and_patch)


@simulates(_BOOTSTRAP, "_get_module_lock")
def _module_lock(thread: SimulatedThread, name: str) -> Any:
    """One lock per simulated process. The real lock is shared by the interpreter, and waits in real time."""
    locks = thread.process.import_locks
    return locks.get(name) or locks.setdefault(name, threading.RLock())


@simulates(subprocess, "run", everywhere=True)
def _run(thread: SimulatedThread, *args: Any, **options: Any) -> Any:
    """During an import, let a module run a real program such as `git describe`, as it did on its first import."""
    if importing_module() is None:
        return _real_run(*args, **options)
    with outside_simulation():
        return _real_run(*args, **options)
