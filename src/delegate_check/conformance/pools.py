"""Worker processes for `--jobs`."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from delegate_check.scenarios.documents import BadInput


@contextmanager
def local_pool(jobs: int) -> Iterator[Executor | None]:
    """None for one job, which runs in this process."""
    if jobs == 1:
        yield None
        return
    pool = start_pool(jobs)
    try:
        yield pool
    except BrokenProcessPool:
        cause = "it ran out of memory, was killed, or crashed in native code"
        raise BadInput(f"A worker process died: {cause}. Run with --jobs 1 to see where.") from None
    finally:
        stop_pool(pool)


def start_pool(jobs: int) -> ProcessPoolExecutor:
    # Forking saves each worker its imports, and is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(jobs, context, _depend_on_parent)


def _depend_on_parent() -> None:
    """The parent handles Ctrl-C. If it is killed instead, its workers must not wait for ever."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def stop_pool(pool: ProcessPoolExecutor) -> None:
    """Without waiting for work that nobody wants any more."""
    processes = list((pool._processes or {}).values())
    pool.shutdown(wait=False, cancel_futures=True)
    for process in processes:
        process.terminate()
    for process in processes:
        process.join()
