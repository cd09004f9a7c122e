import pytest
from markdown_it import MarkdownIt

from delegate_check.engine.gate.evidence import Evidence
from delegate_check.reports.diff import Diff
from tests.reports.samples import HOSTILE, hostile, row


def evidence(result, **more):
    rows = [row("a.steady", "passed", **more)]
    if result in ("passed", "failed", "error"):
        rows.append(row("a.claim", result, message="What was seen." * (result != "passed"), **more))
    elif result:
        rows.append(row("a.claim", "not_run", reason=result, **more))
    return Evidence(claims=rows)


@pytest.fixture
def diff(command_line, tmp_path):
    def compare(old, new, *flags):
        for name, one in {"old": old, "new": new}.items():
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "evidence.json").write_text(one.to_json(), encoding="utf-8")
        return command_line("diff", "old", "new/evidence.json", *flags)

    return compare


@pytest.mark.parametrize(
    ("old", "new", "heading", "exit_code"),
    [
        ("passed", "failed", "REGRESSED", 1),
        ("passed", "error", "REGRESSED", 1),
        ("needs", "failed", "REGRESSED", 1),
        ("passed", "needs", "NO LONGER RUN", 1),
        ("passed", "deselected", "NO LONGER RUN", 1),
        ("passed", None, "NO LONGER RUN", 1),
        ("failed", "blocked", "NO LONGER RUN", 0),
        ("failed", "passed", "FIXED", 0),
        ("blocked", "passed", "FIXED", 0),
        ("blocked", "failed", "NEW", 0),
        (None, "failed", "NEW", 0),
        ("deselected", "failed", "NEW", 0),
        ("needs", "passed", "NEW", 0),
        ("failed", "failed", None, 0),
        ("needs", None, None, 0),
    ],
)
def test_each_change_has_its_kind_and_only_a_worse_one_exits_1(diff, old, new, heading, exit_code):
    code, printed = diff(evidence(old), evidence(new))
    assert code == exit_code and "a.steady" not in printed
    assert f"{heading} a.claim" in printed if heading else "a.claim" not in printed
    code, printed = diff(evidence(old), evidence(new), "--markdown")
    assert code == exit_code and ("| `a.claim` (must) |" in printed) == bool(heading)


def test_a_lone_subject_may_be_renamed_and_several_are_matched_by_name(diff):
    assert diff(evidence("passed"), evidence("passed", subject="renamed"))[0] == 0
    old, new = (
        Evidence(claims=[*evidence(ours).claims, *evidence(theirs, subject="other").claims])
        for ours, theirs in (("passed", "failed"), ("failed", "passed"))
    )
    code, printed = diff(old, new)
    assert (
        code == 1 and "REGRESSED a.claim (must, acme:adapter)" in printed and "FIXED a.claim (must, other)" in printed
    )


def test_markdown_keeps_outside_text_as_text_and_fits_a_comment():
    new = hostile()
    new.claims += [row(f"a.{number}", "failed", message=HOSTILE) for number in range(500)]
    text = Diff(evidence("passed"), new).markdown()
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert (
        len(text) < 65_536
        and text.endswith(" more.\n")
        and not any(f"<{tag}" in page for tag in ("script", "img", "a "))
    )


def test_what_is_not_evidence_is_refused(command_line, tmp_path):
    (tmp_path / "evidence.json").write_text("{}")
    for path in (".", "missing"):
        code, printed = command_line("diff", path, path)
        assert code == 2 and "Traceback" not in printed


def test_a_claim_that_now_fails_in_another_variant_is_named(diff):
    code, printed = diff(evidence("failed", variant="one"), evidence("failed", variant="two"))
    assert (code, "FAILS OTHERWISE a.claim" in printed, "1 still failing" in printed) == (0, True, True)
