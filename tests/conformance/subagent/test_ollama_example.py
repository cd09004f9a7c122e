"""The example that speaks Ollama's generate API keeps its promises."""

from pathlib import Path

from delegate_check.conformance.subagent.declaration import PROMISES
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

EXAMPLE = Path(__file__).parents[3] / "examples" / "ollama_text" / "subject.py"


def test_it_passes_every_claim_that_it_promises():
    [subject] = load_subjects(str(EXAMPLE))
    check = Check(subject, claims_for(subject), Options())
    rows = {name: check.row(f"subagent.{name}") for name in PROMISES}
    promised = {name: row for name, row in rows.items() if row.reason != "not_promised"}
    assert {name: row.message for name, row in promised.items() if row.status != "passed"} == {}
    assert len(promised) == 13
