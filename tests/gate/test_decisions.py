from pathlib import Path

import pytest

from delegate_check.engine.gate.baseline import Baseline, Entry, read_baseline
from delegate_check.engine.gate.baseline_writing import write_baseline
from delegate_check.engine.gate.decision import Policy, decide
from delegate_check.engine.gate.evidence import Evidence, Row
from delegate_check.engine.gate.merging import Part, merge


def row(result, claim="a", level="must", **more):
    status, reason = (result, None) if result in ("passed", "failed", "error") else ("not_run", result)
    return Row(**{"id": claim, "subject": "s", "level": level, "status": status, "reason": reason, **more})


def outcome(rows, *entries, **policy):
    decision = decide([row("passed", "other"), *rows], Policy(baseline=Baseline(Path("b.yaml"), entries), **policy))
    return decision.exit, [objection.kind for objection in decision.objections]


def known(status, claim="a", **more):
    return Entry(claim, status, "why", **more)


@pytest.mark.parametrize(
    ("listed", "result", "expected"),
    [
        ("failed", "failed", (0, [])),
        ("failed", "passed", (1, ["stale"])),
        ("failed", "needs", (1, ["stale"])),
        ("failed", "error", (4, [])),
        ("failed", "deselected", (0, [])),
        ("not_run", "unsupported", (0, [])),
        ("not_run", "passed", (1, ["stale"])),
        ("not_run", "failed", (1, [])),
        ("not_run", "error", (4, [])),
        ("passed", "passed", (0, [])),
        ("passed", "needs", (1, ["regressed"])),
        ("passed", "not_applicable", (1, ["regressed"])),
        ("passed", "failed", (1, ["regressed"])),
        ("passed", "deselected", (0, [])),
    ],
)
def test_an_entry_holds_only_while_it_is_true(listed, result, expected):
    assert outcome([row(result)], known(listed)) == expected


def test_a_should_claim_fails_the_gate_only_if_strict_required_or_regressed():
    rows = [row("failed", level="should")]
    assert outcome(rows) == (0, [])
    assert outcome(rows, strict=True) == outcome(rows, required={"a"}) == (1, [])
    assert outcome(rows, known("passed")) == (1, ["regressed"])


def test_unknown_claims_and_subjects_fail():
    assert outcome([], known("failed", "othre")) == (1, ["unknown"])
    assert outcome([], known("passed", "other", subject="gone")) == (1, ["unknown"])


def test_a_blocked_claim_is_excused_with_its_cause_even_if_that_is_deselected():
    blocked = row("blocked", "b", blocked_by=["a"])
    assert outcome([row("deselected"), blocked]) == (3, [])
    assert outcome([row("deselected"), blocked], known("failed")) == (0, [])
    assert outcome([row("failed"), blocked], known("failed"), required={"b"}) == (1, ["required"])
    assert outcome([row("failed"), blocked], known("failed"), known("passed", "b")) == (1, ["regressed"])


def test_a_new_failure_is_not_reported_again_for_each_claim_that_it_blocks():
    assert outcome([row("failed"), row("blocked", "b", blocked_by=["a"])], known("passed", "b")) == (1, [])


@pytest.mark.parametrize("reason", ["needs", "not_applicable", "unsupported", "deselected"])
def test_require_turns_not_run_into_a_failure(reason):
    assert outcome([row(reason, level="should")], required={"a"}) == (1, ["required"])


def test_entries_keep_to_their_subject_and_runtime():
    theirs, live = row("failed", subject="t"), row("failed", against="live")
    assert outcome([row("failed"), theirs], known("failed", subject="s"))[0] == 1
    assert outcome([row("passed"), theirs], known("passed"), known("failed", subject="t")) == (0, [])
    assert outcome([row("failed"), live], known("failed"))[0] == 1
    assert outcome([row("failed"), live], known("failed"), known("failed", against="live")) == (0, [])
    assert outcome([row("needs", against="live")], required={"a"}) == (0, [])
    assert outcome([row("needs", against="live")], required={"a"}, required_live=True) == (1, ["required"])


def test_nothing_run_is_inconclusive_unless_each_claim_is_excused():
    rows = [row("passed", "shape", behavioural=False), row("needs")]
    assert decide(rows).exit == decide(rows[:1]).exit == decide([]).exit == 3
    assert decide(rows, Policy(baseline=Baseline(Path("b.yaml"), [known("not_run")]))).exit == 0


def test_a_shard_leaves_to_the_merge_what_it_cannot_know():
    assert outcome([row("passed")], known("failed"), one_shard=True) == (0, [])
    assert outcome([row("deselected")], required={"a"}, one_shard=True) == (0, [])
    assert decide([row("deselected")], Policy(one_shard=True)).exit == 0


def test_a_written_baseline_tells_the_runtimes_of_one_claim_apart(tmp_path):
    path, rows = tmp_path / "baseline.yaml", [row("passed"), row("failed", against="loopback")]
    write_baseline(Baseline(path), rows, Policy())
    assert decide(rows, Policy(baseline=read_baseline(path))).exit == 0


def test_a_merge_keeps_a_blocked_row_over_a_pass():
    parts = [Part(Path(result), Evidence(claims=[row(result)])) for result in ("passed", "blocked")]
    assert [one.reason for one in merge(parts).claims] == ["blocked"]
