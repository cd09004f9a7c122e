"""Keeps a closed or full standard output from stopping a command halfway, so the evidence is still written."""

import errno
import io
import os
import sys
from typing import Any


class _Descriptor(io.FileIO):
    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return memoryview(data).nbytes


_descriptors: dict[str, _Descriptor] = {}


def prepare() -> None:
    # Fill any closed standard descriptor, or the next file opened would get it.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for number, name in enumerate(("stdout", "stderr"), 1):
        raw = _descriptors[name] = _Descriptor(number, "w", closefd=False)
        encoding = getattr(getattr(sys, name), "encoding", None)
        stream = io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, stream)


def flush_and_check(code: int) -> int:
    """Return the exit code, or 2 if output was lost. A closed pipe, as with `head`, is not an error."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    error = _descriptors["stdout"].error
    if error is None or error.errno == errno.EPIPE:
        return code
    print(f"Error: Cannot write to standard output: {error.strerror}.", file=sys.stderr)
    return 2
