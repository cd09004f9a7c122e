"""Worker processes for `--jobs`."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def local_pool(jobs: int) -> Iterator[Executor | None]:
    """None for one job, which runs in this process."""
    if jobs == 1:
        yield None
        return
    pool = start_pool(jobs)
    try:
        yield pool
    finally:
        stop_pool(pool)


def start_pool(jobs: int) -> ProcessPoolExecutor:
    # Forking saves each worker its imports, and is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(jobs, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))


def stop_pool(pool: ProcessPoolExecutor) -> None:
    """Without waiting for work that nobody wants any more."""
    processes = list((pool._processes or {}).values())
    pool.shutdown(wait=False, cancel_futures=True)
    for process in processes:
        process.terminate()
    for process in processes:
        process.join()
