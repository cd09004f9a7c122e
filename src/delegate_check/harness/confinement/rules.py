"""Decides what a subject may change, connect to, signal and start. All layers of the confinement ask here."""

import errno
import ipaddress
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from . import family

REAL_AGENTS = "real coding agents"
"""The permit to start real coding agents. All other permits are addresses."""
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm")
_OWN_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/self/", "/proc/thread-self/")
_AGENTS = re.compile(r"(codex|opencode|claude)(\.exe|\.js)?")
_COMPANION = re.compile(r"-journal|-wal|-shm|\.lock|\.tmp|\.[\d_-]+")
"""The suffixes that databases and rotating logs add to a file's name. Allowing the file allows these too."""
_SYSTEM_SOCKETS = ("/run/nscd/", "/run/systemd/", "/dev/log")
"""The C library tries these on its own, for name look-ups and logging, and works without them."""
_DNS_PORT = 53

Change = Literal["write", "create", "remove", "replace"]
"""The kinds of change to a path. Only `write` follows a symbolic link at its end."""


@dataclass(frozen=True)
class Refusal:
    action: str
    """What the subject tried, such as `change app.log`. If empty, the call fails but nothing is reported."""
    remedy: str = ""
    number: int = errno.EACCES
    place: str = ""
    during: Literal["run", "import", "shared import"] = "run"

    def __str__(self) -> str:
        where = f", in {self.place}" if self.place else ""
        return f"The subject tried to {self.action}{where}. That was refused. {self.remedy}"


def connection_refused(host: str, port: int | None = None) -> Refusal:
    address = host if port is None else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return Refusal(f"connect to {address}", f"`--allow-connect {address}` would allow it.")


@dataclass(frozen=True)
class Rules:
    root: str
    ancestor: int
    """The process from which all of the subject's processes descend."""
    writable: list[str] = field(default_factory=list)
    reachable: list[str] = field(default_factory=list)
    """`HOST:PORT`, both by name and by number, and the paths of Unix sockets."""
    shared_memory: list[str] = field(default_factory=list)
    """The names that other programs already had in /dev/shm."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @cached_property
    def _family(self) -> family.ProcessTree:
        return family.ProcessTree(self.ancestor)

    @property
    def journal(self) -> str:
        return f"{self.root}/refusals"

    def permit_file(self, permit: str) -> str:
        """Return the path of a marker file. While it exists, we have opened the confinement for this permit."""
        return f"{self.root}/permit {quote(permit, safe='')}"

    def note(self, refusal: Refusal) -> None:
        with suppress(OSError):
            descriptor = os.open(self.journal, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, json.dumps(asdict(refusal)).encode() + b"\n")
            finally:
                os.close(descriptor)

    def changing(self, path: str, change: Change) -> Refusal | None:
        """Check a change to an absolute path. A call that would fail anyway is let through, to get its usual error."""
        if path.startswith(_OWN_DESCRIPTORS):
            return None
        folder, name = os.path.split(path.rstrip("/") or "/")
        follows = change == "write" or name in (".", "..")
        path = os.path.realpath(path) if follows else os.path.join(os.path.realpath(folder), name)
        if _is_within(path, self.root) or self._is_opened(path, change) or path.startswith("/proc/"):
            return None
        if change == ("create" if os.path.lexists(path) else "remove"):
            return None
        if "__pycache__" in path.split("/"):
            return Refusal("")
        return Refusal(f"change {path}", f"`--allow-write {path}` would allow it.")

    def _is_opened(self, path: str, change: Change) -> bool:
        if path.startswith("/dev/shm/"):
            if path.split("/")[3] not in self.shared_memory:
                return True
        elif change == "write" and any(_is_within(path, device) for device in DEVICES):
            return True
        return any(
            _is_within(path, allowed)
            or (change == "create" and _is_within(allowed, path))
            or (path.startswith(allowed) and _COMPANION.fullmatch(path, len(allowed)) and not os.path.isdir(allowed))
            for allowed in self.writable
        )

    def connecting(self, host: str, port: int, protocol: str) -> Refusal | None:
        address: ipaddress.IPv4Address | ipaddress.IPv6Address | None = None
        with suppress(ValueError):
            address = ipaddress.ip_address("127.0.0.1" if host.lower() in ("", "localhost") else host)
            address = getattr(address, "ipv4_mapped", None) or address
        if self.is_open(f"{host.lower()}:{port}") or self.is_open(f"{address}:{port}"):
            return None
        if port == _DNS_PORT and any(not name[0].isdigit() for name in self.reachable if ":" in name):
            return None  # An allowed host's name has to be looked up.
        if address and (address.is_loopback or address.is_unspecified):
            owns = self._family.owns(protocol, port) if family.HAS_PROC else True
            if owns is not False:
                # Refuse even if no listener is visible, since the port may be forwarded to a container.
                return None if owns else Refusal("", number=errno.ECONNREFUSED)
        if port == _DNS_PORT:
            return Refusal("look up the name of another host", "`--allow-connect HOST:PORT` would allow it.")
        # The C library sorts a name's addresses by connecting to each on port 0, which sends nothing.
        return Refusal("") if port == 0 else connection_refused(host, port)

    def is_open(self, permit: str) -> bool:
        return permit in self.reachable or os.path.exists(self.permit_file(permit))

    def connecting_locally(self, path: str) -> Refusal | None:
        """Check a connection to a Unix socket. The path of an abstract one begins with `@`."""
        if path.startswith("@"):
            is_ours = self._family.owns("unix", path) is not False
            return None if is_ours else Refusal(f"connect to {path}", "It may reach only its own abstract sockets.")
        real = os.path.realpath(path)
        if _is_within(real, self.root) or self.is_open(real) or not os.path.exists(real):
            return None
        if any(_is_within(real, allowed) for allowed in self.writable):
            return None
        return Refusal("") if real.startswith(_SYSTEM_SOCKETS) else connection_refused(real)

    def signalling(self, sender: int, target: int, number: int) -> Refusal | None:
        """Check a signal. `target` is as for `kill`. Signal 0 only tests whether a process exists, so it is allowed."""
        if not number:
            return None
        if target > 0:
            is_refused, whom = self._family.is_foreign(target), f"process {target}"
        else:
            is_refused = target == -1 or self._family.has_foreign_in(-target or family.group_of(sender))
            whom = {0: "its own process group", -1: "every process"}.get(target, f"the process group {-target}")
        remedy = "It may signal only processes that it started."
        return Refusal(f"send signal {number} to {whom}", remedy, errno.EPERM) if is_refused else None

    def starting(self, path: str) -> Refusal | None:
        """Refuse to start a real coding agent, which would really do the task, on the user's account."""
        real = os.path.realpath(path)
        name = next((found[1] for one in (path, real) if (found := _AGENTS.fullmatch(os.path.basename(one)))), None)
        if not name or _is_within(real, self.root) or not os.path.isfile(real) or self.is_open(REAL_AGENTS):
            return None
        remedy = f"Start it as `{name}`, which finds our fake on PATH. Only `--real-clis` runs the real one."
        return Refusal(f"start the real {name}, {path}", remedy)


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")
