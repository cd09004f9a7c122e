import pytest

from benchmarks.caller_reports import REPORTS, planted
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options


@pytest.mark.parametrize("name", [name for name, report in REPORTS.items() if report.caught_by])
@pytest.mark.slow
def test_a_reported_fault_fails_the_gate(name, tmp_path):
    [subject] = load_subjects(planted(name, tmp_path))
    check = Check(subject, claims_for(subject), Options())
    check.observer.stops_at_first_failure = True
    row = check.row(REPORTS[name].caught_by)
    assert (row.status, row.level) == ("failed", "must"), row.message
