"""Asks a real CLI whether it accepts a command line: it does if it gets as far as asking its model."""

import os
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from signal import SIGKILL

from delegate_check.conformance.sandbox.real_cli import RealCli

FILES = {"role.txt": "Be brief.", "sub/notes.txt": ""}
PATIENCE_SECONDS = 60


@contextmanager
def silent_model(asked):
    """It never answers, so no tool runs whatever the command line permits."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.set()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def scratch_cli(name, asked):
    """The working directory and the only variables that the program gets."""
    with silent_model(asked) as url, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        cli = RealCli(name, Path(scratch), f"{url}/v1", "key")
        cli.configure("fake/fake-model")
        for path, text in FILES.items():
            (cli.workspace / path).parent.mkdir(exist_ok=True)
            (cli.workspace / path).write_text(text)
        # The model refuses to be a proxy, so a request for any other host ends there.
        variables = {**cli.variables(), "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        yield {"cwd": cli.workspace, "env": variables, "stdin": subprocess.DEVNULL}


def real_answer(argv):
    asked = threading.Event()
    with scratch_cli(argv[0], asked) as place:
        silence = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(argv, start_new_session=True, **place, **silence)
        try:
            ended = any(asked.wait(0.02) or process.poll() is not None for _ in range(PATIENCE_SECONDS * 50))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, SIGKILL)
            process.wait()
    assert ended, f"{argv} neither asked its model nor ended"
    return "accepted" if asked.is_set() else "refused"


def options_in_help(command):
    """The first long name of each."""
    with scratch_cli(command[0], threading.Event()) as place:
        done = subprocess.run([*command, "--help"], capture_output=True, text=True, timeout=PATIENCE_SECONDS, **place)
    return re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", done.stdout + done.stderr, re.MULTILINE)
