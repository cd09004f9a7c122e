"""/proc for a simulated subject that can start children. psutil reads it too.

Its listing holds the simulated processes and no real one, so a subject that hunts there finds only what is its own.
"""

import builtins
import io
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeAlias

from .kernel import Kernel, this_thread
from .locations import is_ours
from .patches.identity import FIRST_PID
from .patches.registry import replace
from .process_table import SUBJECT_GROUP, ProcessTable

_Node: TypeAlias = "bytes | Path | dict[str, _Node]"
"""A file's content, a link's target, or a folder."""
_PATH = re.compile(r"/proc/?|/proc/(?P<system>stat|uptime)|/proc/(?P<pid>\d{7,10})(?P<rest>/.*)?")
_TICKS_A_SECOND = 100
_PAGES = 25_000
_PATH_FUNCTIONS = ("access", "listdir", "lstat", "readlink", "scandir", "stat")
"""Not `os.open`, whose caller the confinement must find at a fixed depth."""


class ProcessFiles:
    """Each look writes the file or folder that it wants below `new_folder()`, and is sent there."""

    def __init__(self, kernel: Kernel, table: ProcessTable, new_folder: Callable[[], str]) -> None:
        self._kernel, self._table, self._folder = kernel, table, cache(new_folder)
        kernel.extensions["process_files"] = self
        _redirect_path_functions()
        for remembered in ("_pmap", "_pids_reused"):  # Each run hands out the same ids again.
            getattr(sys.modules.get("psutil"), remembered, {}).clear()

    def path_for(self, found: re.Match[str]) -> str:
        if found["pid"] and int(found["pid"]) < FIRST_PID:
            return found[0]
        names = [name for name in os.path.normpath(found[0]).split("/")[2:] if name]
        node: _Node | None = _system_file(found["system"]) if found["system"] else self._folders(found["pid"])
        for name in [] if found["system"] else names:
            node = node.get(name) if isinstance(node, dict) else None
        if node is None and names[:1] == [str(os.getpid())]:
            return f"/proc/self{found['rest']}"
        if node is None:
            return os.path.normpath(found[0])  # No real process has so high an id.
        path = Path(self._folder(), "proc", *names)
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, node)
        return str(path)

    def _folders(self, only: str | None) -> dict[str, "_Node"]:
        table, workers = self._table, self._kernel.processes[1:]
        living = table.living()
        parents = {FIRST_PID + worker.number: 1 for worker in workers if not worker.dead}
        parents |= {pid: entry.parent_pid for pid, entry in living.items()}
        folders: dict[str, _Node] = {}
        for pid in parents if only is None else parents.keys() & {int(only)}:
            parent = parents[pid] if parents[pid] in parents else 1
            children = [child for child, its_parent in parents.items() if its_parent == pid]
            if entry := living.get(pid):
                facts = (table.group_of(entry), entry.process.argv, entry.env, entry.cwd, entry.started_at)
            else:
                facts = (SUBJECT_GROUP, [sys.executable], {}, os.getcwd(), 0.0)
            folders[str(pid)] = _process_folder(pid, parent, children, *facts)
        return folders


def _process_folder(
    pid: int,
    parent: int,
    children: list[int],
    group: int,
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str,
    started_at: float,
) -> dict[str, "_Node"]:
    """As proc(5) describes them. Each process sleeps, has one thread, and has used no processor time."""
    name = os.path.basename(argv[0])[:15]
    stat = [pid, f"({name})", "S", parent, group, group, 0, -1, *[0] * 9, 20, 0, 1, 0]
    stat += [int(started_at * _TICKS_A_SECOND), _PAGES * 4096, _PAGES, *[0] * 28]
    status = {"Name": name, "State": "S (sleeping)", "Tgid": pid, "Pid": pid, "PPid": parent}
    status |= {"Uid": "\t".join([str(os.getuid())] * 4), "Gid": "\t".join([str(os.getgid())] * 4)}
    status |= {"VmRSS": f"{_PAGES * 4} kB", "Threads": 1, "voluntary_ctxt_switches": 0, "nonvoluntary_ctxt_switches": 0}
    texts = {
        "stat": " ".join(map(str, stat)) + "\n",
        "status": "".join(f"{key}:\t{value}\n" for key, value in status.items()),
        "statm": f"{_PAGES} {_PAGES} 0 0 0 0 0\n",
        "comm": f"{name}\n",
        "cmdline": "".join(f"{word}\0" for word in argv),
        "environ": "".join(f"{key}={value}\0" for key, value in env.items()),
    }
    files: dict[str, _Node] = {key: os.fsencode(text) for key, text in texts.items()}
    thread: dict[str, _Node] = {"stat": files["stat"], "children": "".join(f"{one} " for one in children).encode()}
    return {**files, "cwd": Path(cwd), "exe": Path("/usr/bin", argv[0]), "fd": {}, "task": {str(pid): thread}}


def _system_file(name: str) -> bytes:
    """A process's age is worked out from these, so they follow the simulated clock."""
    if name == "uptime":
        return b"%.2f 0.00\n" % time.monotonic()
    with io.FileIO("/proc/stat") as real:
        return re.sub(rb"btime \d+", b"btime %d" % round(time.time() - time.monotonic()), real.read())


def _write(path: Path, node: "_Node") -> None:
    if isinstance(node, dict):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        for name, inner in node.items():
            _write(path / name, inner)
        return
    path.unlink(missing_ok=True)
    if isinstance(node, Path):
        path.symlink_to(node)
    else:
        path.write_bytes(node)


@cache
def _redirect_path_functions() -> None:
    """Only once a subject can start children, since these functions are called so often."""
    for owner, name in [(builtins, "open"), (io, "open"), *((os, name) for name in _PATH_FUNCTIONS)]:
        original = getattr(owner, name)
        redirected = staticmethod(_redirected(original))
        replace(owner, name, redirected)
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in abilities:
                abilities.add(redirected)


def _redirected(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def call(*args: Any, **options: Any) -> Any:
        if args and (thread := this_thread.simulated) and isinstance(args[0], str | bytes | os.PathLike):
            found, files = _PATH.fullmatch(os.fsdecode(args[0])), thread.kernel.extensions.get("process_files")
            # The confinement must go on seeing the real processes.
            if found and files and not is_ours(sys._getframe(1).f_code.co_filename):
                path = files.path_for(found)
                args = (os.fsencode(path) if isinstance(args[0], bytes) else path, *args[1:])
        return original(*args, **options)

    return call
