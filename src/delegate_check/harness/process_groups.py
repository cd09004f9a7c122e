"""Starts real processes that cannot outlive us, however we end."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

# Each input line replaces the list of groups. The input ends when we do, even by SIGKILL, which no handler sees.
_JANITOR = """
end() {
    for child in $(cat /proc/"$1"/task/*/children); do end "$child"; done
    kill -s KILL -- "-$1"
}
while read -r line; do groups=$line; done
for group in $groups; do end "$group"; done
"""


class Leader(Protocol):
    """A process that leads its own process group."""

    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


def spawn(command: Sequence[str], env: Mapping[str, str], streams: Sequence[int]) -> Leader:
    stdin, stdout, stderr = streams
    return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, start_new_session=True)


def signal_family(leader: Leader, number: int) -> None:
    """Signal the leader's group and, on Linux, the groups that its descendants have created."""
    for pid in [leader.pid, *descendants(leader.pid)]:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, number)


def descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        with suppress(OSError):
            for listing in Path(f"/proc/{parent}/task").glob("*/children"):
                with suppress(OSError):
                    found += map(int, listing.read_text().split())
    return found[1:]


class Janitor:
    """A shell in its own session, which kills the process groups that remain when we end."""

    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def watch(self, leader: Leader) -> None:
        self._groups.add(leader.pid)
        self._send_groups()

    def end(self, leader: Leader) -> None:
        """Kill the group and wait, so that its locks and ports are free for the next process."""
        signal_family(leader, signal.SIGKILL)
        self._groups.discard(leader.pid)
        self._send_groups()
        leader.wait()

    def close(self) -> None:
        self._shell.communicate()

    def _send_groups(self) -> None:
        assert self._shell.stdin is not None
        with suppress(BrokenPipeError):
            self._shell.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")
