import re
from pathlib import Path

import pytest

from delegate_check.engine.gate.baseline import read_baseline
from delegate_check.scenarios.documents import BadInput

HIDES_CLOSED = """
    def search_parameters(self, operation_id):
        return {**super().search_parameters(operation_id), "include_closed": "false"}
"""
ASSIGNS_NOBODY = """
    def new_issue(self, request):
        return {key: value for key, value in super().new_issue(request).items() if "assignee" not in key}
"""
FEW = ["--claim", "multica.retry-after-close", "--claim", "multica.dispatch-starts-work", "--baseline", "known.yaml"]
CLEAN = "format: 1\nexcused:\n  - claim: a.b\n    status: failed\n    reason: Später\npassed:\n  - a.c\n"


def read(content):
    Path("known.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(entry.claim, entry.status, entry.reason) for entry in read_baseline(Path("known.yaml")).entries]


@pytest.mark.slow
def test_a_baseline_holds_until_a_flaw_is_fixed_and_rewriting_keeps_what_people_wrote(cli, adapter):
    flawed, better = adapter("flawed.py", HIDES_CLOSED, ASSIGNS_NOBODY), adapter("better.py", ASSIGNS_NOBODY)
    assert cli("run", flawed, *FEW[:-2]).code == 1
    assert cli("run", flawed, *FEW, "--write-baseline").code == 0
    file = Path("known.yaml")
    ours = "reason: People assign it. # Ask the board's owner"
    file.write_text("# Ours\n" + re.sub('reason: "Not reviewed. No run.*', ours, file.read_text()))
    held = cli("run", flawed, *FEW, "--strict")
    assert held.code == 0
    assert held.rows()["multica.dispatch-starts-work"]["status"] == "failed"
    assert held.rows()["multica.dispatch-starts-work"]["excused"] == "People assign it."

    stale = cli("run", better, *FEW)
    assert stale.code == 1
    assert re.search(r"STALE multica.retry-after-close: .* now passes.*known.yaml:11", stale.output)

    assert "No longer excused: multica.retry-after-close" in cli("run", better, *FEW, "--write-baseline").output
    assert "# Ours\n" in file.read_text() and ours in file.read_text()
    assert cli("run", better, *FEW).code == 0
    assert cli("run", flawed, *FEW).code == 1


def test_writing_keeps_deselected_claims_and_other_subjects_and_drops_unknown_ones(cli, adapter):
    file = Path(adapter("two.py"))
    file.write_text(file.read_text() + "second = executor(backend='multica')(subject.factory)\n")
    read(
        "FORMAT: 1\nExcused:\n- {claim: executor.calls-end, reason: kept}\n- {claim: no.such, reason: gone}\n"
        "- {claim: multica.retry-after-close, subject: 'two:second', reason: theirs}\n"
    )
    assert "UNKNOWN no.such" in cli("run", "two.py:subject", *FEW).output
    assert cli("run", "two.py:subject", *FEW, "--write-baseline").code == 0
    entries = read_baseline(Path("known.yaml")).entries
    assert [(entry.reason, entry.subject) for entry in entries] == [
        ("kept", None),
        ("theirs", "two:second"),
        *[("", "two:subject")] * 2,
    ]


def test_a_written_baseline_holds_also_for_required_claims_and_those_blocked_by_a_deselected_one(cli, adapter):
    subject = adapter("blocked.py", "    def delivery(self, comments): return {'content': 'something else'}")
    run = ["run", subject, "--claim", "*.collect-repeatable", "--claim", "*.unconf*", "--require", "*.unconf*"]
    assert cli(*run, "--baseline", "known.yaml", "--write-baseline").code == 0
    assert [entry.status for entry in read_baseline(Path("known.yaml")).entries] == ["not_run"] * 2


def test_a_broken_baseline_is_not_overwritten_and_a_missing_one_is_not_taken_for_empty(cli, adapter):
    subject = adapter("sound.py")
    missing = cli("run", subject, *FEW)
    assert missing.code == 2 and "--write-baseline creates it" in missing.output
    Path("known.yaml").write_text("excused: [")
    assert cli("run", subject, *FEW, "--write-baseline").code == 2
    assert Path("known.yaml").read_text() == "excused: ["
    assert "needs a file" in cli("run", subject, "--write-baseline").output


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("status: failed", "Status: FAILED").replace("excused", "Excused"),
    ],
)
def test_a_file_as_people_save_it(content):
    assert read(content) == read(CLEAN) == [("a.b", "failed", "Später"), ("a.c", "passed", "")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    reason: Später\n", "", ":3: `reason` is missing"),
        ("Später", "' '", ":5: `reason` is empty"),
        ("failed", "error", ":4: An error .* is never excused"),
        ("failed", "not run", ":4: .*Did you mean `not_run`"),
        ("reason", "raeson", ":5: .*Did you mean `reason`"),
        ("a.c", "A.B", ":7: `A.B` is also listed on line 3"),
        ("a.c", "a.*", ":7: .*not a glob"),
        ("format: 1", "format: 2", ":1: .*Upgrade"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(BadInput, match=f"known.yaml{message}"):
        read(CLEAN.replace(old, new))
