import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from delegate_check.engine.catalog.sources import find_subject
from delegate_check.engine.verdicts.checking import Check, read_own_scenarios
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.harness import loopback
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
SUBJECTS = HERE / "python_subjects.py"
REFERENCE = "delegate_check.conformance.multica.subjects"


def verdicts(rows):
    return {claim: (row.status, row.reason) for claim, row in rows.items()}


@pytest.mark.parametrize(
    ("source", "claim", "status"),
    [
        (REFERENCE, "executor.crash-then-retry", "passed"),
        (REFERENCE, "executor.unconfigured-is-closed", "passed"),
        (HERE / "flawed_twin.py", "executor.concurrent-operations", "not_run"),
        (HERE / "flawed_twin.py", "executor.transport-errors-are-structured", "failed"),
        (f"{SUBJECTS}:caching", "executor.status-follows-remote", "passed"),
        (f"{SUBJECTS}:logging_to_its_own_handler", "executor.no-secret-leak", "failed"),
        (f"{SUBJECTS}:printing", "executor.shape", "passed"),
    ],
    ids=lambda value: Path(str(value)).name,
)
def test_both_runtimes_agree(check, source, claim, status):
    real = check(source, claim)
    assert verdicts(real) == verdicts(check(source, claim, runtime="simulated")) and real[claim].status == status


def test_each_worker_imports_the_subject_anew(check):
    [row] = check(f"{SUBJECTS}:named_at_import", "executor.shape").values()
    assert row.message.startswith("The key or the capabilities changed")


def test_a_worker_that_dies_shows_its_code_and_last_output(check):
    with pytest.raises(BadInput, match=r"(?s)exited with code 7 before it answered `start`.*out of memory"):
        check(f"{SUBJECTS}:dying", "executor.shape")


def row_of(source, steps, folder):
    scenario = folder / "own.yaml"
    scenario.write_text(f"format: 1\nid: own\nsteps: [{steps}]")
    subject = find_subject(source)
    return Check(subject, claims_for(subject, read_own_scenarios([scenario])), Options(runtime="loopback")).row("own")


def test_a_long_rest_after_a_fault_is_no_failure(monkeypatch, tmp_path):
    monkeypatch.setenv("DELEGATE_CHECK_CALL_SECONDS", "4")
    steps = "fault: {kind: reset, when: create}, dispatch: {operation: a}"
    row = row_of(f"{SUBJECTS}:resting_after_a_fault", steps, tmp_path)
    assert row.reason == "not_exercised" and "--slow" in row.message


def test_a_paused_worker_does_nothing_until_it_resumes(tmp_path):
    # The last step fails, so that the row has a timeline.
    steps = "dispatch: {operation: a}, pause: {seconds: 0.5}, status: {operation: a}, expect: {work_items: 0}"
    *_, call, resumed, request, reply = row_of(REFERENCE, steps, tmp_path).timeline
    assert (call.kind, resumed.text, request.kind, reply.kind) == ("call", "process resumed", "request", "reply")


def test_workers_also_start_where_forking_is_unsafe(check, monkeypatch):
    monkeypatch.setattr(loopback, "sys", SimpleNamespace(platform="darwin"))
    [row] = check(REFERENCE, "executor.handle-binds-operation").values()
    assert row.status == "passed"


def test_jobs_have_fork_servers_of_their_own(check):
    rows = check(REFERENCE, "executor.handle-binds-*", "executor.metadata-*", "executor.shape", jobs=2)
    assert [row.status for row in rows.values()] == ["passed"] * 3


def test_runs_leave_no_descriptor_open(check):
    check(REFERENCE, "executor.shape")
    before = os.listdir("/dev/fd")
    check(REFERENCE, "executor.retry-creates-no-duplicate")
    assert len(os.listdir("/dev/fd")) <= len(before)
