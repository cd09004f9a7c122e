"""Runs one reproduction, inside the namespaces that the runner made: `python -m field.kit FILE FUNCTION FOLDER`."""

import fcntl
import json
import os
import runpy
import socket
import struct
import sys

from . import calling

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1

if os.getpid() != 1:
    sys.exit("Use `python -m field reproduce`, which isolates the program first.")
if os.getuid() == 0:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    # Claude Code refuses some of its options to root.
    os.execvp("unshare", ["unshare", "--map-user=1000", "--map-group=1000", *sys.orig_argv])

path, name, folder = sys.argv[1:]
os.chdir(folder)
try:
    runpy.run_path(path)[name]()
except Exception:
    print(*calling.outcomes, sep="\n", file=sys.stderr)
    raise
last = calling.outcomes[-1]
print(json.dumps({"against": last.against, "seen": str(last)}))
