"""Tests are cited as their authors name them."""

import os
import subprocess
import sys

import pytest

from delegate_check.engine.matrix.junit import MAX_ELEMENTS
from delegate_check.engine.matrix.patterns import Function, FunctionIndex, Pattern

TESTS = """\
import pytest

def test_yes(): pass
def test_yes_too(): pass
def test_no(): assert "hunter2" == ""
def test_left_out(): pass

@pytest.fixture
def test_yes_fixture(): raise OSError
def test_error(test_yes_fixture): pass

@pytest.mark.skip
def test_skipped(): pass

@pytest.mark.xfail
def test_xfailed(): assert False

class TestA:
    @pytest.mark.parametrize("value", ["a", "b", "ab", "x[1]::y.py", "中"])
    def test_b(self, value): assert value != "b"
    def test_yes(self): assert False
"""
EXPECTED = {
    "test_x.py::test_yes": "passed",
    "test_x.py::test_y*": "passed",
    "./tests/test_x.py::test_yes": "passed",
    "tests\\test_x.py::test_yes": "passed",
    "tests/test_x.py::TestA::test_b[ab]": "passed",
    "test_x.py::TestA::test_b[x[1]::y.py]": "passed",
    "test_x.py::TestA::test_b[中]": "passed",
    "test_x.py::TestA::test_b[a*]": "passed",
    "test_x.py::TestA::test_b[b]": "failed",
    "test_x.py::TestA::test_b": "failed",
    "test_x.py::TestA": "failed",
    "test_x.py::*yes": "failed",
    "test_x.py": "failed",
    "test_yes_too": "passed",
    "test_x.py::test_no": "failed",
    "test_x.py::test_error": "failed",
    "test_x.py::test_skipped": "not_run",
    "test_x.py::test_xfailed": "not_run",
    "test_x.py::test_left_out": "not_run",
    "test_broken.py::test_any": "failed",
    "test_optional.py::test_any": "not_run",
}


def run_pytest(folder, files, *arguments):
    (folder / "tests").mkdir()
    for name, text in files.items():
        (folder / "tests" / name).write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "--junitxml=tests.xml", "--continue-on-collection-errors", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_names_in_a_real_file_of_pytest(matrix, tmp_path, family):
    optional = "import pytest\npytest.importorskip('absent')"
    files = {"test_x.py": TESTS, "test_broken.py": "import absent", "test_optional.py": optional}
    run_pytest(tmp_path, files, f"-ojunit_family={family}", "-k", "not left_out")
    decided = matrix([{"tests": name} for name in EXPECTED], "--junit=tests.xml")
    assert dict(zip(EXPECTED, decided.statuses, strict=True)) == EXPECTED
    assert "hunter2" not in decided.output + decided.read("json")
    for wrong, right in {
        "test_x.py::test_yse": "test_x.py::test_yes",
        "tset_x.py::test_yes_too": "test_x.py::test_yes_too",
        "test_x.py::test_b": "test_x.py::TestA::test_b",
        "test_x.py::TestA::test_b[abc]": "test_x.py::TestA::test_b[ab]",
    }.items():
        decided = matrix([{"tests": wrong, "not_run": "Later."}], "--junit=tests.xml")
        assert decided.code == 2 and f"matrix.yaml:6: `{wrong}` matches no test. Did you mean" in decided.output
        assert f"{right}`?" in decided.output


def test_an_interrupted_run_of_pytest_passes_nothing(matrix, tmp_path):
    run_pytest(tmp_path, {"test_x.py": "def test_a(): pass\ndef test_b(): raise KeyboardInterrupt\ndef test_c(): pass"})
    rows = [{"tests": f"test_x.py::test_{letter}"} for letter in "abc"]
    assert matrix(rows, "--junit=tests.xml").statuses == ["not_run"] * 3


