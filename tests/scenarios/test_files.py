"""Scenario files as users write them, well and badly."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delegate_check.scenarios.format import Scenario, read_scenario

REFERENCE = "delegate_check.conformance.multica.subjects"
GOOD = """\
format: 1
id: acme.retry-after-close
level: must
claim: A retried dispatch adopts its issue even after someone closed it.
failure: A second issue, so the work is done twice.
needs: [multica]
steps:
  - fault: {kind: lose-response, when: create}
  - dispatch: {operation: a, outcome: any}
  - multica.update: {operation: a, status: done}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {work_items: 1}
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.fixture
def run_file(command_line, tmp_path):
    def run(content):
        (tmp_path / "own.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command_line("run", REFERENCE, "--scenario", "own.yaml", "--claim", "acme.*")

    return run


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n\r\n").encode(),
        GOOD.encode("utf-16"),
        GOOD.replace("must", "MUST")
        .replace("steps", "Steps")
        .replace("restart: {}", "Restart")
        .replace("kind", "Kind"),
    ],
    ids=["clean", "BOM, CRLF and blank lines", "UTF-16", "letter case"],
)
def test_the_documented_scenario_passes_however_it_is_saved(run_file, tmp_path, content):
    assert run_file(content)[0] == 0
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    assert [(row["status"], row["level"]) for row in rows if row["reason"] != "deselected"] == [("passed", "must")]
    assert {row["id"].partition(".")[0] for row in rows} == {"executor", "multica", "acme"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD.replace("restart", "restrat"), "own.yaml:11: Unknown step `restrat`. Did you mean `restart`?"),
        (GOOD.replace("outcome", "outcom"), "own.yaml:9: Unknown key `outcom` in the step `dispatch`. Did you mean"),
        (GOOD.replace("items: 1", "items: one"), "own.yaml:13: `work_items` in the step `expect`: Input should be"),
        (GOOD.replace("lose-response", "loose-response"), "Did you mean `lose-response`?"),
        (GOOD.replace("work_items: 1", ""), "own.yaml:13: There is nothing to check"),
        (GOOD + "level: should\n", "own.yaml:14: Duplicate key `level`; it is also on line 3."),
        (GOOD.replace("acme.", "multica."), "own.yaml:2: Duplicate id `multica.retry-after-close`"),
        (GOOD.replace("format: 1", "format: 2\nnew: 1"), "own.yaml:1: The file has format 2"),
        (GOOD.replace("[multica]", "[multika]"), "own.yaml:6: Unknown need `multika`. Did you mean `multica`?"),
        (GOOD.replace("  - restart", "\t- restart"), "own.yaml:11: This is not valid YAML"),
        (GOOD.replace("twice", "twic\xe9").encode("latin-1"), "own.yaml:5: This is not UTF-8"),
        (GOOD + BOMB, "With its aliases expanded, the file is over the limit"),
        (GOOD + "x: &x [*x]\n", "nests deeper than the limit"),
        (GOOD + "x: " + "[" * 5000, "nests deeper than the limit"),
        (GOOD + "#" * 2**20, "larger than the limit of 1 MiB"),
        (GOOD + "x: !!python/object/apply:os.getcwd []\n", "own.yaml:14: This is not valid YAML"),
        ("", "own.yaml:1: The file is empty."),
        ("- just a list", "own.yaml:1: Expected a mapping"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_gets_one_message_with_its_line(run_file, content, message):
    code, printed = run_file(content)
    assert code == 2
    assert message in printed
    assert printed.count("\n") == 1


def test_two_files_cannot_share_an_id(command_line, tmp_path):
    (tmp_path / "own").mkdir()
    for name in ("a.yaml", "b.YML"):
        (tmp_path / "own" / name).write_text(GOOD)
    code, printed = command_line("run", REFERENCE, "--scenario", "own")
    assert code == 2
    assert "own/b.YML:2: Duplicate id `acme.retry-after-close`: it is also in own/a.yaml." in printed


def test_a_fault_that_never_fires_is_no_pass(run_file):
    code, printed = run_file(GOOD.replace("when: create", "when: write"))
    assert code == 3
    assert "never fired" in printed


def test_a_duplicate_from_a_late_create_is_a_limit_of_multica(run_file):
    steps = """\
  - fault: {kind: delay, when: create, seconds: 5}
  - parallel:
      - dispatch: {operation: a}
      - [{wait: {seconds: 1}}, {dispatch: {operation: a, worker: second}}]
"""
    code, printed = run_file(GOOD.partition("  - ")[0] + steps)
    assert code == 0
    assert "Limit of the backend" in printed


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1) | st.sampled_from(["1", "null", "2026-01-01", " a\x85b ", "a: b #c", "x " * 200]))
def test_any_text_survives_a_replay_file(tmp_path_factory, task):
    steps = [{"dispatch": {"operation": "a", "task": task}}]
    path = tmp_path_factory.getbasetemp() / "round-trip.yaml"
    path.write_text(Scenario.of({"format": 1, "id": "a.b", "steps": steps}).to_yaml(), encoding="utf-8")
    assert read_scenario(path).header.steps == steps
