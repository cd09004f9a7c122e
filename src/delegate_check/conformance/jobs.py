"""The one pool of jobs. Each of its processes takes a job at a time, and one that dies takes only that job with it."""

import atexit
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from traceback import format_exc
from typing import Any, NoReturn

from delegate_check.scenarios.documents import BadInput

_CONNECT_SECONDS = 10
_CLEAN_UP_SECONDS = 5
_on_dask = threading.local()


class JobDied(BadInput):
    pass


class _Process:
    def __init__(self, *, fork: bool, folder: str | None = None) -> None:
        ours, theirs = socket.socketpair()
        # A forked process saves its imports. A fresh one shares nothing with ours, and has a fixed hash seed.
        if not fork:
            command = [sys.executable, "-m", __name__, str(theirs.fileno())]
            variables = {**os.environ, "PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            self._started = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env=variables,
                process_group=0,
            )
        self.pid = os.fork() if fork else self._started.pid
        if self.pid == 0:
            os.setpgid(0, 0)
            atexit._clear()
            ours.close()
            _serve(theirs)
        theirs.close()
        self._socket, self._line, self.ended = ours, ours.makefile("rwb"), False

    def run(self, job: Callable[[], Any]) -> Any:
        try:
            pickle.dump(job, self._line)
            self._line.flush()
            answer = pickle.load(self._line)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.end()
            raise JobDied("The subject ended the process that was checking it, by exiting or by crashing.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def end(self) -> None:
        if self.ended:
            return
        self.ended = True
        with suppress(OSError):
            os.kill(self.pid, signal.SIGTERM)
            deadline = time.monotonic() + _CLEAN_UP_SECONDS
            while not os.waitpid(self.pid, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(self.pid, signal.SIGKILL)
                time.sleep(0.005)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()
            self._line.close()


class Jobs(Executor):
    def __init__(self, count: int, *, fresh: bool = False) -> None:
        self._processes = [_Process(fork=not fresh and sys.platform == "linux") for _ in range(count)]
        self._idle: SimpleQueue[int] = SimpleQueue()
        for number in range(count):
            self._idle.put(number)
        self._threads = ThreadPoolExecutor(count)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return self._threads.submit(self._run, partial(function, *arguments, **named))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Without waiting for work that nobody wants any more."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.end()

    def _run(self, job: Callable[[], Any]) -> Any:
        number = self._idle.get()
        try:
            if self._processes[number].ended:
                self._processes[number] = _Process(fork=False)  # There are threads by now.
            return self._processes[number].run(job)
        finally:
            self._idle.put(number)


@contextmanager
def dask_jobs(address: str) -> Iterator[tuple[Callable[..., Future[Any]], int]]:
    """A `submit`, and how many jobs can run at once."""
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--scheduler needs Dask: pip install 'delegate-check[dask]'.") from None
    client: Any = Client
    try:
        client = client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise BadInput(f"The Dask scheduler at {address} has no workers.")
        yield partial(client.get_executor(pure=False).submit, _run_beside_dask, uuid.uuid4().hex, os.getcwd()), threads


def _run_beside_dask(command: str, folder: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A simulation replaces its process's clocks, which Dask could not bear. No process serves two commands."""
    served, process = vars(_on_dask).get("process", ("", None))
    if process is None or process.ended or served != command:
        if process:
            process.end()
        process = _Process(fork=False, folder=folder if os.path.isdir(folder) else None)
        _on_dask.process = command, process
    return process.run(partial(function, *arguments))


def _serve(connection: socket.socket) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(50_000)
    try:
        line = connection.makefile("rwb")
        while True:
            job = pickle.load(line)
            try:
                answer = job()
            except BadInput as error:
                answer = error
            except Exception:
                answer = RuntimeError(f"In a job: {format_exc()}")
            sys.stdout.flush()
            pickle.dump(answer, line)
            line.flush()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        atexit._run_exitfuncs()
        os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