@pytest.mark.parametrize("classname", ["tests.test_x", "test_x"], ids=["from the project", "from tests/"])
def test_a_glob_does_not_pass_without_a_test_that_the_run_left_out(matrix, junit, tmp_path, classname):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_x.py").write_text("def test_a1(): pass\ndef test_a2(): pass\n")
    rows = [{"tests": "tests/test_x.py::test_a*"}]
    assert matrix(rows, junit((classname, "test_a1"))).statuses == ["not_run"]
    assert matrix(rows, junit((classname, "test_a1"), (classname, "test_a2"))).statuses == ["passed"]
    assert matrix(rows).statuses == ["not_run"]
    assert matrix([{"tests": "test_x.py::test_b"}]).code == 2


@pytest.mark.parametrize(
    ("case", "name"),
    [
        (("com.acme.RetryTest", "adopts()"), "RetryTest::adopts*"),
        (("com.acme.RetryTest", "adopts"), "com.acme.RetryTest.adopts"),
        (("com.acme.RetryTest", "[1] first"), "RetryTest::[1] first"),
        (("com.acme.RetryTest", "[1] first"), "RetryTest"),
        (("acme.example/desk/retry", "TestAdopts/closed"), "retry::TestAdopts/*"),
        (("src/retry.test.ts", "retry &gt; adopts [closed] issues"), "retry.test.ts::retry > adopts [closed]*"),
        (("", "重试不重复"), "重试不重复"),
    ],
)
def test_other_runners_are_cited_by_class_name_and_name(matrix, junit, case, name):
    assert matrix([{"tests": name}], junit(case, ("other", "other", "<failure/>"))).statuses == ["passed"]
    assert matrix([{"tests": name}], junit((*case, "<failure/>"))).statuses == ["failed"]


@pytest.mark.parametrize(
    ("inside", "status"),
    [("<error/>", "failed"), ('<skipped type="pytest.xfail"/>', "not_run"), ("<skipped/>", "passed")],
)
def test_of_two_files_the_worse_stands_unless_it_skipped_the_test(matrix, junit, inside, status):
    files = junit(("t", "test_a")), junit(("t", "test_a", inside), file="second.xml")
    assert matrix([{"tests": "test_a"}], *files).statuses == [status]


def test_a_failed_test_fails_a_row_whose_claims_pass(matrix, evidence, junit):
    rows = [{"claims": "a.x", "tests": "test_a"}, {"claims": "a.x", "tests": "test_a", "against": "simulated"}]
    decided = matrix(rows, evidence("a.x passed"), junit(("t", "test_a", "<failure/>")))
    assert (decided.statuses, decided.code) == (["failed", "failed"], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY b SYSTEM "matrix.yaml">]><testsuite>&b;</testsuite>', "1: A JUnit file has no DOCTYPE"),
        ("<testsuite>" * 100, "1: The file is over the limit"),
        ("<testsuite>" + "<a/>" * MAX_ELEMENTS, "1: The file is over the limit"),
        (f'<testsuite><testcase name="{"a" * 2000}"/></testsuite>', "1: The name of a test is over the limit"),
        ('<testsuite>\n<testcase name="test_a"/>', "2: This is not valid XML"),
        ('<?xml version="1.0" encoding="none"?><testsuite/>', "1: Its encoding cannot be read"),
        ("<coverage/>", "1: This is not a JUnit file"),
        ("", "1: This is not valid XML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_hostile_or_damaged_file_is_refused(matrix, tmp_path, content, message):
    (tmp_path / "tests.xml").write_text(content)
    decided = matrix([{"tests": "test_a"}], "--junit=tests.xml")
    assert decided.code == 2 and f"tests.xml:{message}" in decided.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(matrix, tmp_path, encoding):
    (tmp_path / "tests.xml").write_text('<testsuite>\r\n<testcase name="重试"/>\r\n</testsuite>', encoding=encoding)
    assert matrix([{"tests": "重试"}], "--junit=tests.xml").statuses == ["passed"]


def test_a_name_is_not_held_against_every_test(monkeypatch):
    index, tried = FunctionIndex(Function("tests.test_x", f"test_{number:04}") for number in range(2000)), []
    monkeypatch.setattr(Pattern, "selects", lambda pattern, function: tried.append(function))
    index.selected_by(Pattern.parse("*_1234*"))
    assert tried == [Function("tests.test_x", "test_1234")]
