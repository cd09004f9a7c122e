"""Today's code against an earlier release, which is taken from git."""

import json
import os
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .timing import command, python

RELEASE = "ff69852"
ROOT = Path(__file__).parents[1]
ROUNDS = 5


@contextmanager
def both_versions():
    """The variables with which Python imports the release, and those for today's code."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        sources = [Path(folder, "src"), ROOT / "src"]
        python("-m", "compileall", "-q", *sources)
        yield [os.environ | {"PYTHONPATH": str(source)} for source in sources]


def times_as_fast(*arguments):
    """Of a whole command with one job. The versions take turns, so that a busy moment slows both alike."""
    with both_versions() as versions:
        rounds = [[command(*arguments, "--jobs", "1", env=env).cpu_seconds for env in versions] for _ in range(ROUNDS)]
    return statistics.median(old / new for old, new in rounds)


def finding_the_median_flaw():
    with both_versions() as versions:
        old, new = (json.loads(python("-P", ROOT / "benchmarks/finding.py", env=env).output) for env in versions)
    both = [key for key in old if old[key] and new.get(key)]
    return statistics.median(old[key] for key in both) / statistics.median(new[key] for key in both)
