from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/own_backend"
SUBJECT = """
import sys
sys.path.append({folder!r})
from jobs_adapter import JobsExecutor
from jobs_backend import JobsBackend
from delegate_check import one_call
from delegate_check.references.one_call import Waiter


class WithoutToken(JobsBackend):
    def settings(self):
        return {{"password": super().settings()["token"]}}


@one_call(backend=WithoutToken, env={{"JOBS_URL": "{{jobs.url}}", "JOBS_TOKEN": "{{jobs.password}}"}})
async def starts_two(world, task):
    waiter = Waiter(JobsExecutor())
    if {twice}:
        await waiter.start(task, None)
    return await waiter.ask(task, {{}})
"""


def subject(tmp_path, twice):
    (tmp_path / f"twice_{twice}.py").write_text(SUBJECT.format(folder=str(EXAMPLE), twice=twice))
    return tmp_path / f"twice_{twice}.py"


@pytest.mark.parametrize("claim", ["executor.no-secret-leak", "one_call.cancel-stops-work"])
def test_what_a_backend_cannot_show_is_not_passed(verdicts, tmp_path, claim):
    assert verdicts(subject(tmp_path, False), claim)[claim].reason == "not_applicable"


def test_a_second_start_fails_a_must_although_the_backend_shows_no_activity(verdicts, tmp_path):
    [row] = verdicts(subject(tmp_path, True), "one_call.no-second-start").values()
    assert (row.status, row.level) == ("failed", "must")
