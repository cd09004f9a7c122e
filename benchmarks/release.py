"""Today's code against the first release, which is taken from git."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

RELEASE = "3604069"
ROOT = Path(__file__).parents[1]


@contextmanager
def both_versions():
    """Gives a function that runs Python on each, and yields its output, its folder and its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)

        def run(*arguments):
            for source in (Path(folder, "src"), ROOT / "src"):
                before, variables = (
                    resource.getrusage(resource.RUSAGE_CHILDREN),
                    os.environ | {"PYTHONPATH": str(source)},
                )
                printed = subprocess.check_output([sys.executable, "-P", *arguments], cwd=folder, env=variables)
                yield printed, Path(folder), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

        yield run


def host_scenarios_a_second():
    """Each version's own host and sync claims on its reference, with start-up."""
    rates = []
    with both_versions() as run:
        for _, folder, seconds in run(
            "-m", "delegate_check", "run", "delegate_check.conformance.host.subjects", "--jobs", "1"
        ):
            rows = json.loads((folder / "evidence/evidence.json").read_text())["claims"]
            rates.append(sum(int(row["evidence"].partition(" ")[0] or 0) for row in rows) / seconds)
    return rates[1] / rates[0]


def finding_the_median_flaw():
    with both_versions() as run:
        old, new = (json.loads(printed) for printed, _, _ in run(str(ROOT / "benchmarks/finding.py")))
    both = [key for key in old if old[key] and new.get(key)]
    return statistics.median(old[key] for key in both) / statistics.median(new[key] for key in both)
