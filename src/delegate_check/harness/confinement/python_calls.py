"""The audit-hook layer of the confinement. It refuses what Python code tries, and can name the subject's line."""

import hashlib
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from .. import audit, own_modules
from ..locations import describe_here, importing_module, is_library, is_ours
from .rules import Change, Refusal, Rules, connection_refused

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGES: dict[str, tuple[tuple[int, int | None, Change], ...]] = {
    "os.mkdir": ((0, 2, "create"),),
    "os.remove": ((0, 1, "remove"),),
    "os.rmdir": ((0, 1, "remove"),),
    "os.rename": ((0, 2, "remove"), (1, 3, "replace")),
    "os.link": ((0, 2, "remove"), (1, 3, "create")),
    "os.symlink": ((1, 2, "create"),),
    "os.chmod": ((0, 2, "write"),),
    "os.chown": ((0, 3, "write"),),
    "os.utime": ((0, 3, "write"),),
    **dict.fromkeys(("os.truncate", "os.setxattr", "os.removexattr"), ((0, None, "write"),)),
}
"""For each path that an audit event changes: the index of its name, and of its folder's descriptor."""
_BYTECODE = "bytecode"


class PythonCalls:
    def __init__(self, rules: Rules, *, kernel_guards_files: bool) -> None:
        self._rules, self._pid, self._kernel_guards_files = rules, os.getpid(), kernel_guards_files
        self.made_on_import: dict[str, Mapping[str, Any]] = {}
        """The paths that were created during an import, each with the globals of the importing module."""
        audit.listen(["open"], self._on_open)
        audit.listen(_CHANGES, self._on_change)
        audit.listen(["shutil.rmtree"], self._on_removing_a_tree)
        audit.listen(["sqlite3.connect"], self._on_sqlite)
        audit.listen(["socket.connect", "socket.sendto", "socket.sendmsg"], self._on_connect)
        audit.listen(["socket.getaddrinfo"], self._on_look_up)
        audit.listen(["os.kill", "os.killpg"], self._on_signal)
        audit.listen(["subprocess.Popen", "os.exec", "os.posix_spawn"], self._on_start)
        SourceFileLoader.set_data = lambda loader, path, data, **mode: self._keep_bytecode(path, data)  # type: ignore[method-assign]

    def _note(self, refusal: Refusal) -> Refusal:
        refusal = replace(refusal, place=describe_here())
        if module := importing_module():
            is_own = own_modules.is_own(module["__name__"], module)
            refusal = replace(refusal, during="import" if is_own else "shared import")
        self._rules.note(refusal)
        return refusal

    def _enforce(self, refusal: Refusal | None) -> None:
        if refusal:
            message = f"delegate-check: {self._note(refusal)}" if refusal.action else os.strerror(refusal.number)
            raise OSError(refusal.number, message)

    def _changing(self, name: Any, folder: int | None, change: Change) -> Refusal | None:
        try:
            if isinstance(name, int):
                return None
            start = os.getcwd() if folder is None or folder < 0 else os.readlink(f"/proc/self/fd/{folder}")
            path = os.path.join(start, os.fsdecode(name))
            refusal = self._rules.changing(path, change)
        except (OSError, ValueError):
            return None
        if not refusal and change != "remove" and (module := importing_module()):
            self.made_on_import.setdefault(os.path.normpath(path), module)
        return refusal

    def _on_open(self, event: str, arguments: Sequence[Any]) -> None:
        name, mode, flags = arguments
        if flags & _WRITING and not isinstance(name, int):
            # The audit event omits the `dir_fd` of `os.open`, and without it a relative name cannot be resolved.
            may_have_folder = mode is None and not os.path.isabs(name)
            if not (may_have_folder and "'dir_fd'" in repr(sys._getframe(2).f_code.co_consts)):
                self._enforce(self._changing(name, None, "write"))

    def _on_change(self, event: str, arguments: Sequence[Any]) -> None:
        for name, folder, change in _CHANGES[event]:
            self._enforce(self._changing(arguments[name], None if folder is None else arguments[folder], change))

    def _on_removing_a_tree(self, event: str, arguments: Sequence[Any]) -> None:
        """Only record the refusal, since `ignore_errors` would not catch an error from here. Each file is refused."""
        if (refusal := self._changing(arguments[0], arguments[1], "remove")) and refusal.action:
            self._note(refusal)

    def _on_sqlite(self, event: str, arguments: Sequence[Any]) -> None:
        """If the kernel refuses write access, SQLite falls back to reading. That is allowed, so only record it."""
        name = os.fsdecode(arguments[0])
        if name.startswith("file:"):
            options = parse_qs((parts := urlsplit(name)).query)
            only_reads = options.get("mode", [""])[0] in ("ro", "memory") or "immutable" in options
            name = "" if only_reads else unquote(parts.path)
        if name not in ("", ":memory:") and (refusal := self._changing(name, None, "write")):
            if self._kernel_guards_files and os.path.exists(name):
                self._note(refusal)
            else:
                self._enforce(refusal)

    def _on_connect(self, event: str, arguments: Sequence[Any]) -> None:
        sock, address = arguments
        if address and sock.family == socket.AF_UNIX:
            path = os.fsdecode(address)
            is_abstract = path.startswith("\0")
            self._enforce(self._rules.connecting_locally(path.replace("\0", "@") if is_abstract else path))
        elif address and sock.family in (socket.AF_INET, socket.AF_INET6):
            protocol = "udp" if sock.type == socket.SOCK_DGRAM else "tcp"
            self._enforce(self._rules.connecting(os.fsdecode(address[0]), address[1], protocol))

    def _on_look_up(self, event: str, arguments: Sequence[Any]) -> None:
        """Refuse a host at its DNS look-up, while we still know its name."""
        host, port = os.fsdecode(arguments[0] or "").lower(), arguments[1]
        is_name = "." in host and host[-1].isalpha() and not host.endswith(".localhost") and ":" not in host
        if is_name and isinstance(port, int) and port and not self._rules.is_open(f"{host}:{port}"):
            self._enforce(None if host == socket.gethostname().lower() else connection_refused(host, port))

    def _on_signal(self, event: str, arguments: Sequence[Any]) -> None:
        target, number = arguments
        self._enforce(self._rules.signalling(self._pid, -target if event == "os.killpg" else target, int(number)))

    def _on_start(self, event: str, arguments: Sequence[Any]) -> None:
        if isinstance(arguments[0], int):
            return
        name = os.fsdecode(arguments[0])
        paths = [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path(arguments[-1])]
        if path := next((path for path in paths if os.access(path, os.X_OK)), None):
            self._enforce(self._rules.starting(os.path.abspath(path)))

    def _keep_bytecode(self, path: str, data: bytes) -> None:
        """Save bytecode for the supervisor to store, or a library without any would be compiled in every run."""
        if is_library(path) or is_ours(path):
            file = Path(self._rules.root, _BYTECODE, hashlib.sha256(os.fsencode(path)).hexdigest())
            with suppress(OSError):
                file.parent.mkdir(exist_ok=True)
                (part := file.with_suffix(f".{self._pid}")).write_bytes(os.fsencode(path) + b"\0" + data)
                part.rename(file.with_suffix(".whole"))


def store_bytecode(root: str) -> None:
    """Write the saved bytecode to its real place. This runs in the supervisor, which is not confined."""
    for file in Path(root, _BYTECODE).glob("*.whole"):
        with suppress(OSError):
            name, _, data = file.read_bytes().partition(b"\0")
            file.unlink()
            if (path := os.fsdecode(name)).endswith(".pyc"):
                SourceFileLoader("", "").set_data(path, data)
