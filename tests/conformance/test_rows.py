"""How observations become rows, whatever their causes."""

from random import Random

import pytest

from delegate_check.engine.verdicts.rows import Observation, Observed, Row, rows_of

REFERENCE = "delegate_check.conformance.multica.subjects"


def failure(claim, causes, level="must"):
    return Observed(own=Observation(row=Row(id=claim, subject="s", level=level, status="failed"), causes=causes))


@pytest.mark.parametrize("seed", range(30))
def test_every_failure_fails_a_row_or_is_blocked_by_one_that_fails(seed):
    choices = Random(seed)
    rows = rows_of(failure(claim, choices.sample("abcdef", choices.randrange(3))) for claim in "abcde")
    for row in rows.values():
        assert rows["s", (row.blocked_by or [row.id])[0], "simulated"].status == "failed"


def test_of_failures_that_explain_each_other_the_must_stands():
    rows = rows_of([failure("a", ["b"], "should"), failure("b", ["a"]), failure("c", ["a"])])
    assert [row.blocked_by for row in rows.values()] == [["b"], [], ["b"]]


@pytest.mark.parametrize(
    "steps",
    [
        "[fault: {kind: crash, when: commit, at: every-step, after: true}, dispatch: {operation: a}]",
        "[story: {operation: a, name: no-such-story}]",
        "[variants: {one: [heal], two: [fault: {kind: reset}]}]",
    ],
    ids=["a sweep that never fires", "a mistyped story", "a later variant without its witness"],
)
def test_what_never_happened_stops_the_gate(command_line, tmp_path, steps):
    (tmp_path / "own.yaml").write_text(f"format: 1\nid: acme.own\nsteps: {steps}\n")
    code, printed = command_line("run", REFERENCE, "--scenario", "own.yaml", "--claim", "acme.own")
    assert (code, "acme.own could not be judged" in printed) == (3, True), printed


@pytest.mark.parametrize(
    ("source", "seed", "steps"),
    [
        (
            REFERENCE,
            1768265048,
            """
  - dispatch: {operation: a, worker: second}
  - delete: {operation: a}
  - fault: {kind: crash, at: 2, after: true}
  - parallel: [dispatch: {operation: b, outcome: sound}, dispatch: {operation: c, outcome: sound}]
  - converge""",
        ),
        (
            "delegate_check.conformance.a2a.subjects",
            0,
            "[story: {operation: a, name: a file in bytes}, expect: {operation: a, capabilities_true: true}]",
        ),
    ],
    ids=["a dead process's create is no write of its successor", "a data URL is a reference"],
)
def test_a_reference_is_not_blamed(command_line, tmp_path, source, seed, steps):
    (tmp_path / "own.yaml").write_text(f"format: 1\nid: acme.own\nsubject: {source}\nseed: {seed}\nsteps: {steps}\n")
    code, printed = command_line("replay", "own.yaml")
    assert code == 0, printed
