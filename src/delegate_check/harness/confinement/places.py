"""A subject's own folders, such as its HOME. All are below one root, which the supervisor creates and removes."""

import errno
import os
import resource
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

FOLDERS = {
    "HOME": "home",
    "XDG_CACHE_HOME": "home/.cache",
    "XDG_CONFIG_HOME": "home/.config",
    "XDG_DATA_HOME": "home/.local/share",
    "XDG_STATE_HOME": "home/.local/state",
    "XDG_RUNTIME_DIR": "run",
    **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "tmp"),
}
_SPARE_BYTES, _SPARE_FILES = 2**20, 100


class Places:
    def __init__(self, root: str) -> None:
        self.root = root
        self.variables = {name: f"{root}/{folder}" for name, folder in FOLDERS.items()}
        self.tops = [f"{root}/{folder}" for folder in dict.fromkeys(FOLDERS.values()) if "/" not in folder]

    def empty(self, kept: Collection[str] = ()) -> None:
        """Delete the contents of the folders, except the paths in `kept`."""
        needed = {*self.variables.values(), *kept}
        needed |= {f"{self.root}/home/.local"}
        for top in self.tops:
            _empty(top, needed)
        for folder in set(self.variables.values()):
            if not os.path.isdir(folder):
                os.makedirs(folder, 0o700, exist_ok=True)


def _empty(folder: str, kept: Collection[str]) -> None:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.path not in kept:
                remove(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                _empty(entry.path, kept)


def remove(path: str) -> None:
    """Delete a file or a tree, even if the subject has made it read-only."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(OSError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        with suppress(OSError):
            os.chmod(path, 0o700)
            _empty(path, ())
            os.rmdir(path)


def files_below(folder: str | Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (file for name in sorted(names) if (file := Path(parent, name)).is_file() and not file.is_symlink())


def why_full(folder: str) -> str | None:
    """Say why a write there may have run out of room, or return None. A failed database frees what it took."""
    sizes = [file.stat().st_size for file in files_below(folder)]
    room = os.statvfs(folder)
    is_short = room.f_blocks and room.f_bavail * room.f_frsize < _SPARE_BYTES + min(sum(sizes), 64 * _SPARE_BYTES)
    if is_short or (room.f_files and room.f_favail < _SPARE_FILES):
        return os.strerror(errno.ENOSPC)
    if 0 <= (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) <= 2 * max(sizes, default=0):
        return f"no file may grow past {limit:,} bytes"
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:  # Only a real write reveals a quota.
            probe.write(b".")
    except OSError as error:
        return error.strerror
    return None


def full_message(folder: str, why: str | None) -> str:
    return f"The temporary folder {folder} is full: {why}. Make room there, or set TMPDIR to another folder."
