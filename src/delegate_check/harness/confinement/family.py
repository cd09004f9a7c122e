"""Uses Linux's /proc to find out which processes and listening sockets descend from ours."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ..process_groups import descendants

HAS_PROC = os.path.exists("/proc/net/tcp")
_TABLES = {"tcp": ("tcp", "tcp6"), "udp": ("udp", "udp6")}
_LISTENING = b"0A"


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read()
    return b""


def _parent_and_group(pid: int | str) -> tuple[int, int] | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return (int(fields[1]), int(fields[2])) if fields else None


def group_of(pid: int) -> int:
    return (_parent_and_group(pid) or (0, 0))[1]


class ProcessTree:
    def __init__(self, ancestor: int) -> None:
        self._ancestor = ancestor
        self._holders: dict[object, tuple[str, str]] = {}
        """A cache: for each address that we were found to own, the descriptor's path in /proc and its link target."""

    def is_foreign(self, pid: int) -> bool:
        """Whether the process exists and does not descend from our ancestor."""
        while (found := _parent_and_group(pid)) and found[0] != self._ancestor:
            if not (pid := found[0]):
                return True
        return False

    def has_foreign_in(self, group: int) -> bool:
        if _parent_and_group(group):
            return self.is_foreign(group)
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()] if HAS_PROC else []
        return any(group_of(pid) == group and self.is_foreign(pid) for pid in pids)

    def owns(self, protocol: str, address: int | str) -> bool | None:
        """Whether our processes hold every listener on a port or abstract Unix address.
        None if there is no listener.
        """
        with suppress(KeyError, OSError):
            descriptor, socket = self._holders[protocol, address]
            if os.readlink(descriptor) == socket:
                return True
        wanted = {f"socket:[{inode.decode()}]" for inode in _listeners(protocol, address)}
        if not wanted:
            return None
        if any(socket in wanted for _, socket in _descriptors([self._ancestor])):
            return False  # The socket was there before us, and we have only inherited it.
        for descriptor, socket in _descriptors(descendants(self._ancestor)):
            if socket in wanted:
                wanted.remove(socket)
                if not wanted:
                    self._holders[protocol, address] = descriptor, socket
                    return True
        return False


def _descriptors(pids: list[int]) -> Iterator[tuple[str, str]]:
    for pid in pids:
        with suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    yield f"/proc/{pid}/fd/{number}", os.readlink(f"/proc/{pid}/fd/{number}")


def _listeners(protocol: str, address: int | str) -> Iterator[bytes]:
    """Yield the inodes of the sockets that listen on the address."""
    if isinstance(address, str):
        rows = (line.split(None, 7) for line in _read("/proc/net/unix").splitlines())
        yield from (row[6] for row in rows if row[7:] == [os.fsencode(address)] and row[5] == b"01")
        return
    ending = b":%04X" % address
    for table in _TABLES[protocol]:
        for row in (line.split() for line in _read(f"/proc/net/{table}").splitlines() if ending in line):
            if row[1].endswith(ending) and (protocol == "udp" or row[3] == _LISTENING):
                yield row[9]
