"""A row is decided by evidence alone."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

SAMPLE = Path(__file__).with_name("format-1.yaml")
SCHEMA = Path(__file__).parents[2] / "schemas/matrix.schema.json"
LIVE = {"against": "live", "live": {"server": "https://multica.example", "date": "2026-05-04"}}
OTHER = {"subject": "s:two"}


@pytest.mark.parametrize(
    ("rows", "status", "code"),
    [
        (["a.x passed"], "passed", 0),
        (["a.x failed"], "failed", 1),
        ([("a.x failed", {"excused": "Known."})], "failed", 1),
        (["a.x error"], "failed", 1),
        *[
            ([f"a.x not_run {reason}"], "not_run", 3)
            for reason in ("blocked", "deselected", "unsupported", "needs", "not_promised", "not_applicable")
        ],
        (["a.x passed", ("a.x failed", OTHER)], "failed", 1),
        (["a.x passed", ("a.x not_run deselected", OTHER)], "not_run", 3),
        (["a.x passed", ("a.x not_run not_applicable", OTHER)], "passed", 0),
        (["a.x passed", ("a.x failed", LIVE)], "failed", 1),
        (["a.x passed", ("a.x not_run needs", LIVE)], "passed", 0),
    ],
)
def test_a_row_is_as_good_as_its_worst_claim(matrix, evidence, rows, status, code):
    decided = matrix([{"claims": ["a.x"]}], evidence(*rows))
    assert (decided.statuses, decided.code) == ([status], code)


@pytest.mark.parametrize(
    ("other", "status"),
    [
        ("failed", "failed"),
        ("not_run blocked", "not_run"),
        ("not_run deselected", "passed"),
        ("not_run needs", "passed"),
    ],
)
def test_of_two_runs_the_worse_stands_unless_it_left_the_claim_out(matrix, evidence, other, status):
    folders = [evidence("a.x passed"), evidence(f"a.x {other}", folder="second")]
    assert matrix([{"claims": "a.x"}], *folders).statuses == [status]
    assert matrix([{"claims": "a.x"}], *reversed(folders)).statuses == [status]


def test_subjects_of_one_name_in_two_folders_are_two_subjects(matrix, evidence, tmp_path):
    folders = []
    for name, result in (("a", "passed"), ("b", "not_run deselected")):
        command = {"command": f"delegate-check run {name}/s.py:one --claim a.x --repeat"}
        folders.append(evidence((f"a.x {result}", command), folder=name))
        (tmp_path / name / "s.py").touch()
    assert matrix([{"claims": "a.x"}], *folders).statuses == ["not_run"]


def test_a_reason_changes_the_exit_code_and_no_result(matrix, evidence):
    rows = [{"not_run": "Later."}, {"claims": "a.x", "not_run": "Unused."}]
    decided = matrix(rows, evidence("a.x passed"))
    assert (decided.statuses, decided.code) == (["not_run", "passed"], 0)
    assert "Later." in decided.read("md") and "Unused." not in decided.read("md")
    decided = matrix(rows, evidence("a.x failed"))
    assert (decided.statuses, decided.code) == (["not_run", "failed"], 1)
    assert matrix([{"not_run": " "}]).code == 3


@pytest.mark.parametrize("key", ["status", "Result", "passed", "negative"])
def test_no_key_holds_a_result(matrix, key):
    decided = matrix([{key: "passed"}])
    assert decided.code == 2 and f"matrix.yaml:6: A row has no key `{key}`" in decided.output


def test_words_cannot_swap_outcomes(matrix, evidence):
    rows, words = [{"claims": "a.x"}, {"not_run": "Later."}], {"failed": "Passed", "not_run": "Passed"}
    decided = matrix(rows, evidence("a.x failed"), results=words)
    assert (decided.statuses, decided.code) == (["failed", "not_run"], 1)
    for text in (decided.output, decided.read("md"), decided.read("html")):
        assert "✗ Passed (simulated) = failed" in text and "⊘ Passed = not run" in text


def test_a_glob_names_what_does_not_apply_and_counts_the_rest(matrix, evidence):
    given = evidence("a.x passed", "a.y not_run not_applicable", "b.x passed", "b.y not_run not_promised")
    decided = matrix([{"claims": "A.*"}, {"claims": ["a.x", "a.y"]}, {"claims": "a.y*"}, {"claims": "b.*"}], given)
    assert decided.statuses == ["passed", "not_run", "not_run", "not_run"]
    assert "not counted: `a.y`" in decided.read("md")


def test_against_gives_a_result_for_each_runtime(matrix, evidence):
    row = {"claims": "a.x", "against": ["simulated", "Live"]}
    decided = matrix([row], evidence("a.x passed"))
    assert (decided.statuses, decided.code) == (["not_run"], 3)
    assert "Passed (simulated) / Not run (live)" in decided.read("md")
    decided = matrix([row], evidence("a.x passed", ("a.x passed", LIVE)))
    assert decided.statuses == ["passed"]
    assert "Passed (simulated) / Passed (live)<br>Live: `https://multica.example`, 2026-05-04" in decided.read("md")


def test_against_hides_no_failure_and_makes_no_test_live(matrix, evidence, junit):
    rows = [{"claims": "a.x", "against": "simulated"}, {"tests": "test_a", "against": "live"}]
    decided = matrix(rows, evidence("a.x passed", ("a.x failed", LIVE)), junit(("t", "test_a")))
    assert decided.statuses == ["failed", "not_run"]


def test_a_pass_in_an_interrupted_run_is_none(matrix, evidence):
    decided = matrix([{"claims": "a.x"}, {"claims": "a.y"}], evidence("a.x passed", "a.y failed", interrupted=True))
    assert decided.statuses == ["not_run", "failed"] and "interrupted" in decided.output


def test_shards_count_only_together(matrix, command_line, variation):
    claims = ["executor.same-text-two-operations", "multica.workspace-on-create"]
    for number in (1, 2):
        chosen = [f"--claim={claim}" for claim in claims]
        assert command_line("run", variation(), *chosen, "--jobs=1", f"--shard={number}/2", f"--out=s{number}")[0] == 0
    rows = [{"claims": claim} for claim in claims]
    alone = matrix(rows, "--evidence=s1")
    assert alone.statuses == ["not_run", "not_run"] and "shard 1/2" in alone.output
    assert matrix(rows, "--evidence=s2", "--evidence=s1").statuses == ["passed", "passed"]


def test_a_claim_that_exists_but_is_in_no_evidence_did_not_run(matrix, evidence, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.delegate-check]\nscenarios = "own.yaml"\n')
    (tmp_path / "own.yaml").write_text("format: 1\nid: acme.new\nclaim: It holds.\nsteps: [{restart: {}}]\n")
    decided = matrix([{"claims": "host.intent-first"}, {"claims": "acme.*"}], evidence("acme.old passed"))
    assert (decided.statuses, decided.code) == (["not_run", "not_run"], 3)


def test_a_misspelt_claim_is_bad_input_whatever_reason_is_given(matrix, evidence):
    decided = matrix([{"claims": ["a.x", "host.intent-frist"], "not_run": "Later."}], evidence("a.x passed"))
    assert decided.code == 2 and not (decided.folder / "matrix.json").exists()
    assert "matrix.yaml:8: `host.intent-frist` matches no claim. Did you mean `host.intent-first`?" in decided.output


def test_a_stored_file_of_format_1_is_read_whole(command_line, evidence, junit):
    evidence(*(f"{one} passed" for one in ("executor.retry-creates-no-duplicate", "multica.retry-after-close")))
    assert command_line("matrix", SAMPLE, junit(("tests.test_executor", "test_marker_is_found")))[0] == 0
    stored, decided = YAML(typ="safe").load(SAMPLE), json.loads(Path("evidence/matrix.json").read_bytes())
    jsonschema.validate(stored, json.loads(SCHEMA.read_bytes()))
    assert [(row["status"], row["negative"]) for row in decided["rows"]] == [("passed", "not_run"), ("not_run",) * 2]
    assert all(decided[key] == stored[key] for key in ("title", "headers", "results"))
    for written, read in zip(stored["rows"], decided["rows"], strict=True):
        assert all(read[key] == written[key] for key in written.keys() - {"claims", "tests", "against"})
