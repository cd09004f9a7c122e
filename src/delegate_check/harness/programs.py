"""What a fake command-line program is to the harness. Like a fake service, it does no I/O of its own."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_ARGUMENT_BYTES = 131_072
"""Linux refuses to start a program with an argument of this size."""
PIECE_BYTES = 2**16
FAKES_VARIABLE = "DELEGATE_CHECK_PROGRAMS"
"""On loopback, the folder of the fake programs."""
FIRST_INNER_PID = 6_000_000
"""Of the processes that a fake shell starts on the subject's machine. No real one has so high an id."""


class Files(Protocol):
    """The file system that a program sees. Paths are absolute, and failures are `OSError`."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

    def exists(self, path: str) -> bool: ...

    def size(self, path: str) -> int:
        """0 for anything but a regular file."""


class Reader(Protocol):
    def __call__(self, size: int = -1, /) -> Awaitable[bytes]:
        """With a size, the next piece. Without, all up to the end, so it waits for as long as the pipe stays open."""


@dataclass(frozen=True)
class Invocation:
    """One run of a program."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    files: Files
    read_stdin: Reader
    write_stdout: Callable[[bytes], None]
    write_stderr: Callable[[bytes], None]
    stdin_is_terminal: bool = False
    stdout_is_pipe: bool = False
    pid: int | None = None
    """By which its parent knows it, in a simulation."""
    leave_grandchild: Callable[[], None] | None = None
    """Starts a process in the program's group that keeps its output open until it is killed."""


Program = Callable[[Invocation], Awaitable[int]]
"""Runs on the harness's event loop and returns the exit code. A kill cancels it."""
