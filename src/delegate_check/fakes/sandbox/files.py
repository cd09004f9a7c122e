"""An in-memory file system: directories and plain files, with no owners or links, and no mode but `executable`."""

import errno
import os
import posixpath
from collections.abc import Callable
from typing import TypeAlias

MAX_FILE_BYTES = 64 * 2**20
MAX_PATH_BYTES = 4096

Directory: TypeAlias = "dict[str, Directory | bytearray]"


class File(bytearray):
    executable = False


def os_error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def append(content: bytearray, data: bytes, path: str) -> None:
    if len(content) + len(data) > MAX_FILE_BYTES:
        raise os_error(errno.EFBIG, path)
    content += data


class MemoryFiles:
    """Paths are absolute. A file is a `bytearray`, so whoever has it open follows it through a rename."""

    def __init__(self) -> None:
        self._root: Directory = {}
        self.changes = 0

    def clear(self) -> None:
        self._root.clear()

    def find(self, path: str) -> "Directory | bytearray | None":
        entry: Directory | bytearray | None = self._root
        for name in _names(path):
            entry = entry.get(name) if isinstance(entry, dict) else None
        return entry

    def exists(self, path: str) -> bool:
        return self.find(path) is not None

    def size(self, path: str) -> int:
        return len(entry) if isinstance(entry := self.find(path), bytearray) else 0

    def is_directory(self, path: str) -> bool:
        return isinstance(self.find(path), dict)

    def is_executable(self, path: str) -> bool:
        entry = self.find(path)
        return entry.executable if isinstance(entry, File) else entry is not None

    def is_empty(self, path: str) -> bool:
        return not self.find(path)

    def names_in(self, path: str) -> list[str]:
        entry = self.find(path)
        return list(entry) if isinstance(entry, dict) else []

    def set_executable(self, path: str, executable: bool) -> None:
        if isinstance(entry := self.find(path), File):
            entry.executable = executable

    def read(self, path: str) -> bytes:
        entry = self.find(path)
        if entry is None:
            self._place(path)
        if not isinstance(entry, bytearray):
            raise os_error(errno.ENOENT if entry is None else errno.EISDIR, path)
        return bytes(entry)

    def write(self, path: str, data: bytes) -> None:
        self.appender(path, truncate=True)(data)

    def appender(self, path: str, *, truncate: bool) -> Callable[[bytes], None]:
        directory, name = self._place(path)
        entry = directory.setdefault(name, File())
        if isinstance(entry, dict):
            raise os_error(errno.EISDIR, path)
        self.changes += 1
        if not truncate:
            return lambda data: append(entry, data, path)
        entry.clear()
        position = 0

        def write_on(data: bytes) -> None:
            """Each `>` has a position of its own, so two on one file overwrite each other."""
            nonlocal position
            append(entry, bytes(max(position + len(data) - len(entry), 0)), path)
            entry[position : position + len(data)] = data
            position += len(data)

        return write_on

    def make_directory(self, path: str) -> None:
        directory, name = self._place(path)
        if name in directory:
            raise os_error(errno.EEXIST, path)
        directory[name] = {}
        self.changes += 1

    def make_directories(self, path: str) -> None:
        directory = self._root
        for name in _names(path):
            self.changes += name not in directory
            entry = directory.setdefault(name, {})
            if not isinstance(entry, dict):
                raise os_error(errno.EEXIST if self.exists(path) else errno.ENOTDIR, path)
            directory = entry

    def remove(self, path: str) -> None:
        self._take(path)

    def _take(self, path: str) -> "Directory | bytearray":
        directory, name = self._place(path)
        if name not in directory:
            raise os_error(errno.ENOENT, path)
        self.changes += 1
        return directory.pop(name)

    def rename(self, source: str, target: str) -> None:
        directory, name = self._place(target)
        if _names(target)[: len(_names(source))] == _names(source):
            raise os_error(errno.EINVAL, target)
        directory[name] = self._take(source)

    def _place(self, path: str) -> tuple[Directory, str]:
        """The directory that holds, or would hold, a path, and its name there."""
        names = _names(path)
        if not names:
            raise os_error(errno.EPERM, path)
        directory = self.find("/" + "/".join(names[:-1]))
        if not isinstance(directory, dict):
            raise os_error(errno.ENOENT if directory is None else errno.ENOTDIR, path)
        return directory, names[-1]


def _names(path: str) -> list[str]:
    if len(path) > MAX_PATH_BYTES:
        raise os_error(errno.ENAMETOOLONG, path[:80])
    return [name for name in posixpath.normpath(path).split("/") if name]
