"""The published figures follow from the records, and a record that does not hold up is named."""

import pytest

from field import page, programs
from field.programs import Matrix, Program
from field.running import record

NOTES = """
signals = "None."
contacts = "Nothing."
findings.lost = { verdict = "confirmed", rows = ["a", "b"], says = "It loses | the answer." }
findings.unfair = { verdict = "false-alarm", rows = ["subject:b", "c"], says = "We were wrong." }
"""


def matrix(*failed, has_worked=True):
    glue = ["one", "two"]
    return Matrix(
        subject="subject", commit="0", glue=glue, exit_code=1, has_worked=has_worked, failed=dict.fromkeys(failed, "")
    )


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "HERE", tmp_path)
    program = Program(name="tool", batch=1, route="A2A", npm="@some/tool@1.2")
    program.folder.mkdir(parents=True)
    (program.folder / "program.toml").write_text(NOTES)
    (program.folder / "subject.py").write_text("one\n\n# A comment.\ntwo\n")
    program.write("reproduced", {"lost": {"against": "a stub", "seen": ""}})
    record(program, matrix("a", has_worked=False))
    record(program, matrix("a", "b", "c"))
    return program


def part(name, program):
    return page.updated(f"<!-- {name} -->\n<!-- end -->", [program])


def test_a_true_failure_hides_no_false_alarm_and_a_fix_leaves_the_first_try(program):
    assert "| We were wrong. | Remains |" in part("false alarms", program)
    record(program, matrix("a", "b"))

    assert "| All | 1 | 0 | 1 | 2 | 2 of 3 (66.7%) | 1 |" in part("figures", program)
    assert "| We were wrong. | Fixed |" in part("false alarms", program)
    assert "It loses | the answer. ([lost]" in part("faults", program)
    assert "0 against a real agent or server, and 1 against a stub" in part("summary", program)
    assert list(page.problems_of(program)) == []


def test_what_the_records_do_not_support_is_named(program):
    record(program, matrix("a", "new"))
    program.write("reproduced", {})
    (program.folder / "subject.py").write_text("other\n")

    assert list(page.problems_of(program)) == [
        "A subject has changed since it was last run.",
        "No finding explains subject:new.",
        "The finding lost is not reproduced.",
    ]
