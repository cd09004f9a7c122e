"""The executable that stands on PATH. It hands its streams to the harness, where the fake program runs.

Run as a script with only the standard library: `path_stub.py SOCKET NAME [ARGUMENT...]`.
"""

import json
import os
import signal
import socket
import sys
from contextlib import suppress

NOT_OURS = b"not ours\n"
"""The answer to a package runner, such as `npx`, that is asked for something other than a coding agent."""
FORK = b"fork\n"
"""From the harness, before the exit code: leave a process behind that holds the streams open."""
PING, PONG = b"ping\n", b"pong\n"
"""The stub reports every signal that it was sent before it answers."""


def _leave_grandchild(harness: socket.socket) -> None:
    """It ends when it is signalled, or when the harness closes the connection at the end of its run."""
    if os.fork() == 0:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        address = harness.getpeername()
        os.close(harness.detach())
        with socket.socket(socket.AF_UNIX) as waiting:
            waiting.connect(address)
            waiting.recv(1)
        os._exit(0)


def main(address: str, *argv: str) -> int:
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect(address)
        socket.send_fds(harness, [b"\n"], [0, 1, 2])
        harness.sendall(json.dumps([argv, dict(os.environ), os.getcwd()]).encode() + b"\n")
        for trapped in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(trapped, lambda number, frame: harness.sendall(b"%d\n" % number))
        orders = harness.makefile("rb")
        while (line := orders.readline()) in (FORK, PING):
            if line == FORK:
                _leave_grandchild(harness)
            else:
                with suppress(BrokenPipeError):  # The program has ended meanwhile.
                    harness.sendall(PONG)
    if line == NOT_OURS:
        return run_the_real_one(argv, os.path.dirname(address))
    code = int(line or -signal.SIGKILL)
    if code < 0:
        if code != -signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    return code


def run_the_real_one(argv: tuple[str, ...], our_folder: str) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for folder in os.get_exec_path():
        if folder != our_folder and os.access(path := os.path.join(folder, argv[0]), os.X_OK):
            os.execv(path, [path, *argv[1:]])
    print(f"{argv[0]}: command not found", file=sys.stderr)
    return 127


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
