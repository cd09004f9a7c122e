from pathlib import Path

import pytest

HERE = Path(__file__).parent
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("protocol", ["app_server", "acp"])]


def faults_in(rows):
    lacking = ("needs", "not_applicable")
    return {row.id: row.message for row in rows.values() if row.status != "passed" and row.reason not in lacking}


@pytest.mark.parametrize("build", ["pooled", "threaded"])
def test_a_differently_built_caller_passes(verdicts, build, protocol):
    rows = verdicts(f"{HERE / build}.py:{protocol}")
    assert faults_in(rows) == {}
    assert sum(row.status == "passed" for row in rows.values()) >= 30


def test_a_contract_adapter_fails_only_for_the_usage_that_it_does_not_give(verdicts, protocol):
    rows = verdicts(f"{HERE / 'adapters.py'}:{protocol}")
    assert list(faults_in(rows)) == ["sandbox.usage-is-per-turn"]
    assert {rows[name].status for name in ("executor.whole-life", "cli.requests-are-answered")} == {"passed"}


EXIT_BESIDE_ANOTHER = """\
format: 1
id: own.exit-beside-another
claim: A pooled agent takes its other turns with it.
steps:
  - dispatch: {operation: a}
  - dispatch: {operation: b}
  - story: {operation: a, name: exit 0 before any event, moves: 1}
  - finish: {operation: b}
  - collect: {operation: b, outcome: sound}
"""


def test_a_pool_is_not_blamed_for_the_turns_that_die_with_its_agent(command_line, tmp_path, protocol):
    (tmp_path / "own.yaml").write_text(EXIT_BESIDE_ANOTHER)
    code, printed = command_line("run", f"{HERE}/pooled.py:{protocol}", "--scenario", "own.yaml", "--claim", "own.*")
    assert code == 0, printed
    assert "1 passed" in printed
