"""Redirects descriptors 1 and 2 to a file during a run, so that what native code writes is captured too."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Self

from .kernel import Kernel

_STANDARD = (1, 2)
_READ_BYTES = 2**20
_flush_c_streams = ctypes.PyDLL(None).fflush


class Descriptors:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._file = kernel, _file_of(os.getpid()).fileno()
        self._streams = {stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__) if stream}
        self._terminal: list[int] = []

    def __enter__(self) -> Self:
        self.flush()
        self._terminal = [os.dup(descriptor) for descriptor in _STANDARD]
        for descriptor in _STANDARD:
            os.dup2(self._file, descriptor)
        return self

    def __exit__(self, *error: object) -> None:
        self.flush()
        for descriptor, saved in zip(_STANDARD, self._terminal, strict=True):
            os.dup2(saved, descriptor)
            os.close(saved)
        self.drain()

    @contextmanager
    def released(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def flush(self) -> None:
        """Flush the streams that existed before the run, which also write to these descriptors."""
        _flush_c_streams(None)
        for stream in self._streams:
            with suppress(ValueError, OSError):
                stream.flush()

    def drain(self) -> None:
        """Attribute everything written since the last call to the process that was running."""
        if size := os.lseek(self._file, 0, os.SEEK_END):
            for start in range(0, size, _READ_BYTES):
                text = os.pread(self._file, _READ_BYTES, start).decode(errors="replace")
                self._kernel.output(self._kernel.present, "output", text)
            os.ftruncate(self._file, 0)
            os.lseek(self._file, 0, os.SEEK_SET)


@cache
def _file_of(pid: int) -> IO[bytes]:
    """Cached by process id, since a forked process needs its own file."""
    return tempfile.TemporaryFile(buffering=0)
