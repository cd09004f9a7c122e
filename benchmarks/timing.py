import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

REFERENCE = "delegate_check.conformance.multica.subjects"
HOST = "delegate_check.conformance.host.subjects"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_kilobytes: int
    output: str


def interleaved(jobs, rounds=7, repeats=10):
    """The median CPU seconds of each job. They take turns, so that a busy moment slows all alike."""
    times = {name: [] for name in jobs}
    for round_number in range(rounds + 1):
        for name, job in jobs.items():
            started = time.process_time()
            for _ in range(repeats):
                job()
            if round_number:  # The first round warms up.
                times[name].append((time.process_time() - started) / repeats)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def python(*arguments, cwd=None, env=None, exit_code=0):
    """What a whole process costs, with its children. The peak is that of the largest among them."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=cwd or folder, env=env, stdout=subprocess.PIPE)
        with process.stdout:
            output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == exit_code, (arguments, output[-2000:])
        return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, output)


def command(*arguments, **options):
    return python("-c", "from delegate_check.cli import main; main()", *arguments, **options)
