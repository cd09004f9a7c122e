"""Where batches run. Each thread, local or on Dask, keeps one child process and hands it a job at a time.

A simulation replaces its process's clocks, which a Dask worker could not bear, and a child that dies takes only its
own job with it.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

_children: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}
_CONNECT_SECONDS = 10


class WorkerDied(Exception):
    pass


@dataclass(frozen=True)
class Job:
    function: str
    """Its name in `batches`."""
    source: str
    options: Options
    arguments: tuple[Any, ...]
    folder: str
    campaign: str
    """A child serves one campaign, so that on a long-lived cluster it never runs yesterday's subject."""


def run_in_child(job: Job) -> Any:
    campaign, child = _children.get(threading.get_ident(), ("", None))
    if child is None or child.poll() is not None or campaign != job.campaign:
        if child is not None:
            _end(child)
        child = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=job.folder if os.path.isdir(job.folder) else None,
            env={**os.environ, "PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
        _children[threading.get_ident()] = job.campaign, child
    assert child.stdin is not None and child.stdout is not None
    try:
        pickle.dump(job, child.stdin)
        child.stdin.flush()
        answer = pickle.load(child.stdout)
    except (OSError, EOFError, ValueError, pickle.UnpicklingError):
        _end(child)
        raise WorkerDied(f"exit code {child.returncode}") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


@contextmanager
def open_workers(jobs: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor for `run_in_child`, and how many jobs it can run at once."""
    if scheduler is not None:
        with _dask(scheduler) as cluster:
            yield cluster
        return
    threads = ThreadPoolExecutor(jobs)
    try:
        yield threads, jobs
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        while _children:
            _end(_children.popitem()[1][1])


@contextmanager
def _dask(address: str) -> Iterator[tuple[Executor, int]]:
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
        threads = sum(client.nthreads().values())
        if not threads:
            raise BadInput(f"The Dask scheduler at {address} has no workers.")
        yield client.get_executor(pure=False), threads


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    for pipe in (child.stdin, child.stdout):
        with suppress(OSError):
            pipe.close()  # type: ignore[union-attr]


def _serve_jobs() -> None:
    import gc

    jobs, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(0, 1)
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(tempfile.gettempdir(), f"delegate-check-{os.getuid()}")
    gc.set_threshold(50_000)
    from ..sources import find_subject
    from . import batches

    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(jobs)
            try:
                answer = getattr(batches, job.function)(find_subject(job.source), job.options, *job.arguments)
            except BadInput as error:
                answer = error
            except Exception as error:
                answer = RuntimeError(f"{type(error).__name__} in an exploring worker: {error}")
            pickle.dump(answer, answers)
            answers.flush()
            gc.collect()
            if not gc.get_freeze_count():
                gc.freeze()  # What the imports made never has to be searched again.
    os._exit(0)


if __name__ == "__main__":
    _serve_jobs()
