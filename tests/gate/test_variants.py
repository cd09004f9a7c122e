"""A baseline excuses the variants that it names, and no others."""

from pathlib import Path

import pytest

from delegate_check.engine.gate.baseline import Baseline, Entry, read_baseline
from delegate_check.engine.gate.baseline_writing import write_baseline
from delegate_check.engine.gate.decision import Policy, decide
from delegate_check.engine.gate.evidence import Evidence
from delegate_check.engine.gate.merging import Part, merge
from delegate_check.engine.verdicts.rows import VariantResult
from delegate_check.reports.diff import Diff
from tests.gate.test_decisions import known, outcome, row


def with_variants(results, **more):
    variants = [
        VariantResult(name=name, status=row(result).status, reason=row(result).reason, message=f"Seen in {name}.")
        for name, result in results.items()
    ]
    worst = next(result for result in ("failed", "blocked", "passed") if result in results.values())
    return row(worst, variants=variants, blocked_by=["cause"] * (worst == "blocked"), **more)


def rewritten(rows, text=None):
    path = Path("known.yaml")
    if text is not None:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    write_baseline(read_baseline(path, to_write=True), rows, Policy())
    assert decide(rows, Policy(baseline=read_baseline(path))).exit == 0
    return path.read_bytes()


@pytest.mark.parametrize(
    ("named", "results", "expected"),
    [
        (["x"], {"x": "failed", "y": "passed"}, (0, [])),
        (["X"], {"x": "failed", "y": "blocked"}, (0, [])),
        ([], {"x": "failed", "y": "failed"}, (0, [])),
        (["x"], {"x": "failed", "y": "failed"}, (1, ["regressed"])),
        (["x"], {"x": "failed", "in other": "failed"}, (1, ["regressed"])),
        (["x"], {"x": "passed", "y": "failed"}, (1, ["regressed", "stale"])),
        (["x", "y"], {"x": "failed", "y": "passed"}, (1, ["stale"])),
        (["x", "y"], {"x": "failed", "y": "blocked"}, (0, [])),
        (["x", "misspelt"], {"x": "failed"}, (1, ["stale"])),
        (["in other"], {"": "passed"}, (1, ["stale"])),
        (["in left-out"], {"": "passed"}, (0, [])),
    ],
)
@pytest.mark.parametrize("level", ["must", "should"])
def test_an_entry_holds_for_its_variants_alone(named, results, expected, level):
    rows = [with_variants(results, level=level), row("deselected", "left-out")]
    assert outcome(rows, known("failed", variants=tuple(named))) == expected


def test_a_new_failure_is_named_and_what_it_blocks_is_not_excused():
    rows = [with_variants({"x": "failed", "y": "failed"}), row("blocked", "b", blocked_by=["a"])]
    decision = decide(rows, Policy(baseline=Baseline(Path("b.yaml"), [Entry("a", "failed", "why", variants=("x",))])))
    assert "`y`" in decision.objections[0].message and "Seen in y." in decision.objections[0].message
    assert not decision.excuses


def test_a_shard_sees_a_new_failure_and_leaves_a_fixed_one_to_the_merge():
    entry = known("failed", variants=("x",))
    assert outcome([with_variants({"x": "passed"})], entry, one_shard=True) == (0, [])
    assert outcome([with_variants({"x": "failed", "y": "failed"})], entry, one_shard=True)[0] == 1


def test_merge_and_diff_see_the_second_failure():
    runs = [Evidence(claims=[with_variants({"x": "failed", "y": result})]) for result in ("passed", "failed")]
    [merged] = merge([Part(Path(), run) for run in runs]).claims
    assert [one.status for one in merged.variants] == ["failed", "failed"]
    [change] = Diff(*runs).changes
    assert (change.kind, change.is_worse) == ("fails otherwise", True) and "`y`" in change.seen
    assert not Diff(*reversed(runs)).worse


def test_writing_keeps_what_was_not_run_and_splits_an_entry_for_subjects_that_differ():
    rewritten([with_variants({"": "failed", "in b": "failed"}), row("passed", "b")])
    rewritten([with_variants({"": "passed"}), row("deselected", "b")])
    assert read_baseline(Path("known.yaml")).entries[0].variants == ("in b",)
    rows = [with_variants({name: "failed"}, subject=name) for name in "st"]
    rewritten(rows, "format: 1\nexcused: [{claim: a, reason: Ours}]")
    entries = read_baseline(Path("known.yaml")).entries
    assert [(one.subject, one.variants, one.reason) for one in entries] == [(n, (n,), "Ours") for n in "st"]


ROWS = [with_variants({"x y": "failed", "z": "passed"}), row("passed", "fixed"), row("passed", "p")]
BEFORE = """\
# Header
---
format: 1   # Aligned
excused:  # On the key
  # About fixed
  - claim: fixed  # Beside fixed
    reason: 'No # comment'
  # About a
  -   claim: a
      reason: >  # On the header
        Two
        lines
      # Below a

# About passed
passed: [p]  # Beside passed
# Footer
"""
AFTER = """\
# Header
---
format: 1   # Aligned
excused:  # On the key
  # About fixed
  # Beside fixed

  # About a
  -   claim: a
      reason: >  # On the header
        Two
        lines
      # Below a
      variants:
        - "x y"

# About passed
passed: [p, "fixed"]  # Beside passed
# Footer
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_writing_changes_only_what_it_must(encoding, newline):
    before, after = (text.replace("\n", newline).encode(encoding) for text in (BEFORE, AFTER))
    assert rewritten(ROWS, before) == after
    assert rewritten(ROWS) == after


@pytest.mark.parametrize(
    "text",
    [
        "format: 1 # 1",
        "format: 1\nexcused:  # 1\n# 2\npassed:\n# 3\n",
        "format: 1\nexcused: []  # 1\npassed: ~ # 2\n...\n# 3",
        "format: 1\nexcused: [ # 1\n  ]\n",
        "format: 1\npassed:\n- a # 1\n- p # 2\n",
        "format: 1\npassed: [a, # 1\n  p  # 2\n]\n",
        "format: 1\npassed: [\n  p, # 1\n  a # 2\n]\nexcused:\n",
        "format: 1\npassed: [p # 1\n , a # 2\n , gone]\n",
        "format: 1\nexcused:\n- {claim: a, reason: r, variants: [z]} # 1\n",
        "format: 1\nexcused:\n- claim: a\n  variants:\n  - z # 1\n  # 2\n  reason: r\n",
        "format: 1\nexcused:\n- {claim: fixed, reason: &r why} # 1\n- {claim: a, reason: *r} # 2\n",
        "format: 1\nexcused:\n- &e {claim: fixed, reason: r, variants: [z]} # 1\n- {<<: *e, claim: a} # 2\n",
        '{"format": 1, "passed": null}',
        '{"format": 1}',
    ],
)
def test_no_layout_loses_a_comment(text):
    def comments(text):
        return [line.partition("#")[2] for line in text.splitlines() if "#" in line]

    assert comments(rewritten(ROWS, text).decode()) == comments(text)
    assert read_baseline(Path("known.yaml")).entries[0].variants == ("x y",)
