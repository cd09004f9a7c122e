"""Landlock: the kernel refuses writes and signals outside the confinement, for this process and all that it starts."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_MAKE_REMOVE_AND_MOVE = sum(1 << bit for bit in range(4, 14))
_SCOPE_SIGNALS = 1 << 1
_MOVES_SINCE, _TRUNCATE_SINCE, _SCOPES_SINCE = 2, 3, 6

libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    return int(libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _GET_VERSION)) if sys.platform == "linux" else 0


def forbid_new_privileges() -> None:
    """Set no_new_privs, without which only root may confine itself."""
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def restrict(writable: Iterable[str]) -> bool:
    """Return False if the kernel cannot. Landlock version 1 is not used: it refuses every move between folders."""
    if (abi := version()) < _MOVES_SINCE:
        return False
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= _TRUNCATE_SINCE else 0)
    handled = on_files | _MAKE_REMOVE_AND_MOVE
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SIGNALS if abi >= _SCOPES_SINCE else 0)
    if (ruleset := libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)) < 0:
        return False
    try:
        for path in filter(os.path.exists, writable):
            descriptor = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", handled if os.path.isdir(path) else on_files, descriptor)
            libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(descriptor)
        forbid_new_privileges()
        return not libc.syscall(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
