"""Syncs that are built differently from the reference get the verdicts that they deserve."""

from pathlib import Path

import pytest

from delegate_check.engine.catalog.suites import claims_of

PLAIN_HOST = Path(__file__).parents[2] / "subjects" / "plain_host_subject.py"
LIMITS_OF_THE_PLAIN_DESIGN = {"sync.backlog-progresses", "sync.delete-during-paging", "sync.late-commit"}
HOLLOW = """
from types import SimpleNamespace
from delegate_check import host

def hook(*arguments):
    {body}

@host(executors={{}})
def subject(world):
    return SimpleNamespace(**dict.fromkeys(["sync", "topics", "cursor", "seed_cursor", "review", "converge"], hook))
"""


@pytest.mark.parametrize("claim", claims_of("sync"), ids=lambda claim: claim.id)
@pytest.mark.slow
def test_the_plain_host_fails_only_the_limits_of_its_design(verdicts, claim):
    row = verdicts(PLAIN_HOST, claim.id)[claim.id]
    if claim.id in LIMITS_OF_THE_PLAIN_DESIGN:
        assert (row.status, row.level) == ("failed", "should")
    else:
        assert row.status == "passed", row.message


@pytest.mark.parametrize("body", ["return []", "raise RuntimeError('no')"], ids=["does nothing", "always raises"])
@pytest.mark.slow
def test_a_hollow_sync_passes_nothing(verdicts, tmp_path, body):
    path = tmp_path / "hollow.py"
    path.write_text(HOLLOW.format(body=body))
    rows = verdicts(path, "sync.*")
    assert {row.id: row.status for row in rows.values() if row.status in ("passed", "error")} == {}
    assert rows["sync.keeps-source"].status == "failed"
