import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from delegate_check.engine.catalog.sources import driver_source
from delegate_check.engine.jobs import Jobs
from delegate_check.engine.verdicts.checking import JobSpec, matrices_of
from delegate_check.engine.verdicts.claims import matching
from delegate_check.harness.confinement.openings import Openings
from delegate_check.scenarios.stage import Options


@pytest.fixture
def check(tmp_path):
    """Gives the rows of the claims that match, by id. A list is a driver's command, which may write in `tmp_path`."""
    openings = Openings(allow_write=(str(tmp_path),))

    def check(source, *globs, runtime="loopback", jobs=1):
        source = driver_source(shlex.join(source)) if isinstance(source, list) else str(source)
        with Jobs(jobs, openings) as pool:
            [matrix], _ = matrices_of(JobSpec(source, Options(runtime=runtime, openings=openings)), pool)
            selected = matching(globs, matrix.claims)
            rows = matrix.run(selected)
        return {row.id: row for row in rows if row.id in selected}

    return check


class Scripted:
    def __init__(self, folder):
        self.folder = folder

    def command(self, method, code):
        script = Path(__file__).with_name("scripted_driver.py")
        return [sys.executable, "-SI", str(script), str(self.folder), method, code]

    def pids(self):
        notes = self.folder / "pids"
        return [int(pid) for pid in notes.read_text().split()] if notes.exists() else []

    def survivors(self, also=()):
        """SIGKILL takes a moment. A zombie has ended, whoever has yet to reap it."""
        deadline = time.monotonic() + 10
        while True:
            pids = ",".join(map(str, [os.getpid(), *self.pids(), *also]))
            listed = subprocess.run(["ps", "-o", "pid=,stat=", "-p", pids], capture_output=True, text=True, check=True)
            alive = {int(pid) for pid, state in map(str.split, listed.stdout.splitlines()) if state[0] != "Z"}
            if alive == {os.getpid()} or time.monotonic() > deadline:
                return alive - {os.getpid()}
            time.sleep(0.05)


@pytest.fixture
def scripted(tmp_path):
    return Scripted(tmp_path)
