"""Whole suites and whole commands."""

import asyncio
import gc
import statistics
import time
from unittest import mock

from delegate_check.engine.catalog.sources import find_subject
from delegate_check.engine.exploration.batches import explore_batch
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.engine.verdicts.observing import Observer
from delegate_check.harness.kernel import current_process
from delegate_check.scenarios.stage import Options

from .timing import REFERENCE, command, python


def exploring_against_its_subject(source):
    """The subject's share is the CPU of all that its event loops ran: its code, its client and their socket calls."""
    subject = find_subject(source)
    observer = Observer(subject, claims_for(subject), Options())
    explore_batch(observer, 0, 10)
    gc.freeze()
    run_callback, spent = asyncio.Handle._run, [0.0]

    def timed(handle):
        started, is_subjects = time.thread_time(), current_process().name != "harness"
        run_callback(handle)
        spent[0] += (time.thread_time() - started) * is_subjects

    with mock.patch.object(asyncio.Handle, "_run", timed):
        started = time.process_time()
        for first_run in (0, 50):
            explore_batch(observer, first_run, 50)
        return (time.process_time() - started) / spent[0]


def importing_httpx_and_pydantic():
    """The unit in which commands are given, since an adapter's own tests pay that much to start."""
    return statistics.median(python("-c", "import httpx; from pydantic import BaseModel").cpu_seconds for _ in range(7))


def two_jobs_against_one():
    one, two = (command("explore", REFERENCE, "--runs", "1000", "--jobs", jobs).seconds for jobs in "12")
    return one / two


def memory_after_ten_times_the_runs():
    few, many = (
        command("explore", REFERENCE, "--runs", runs, "--jobs", "1").peak_kilobytes for runs in ("200", "2000")
    )
    return many / few
