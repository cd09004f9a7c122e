"""The executable that stands on PATH. It hands its streams to the harness, where the fake program runs.

Run as a script with only the standard library: `path_stub.py SOCKET NAME [ARGUMENT...]`.
"""

import json
import os
import signal
import socket
import sys


def main(address: str, *argv: str) -> int:
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect(address)
        socket.send_fds(harness, [b"\n"], [0, 1, 2])
        harness.sendall(json.dumps([argv, dict(os.environ), os.getcwd()]).encode() + b"\n")
        for trapped in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(trapped, lambda number, frame: harness.sendall(b"%d\n" % number))
        code = int(harness.makefile("rb").readline() or -signal.SIGKILL)
    if code < 0:
        if code != -signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
