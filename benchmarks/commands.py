"""Whole suites and whole commands."""

import gc
import statistics
import time

from delegate_check.conformance.catalog.sources import find_subject
from delegate_check.conformance.verdicts.checking import Check, claims_for
from delegate_check.scenarios.stage import Options

from .timing import REFERENCE, command, python


def claims_against_simulated_time():
    subject = find_subject(REFERENCE)
    ratios = []
    for _ in range(4):
        check = Check(subject, claims_for(subject), Options())
        started = time.process_time()
        rows = check.run(set(check.claims))
        ratios.append(sum(row.simulated_seconds for row in rows) / (time.process_time() - started))
        gc.collect()
        gc.freeze()
    return statistics.median(ratios[1:])


def against(ours, theirs, rounds):
    return statistics.median(ours().cpu_seconds / theirs().cpu_seconds for _ in range(rounds))


def run_against_imports():
    return against(lambda: command("run", REFERENCE), lambda: python("-c", "import httpx, pydantic"), 5)


def help_against_python():
    return against(lambda: command("--help"), lambda: python("-c", "pass"), 11)


def two_jobs_against_one():
    one, two = (command("explore", REFERENCE, "--runs", "2000", "--jobs", jobs).seconds for jobs in "12")
    return one / two


def memory_after_ten_times_the_runs():
    few, many = (command("explore", REFERENCE, "--runs", runs).peak_kilobytes for runs in ("2000", "20000"))
    return many / few
