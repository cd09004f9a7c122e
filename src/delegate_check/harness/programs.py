"""What a fake command-line program is to the harness. Like a fake service, it does no I/O of its own."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_ARGUMENT_BYTES = 131_072
"""Linux refuses to start a program with an argument of this size."""


class Files(Protocol):
    """The file system that a program sees. Paths are absolute, and failures are `OSError`."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

    def exists(self, path: str) -> bool: ...


@dataclass(frozen=True)
class Invocation:
    """One run of a program."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    files: Files
    read_stdin: Callable[..., Awaitable[bytes]]
    """As `StreamReader.read`: with a size, the next piece; without, everything up to the end of input."""
    write_stdout: Callable[[bytes], None]
    write_stderr: Callable[[bytes], None]
    stdin_is_terminal: bool = False


Program = Callable[[Invocation], Awaitable[int]]
"""Runs on the harness's event loop and returns the exit code. A kill cancels it."""
