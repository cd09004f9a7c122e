from pathlib import Path

import pytest

from delegate_check.engine.catalog.suites import folders_with
from delegate_check.scenarios.loading import load_subjects

SUBJECTS = Path(__file__).parents[1] / "subjects"
DIFFERENTLY_BUILT = load_subjects(str(SUBJECTS / "differently_built.py"))
HOOKS = {"executor.cancel-stops-work", "executor.follow-up-continues"}
LISTENING = {"a2a.dropped-stream", *(f"a2a.{how}-notifications" for how in ("duplicate", "forged", "lost"))}
"""The reference polls. a2a/test_adapters.py holds these against adapters that listen."""
NOT_FOR_CODEX_EXEC = [
    *("cli.approval-is-obeyed", "cli.refusal-is-obeyed", "cli.refusal-is-no-cancel", "cli.requests-are-answered"),
    *("cli.cancel-finds-the-turn", "cli.exit-loses-nothing", "cli.approval-names-the-file"),
]
POOLING = "cli.session-outlives-agent"
"""No reference keeps an agent. cli/test_long_lived_callers.py holds this against callers that do."""


@pytest.mark.parametrize(
    "suite",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("host", "sandbox", "subagent", "cli")))
        for name in folders_with("subjects.py")
    ],
)
def test_the_references_fail_nothing_and_together_pass_everything(verdicts, suite):
    references = load_subjects(f"delegate_check.conformance.{suite}.subjects")
    rows = [row for reference in references for row in verdicts(reference.source).values()]
    assert [(row.subject, row.id, row.message) for row in rows if row.status in ("failed", "error")] == []
    claims = {row.id for row in rows}
    unshared = ["executor.leaves-others-alone"] * (suite in ("sandbox", "model"))
    unshared += ["sandbox.continued-answer-is-whole"] * (suite in ("one_call", "cli"))  # Only Claude Code continues.
    unshared += NOT_FOR_CODEX_EXEC * (suite == "one_call")
    assert claims - {row.id for row in rows if row.status == "passed"} <= {
        "sandbox.real-round",
        POOLING,
        *HOOKS,
        *LISTENING,
        *unshared,
    }


@pytest.mark.parametrize("subject", DIFFERENTLY_BUILT, ids=lambda subject: subject.name)
@pytest.mark.slow
def test_a_differently_built_adapter_passes(verdicts, subject):
    rows = verdicts(subject.source)
    assert {row.id: row.message for row in rows.values() if row.status != "passed" and row.id not in HOOKS} == {}


@pytest.mark.parametrize("path", sorted(SUBJECTS.glob("from_the_docs/*.py")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_subject_written_from_the_docs_alone_passes(verdicts, path):
    rows = verdicts(path).values()
    lacking = ("needs", "not_applicable")
    assert {row.id: row.message for row in rows if row.status != "passed" and row.reason not in lacking} == {}
    assert sum(row.status == "passed" for row in rows) > 30
