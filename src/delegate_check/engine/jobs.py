"""The process pool in which subjects run.

Each process takes one job at a time, and supervises a confined child that does the work.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import LifoQueue
from traceback import format_exc
from typing import Any, NoReturn

from delegate_check.harness.confinement import inside
from delegate_check.harness.confinement.openings import NO_OPENINGS, Openings
from delegate_check.harness.supervisor import Died, Supervisor
from delegate_check.harness.watchdog import watchdog_seconds
from delegate_check.harness.workers import DriverError
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.runner import full_folder_error
from delegate_check.scenarios.timeline import Scrubber

_CONNECT_SECONDS = 10
_MAX_BY_DEFAULT = 32
_on_dask = threading.local()


class JobDied(BadInput):
    pass


class _Process:
    def __init__(
        self, openings: Openings, *, fork: bool, shows_import_output: bool = False, folder: str | None = None
    ) -> None:
        """Only one process shows what the subject prints on import, since all would print the same."""
        self._socket, theirs = socket.socketpair()
        # Forking saves the time of imports. A fresh process shares nothing with ours, and has a fixed hash seed.
        if not fork:
            command = [
                sys.executable,
                "-P",
                "-m",
                __name__,
                str(theirs.fileno()),
                "show" if shows_import_output else "",
            ]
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
            self._socket.close()
            _serve(theirs.detach(), shows_import_output)
        theirs.close()
        self._openings = openings
        self._fork, self._line, self.ended = fork, Connection(os.dup(self._socket.fileno())), False

    def run(self, job: Callable[[], Any]) -> Any:
        try:
            self._line.send((self._openings, pickle.dumps(job)))
            while isinstance(answer := self._line.recv(), inside.Question):
                self._line.send_bytes(answer.answer())
        except (OSError, EOFError):
            self.hang_up()
            raise JobDied("A process that was checking the subject was killed.") from None
        if isinstance(answer, Exception):
            raise JobDied(str(answer)) if isinstance(answer, Died) else answer
        return answer

    def hang_up(self) -> None:
        """Close the connection. The process then ends its child and cleans up, as it does if we are killed."""
        self.ended = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def end(self) -> None:
        self.hang_up()
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0) if self._fork else self._started.wait()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Jobs(Executor):
    def __init__(self, count: int | None, openings: Openings = NO_OPENINGS, *, fresh: bool = False) -> None:
        """Start `count` processes, by default one per core."""
        self.count = count = count or min(_usable_cores(), _MAX_BY_DEFAULT)
        try:
            watchdog_seconds()
        except DriverError as error:
            raise BadInput(str(error)) from None
        fork = not fresh and sys.platform == "linux"
        self._processes = [_Process(openings, fork=fork, shows_import_output=number == 0) for number in range(count)]
        self._openings, self._is_shut_down = openings, False
        # Reuse the process that worked last: it already has the subject imported.
        self._idle: LifoQueue[int] = LifoQueue()
        for number in reversed(range(count)):
            self._idle.put(number)
        self._threads = ThreadPoolExecutor(count)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return self._threads.submit(self._run, partial(function, *arguments, **named))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once, without waiting for unfinished jobs."""
        self._is_shut_down = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.hang_up()
        for process in self._processes:
            process.end()

    def _run(self, job: Callable[[], Any]) -> Any:
        number = self._idle.get()
        try:
            if self._processes[number].ended and not self._is_shut_down:
                self._processes[number].end()
                # Forking is unsafe now that there are threads.
                self._processes[number] = _Process(self._openings, fork=False)
            return self._processes[number].run(job)
        finally:
            self._idle.put(number)


@contextmanager
def dask_jobs(address: str, openings: Openings = NO_OPENINGS) -> Iterator[tuple[Callable[..., Future[Any]], int]]:
    """Yield a `submit` function for a Dask cluster, and how many jobs can run at once."""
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
        submit = client.get_executor(pure=False).submit
        yield partial(submit, _run_beside_dask, uuid.uuid4().hex, os.getcwd(), openings), threads


def _run_beside_dask(
    command: str, folder: str, openings: Openings, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Run the job in a helper process, since a simulation replaces the clocks and that would break Dask.

    Each command gets new helper processes.
    """
    served, process = vars(_on_dask).get("process", ("", None))
    if process is None or process.ended or served != command:
        if process:
            process.end()
        process = _Process(openings, fork=False, folder=folder if os.path.isdir(folder) else None)
        _on_dask.process = command, process
    return process.run(partial(function, *arguments))


def _serve(descriptor: int, shows_import_output: bool) -> NoReturn:
    line = Connection(descriptor)
    supervisor = Supervisor(_answer, line=line, shows_import_output=shows_import_output)
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        while True:
            try:
                line.send_bytes(supervisor.run(line.recv_bytes()))
            except Died as death:
                line.send(death)
    finally:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            supervisor.close()
        finally:
            os._exit(0)


def _answer(job: bytes) -> bytes:
    try:
        openings, work = pickle.loads(job)
        inside.confine(openings)  # Confine first: unpickling the work may import the user's code.
        return pickle.dumps(pickle.loads(work)())
    except BadInput as error:
        return pickle.dumps(BadInput(Scrubber(())(str(error))))
    except Exception as error:
        return pickle.dumps(full_folder_error(error) or RuntimeError(Scrubber(())(f"In a job: {format_exc()}")))


if __name__ == "__main__":
    _serve(int(sys.argv[1]), bool(sys.argv[2]))
