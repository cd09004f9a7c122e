"""Node subjects in virtual time, against the same subjects on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from delegate_check.harness.process_groups import descendants

EXAMPLES = Path(__file__).parents[1] / "examples"
_SAMPLE_SECONDS = 0.02


def _wants_a_core(pid):
    for process in (pid, *descendants(pid)):
        with suppress(OSError):
            for thread in Path(f"/proc/{process}/task").iterdir():
                if (thread / "stat").read_bytes().rpartition(b")")[2].split()[0] in (b"R", b"D"):
                    return True
    return False


def seconds_on_a_free_core(*arguments):
    """The CPU time of a `run`, plus the time in which all its processes slept. Other work adds to neither."""
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "delegate_check", "run", *arguments, "--jobs", "1", "--out", out]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, cwd=out)
        slept, sampled_at = 0.0, time.monotonic()
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(_SAMPLE_SECONDS)
            before, sampled_at = sampled_at, time.monotonic()
            slept += 0 if _wants_a_core(process.pid) else sampled_at - before
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    assert process.returncode in (0, 1), arguments
    cpu_seconds = ended[2].ru_utime + ended[2].ru_stime
    print(f"{' '.join(arguments)}: {cpu_seconds:.1f} s of CPU, {slept:.1f} s asleep", file=sys.stderr)
    return cpu_seconds + slept


def times_as_fast(example, *loopback_flags):
    subject = EXAMPLES / example
    if not shutil.which("node") or (subject.suffix == ".mjs" and not (subject.parent / "node_modules").exists()):
        return None
    on_loopback = seconds_on_a_free_core(str(subject), "--runtime", "loopback", *loopback_flags)
    return on_loopback / seconds_on_a_free_core(str(subject))
