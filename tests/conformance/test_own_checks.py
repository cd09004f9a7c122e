"""A user's steps, invariants and backend: they work in every command, and their own errors are theirs."""

import json
import shutil
from pathlib import Path

import httpx
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
DISPATCH = "executor.handle-binds-operation"
CHECKS = """
from delegate_check import Violation, invariant, step

@step("acme.asks")
async def asks(scene, *, step: int, json: list[str] = ()):
    assert step < 9
    if (scene.calls[-1].arguments["request"]["budget"], json) != ({"tokens": step}, ["x"]):
        raise Violation(f"It was asked {scene.calls[-1].arguments['request']['budget']}.")

@invariant("acme.no-comments-read")
def no_comments_read(scene):
    if any(request.path.endswith("/comments") for request in scene.requests):
        raise Violation("It read the comments.")
"""


def rows(folder):
    claims = json.loads((folder / "evidence/evidence.json").read_text())["claims"]
    return {row["id"]: row for row in claims if row["reason"] != "deselected"}


def scenario(folder, *steps):
    (folder / "own.yaml").write_text(json.dumps({"format": 1, "id": "acme.own", "steps": steps}))
    return "--scenario", "own.yaml", "--claim", "acme.own"


def test_the_example_passes_its_scenarios(command_line, tmp_path):
    example = EXAMPLES / "own_checks"
    own = ("--claim", "acme.rate-*", "--claim", "acme.blocked-*")
    code, printed = command_line("run", example / "subject.py", "--scenario", example / "scenarios", *own)
    assert (code, len(rows(tmp_path))) == (0, 2), printed


@pytest.mark.slow
def test_an_invariant_is_a_row_that_any_scenario_can_fail(command_line, variation, tmp_path):
    subject = variation(preamble=CHECKS, options=", checks=[no_comments_read]")
    assert command_line("run", subject, "--claim", "acme.*", "--claim", DISPATCH, "--jobs", 2)[0] == 1
    found = rows(tmp_path)
    assert (found["acme.no-comments-read"]["message"], found[DISPATCH]["status"]) == ("It read the comments.", "passed")
    code, printed = command_line("replay", Path("evidence", found["acme.no-comments-read"]["replay"]))
    assert (code, "It read the comments." in printed) == (1, True)
    assert command_line("explore", subject, "--runs", 3)[0] == 1
    assert command_line("replay", Path("evidence", rows(tmp_path)["explore.acme.no-comments-read"]["replay"]))[0] == 1


def test_an_invariant_that_asks_for_a_missing_work_item_fails_no_other_claim(verdicts, variation):
    preamble = "from delegate_check import invariant\n@invariant('acme.looks')\ndef looks(scene): scene.work_item('a')"
    rows = verdicts(variation(preamble=preamble, options=", checks=[looks]"), "*.missing-remote", "*.crash-then-retry")
    assert [row.status for row in rows.values()] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        ({"step": 3, "json": ["x"]}, 0, "1 passed"),
        ({"step": 4, "json": ["x"]}, 1, "It was asked {'tokens': 3}."),
        ({"step": "three"}, 2, "own.yaml:1: `step` in the step `acme.asks`"),
        ({"stp": 3}, 2, "Did you mean `step`?"),
        ({"step": 9}, 2, "adapter.py:10: Your check `acme.asks` failed with AssertionError"),
    ],
)
def test_a_step_sees_the_calls_and_takes_checked_arguments(command_line, variation, tmp_path, arguments, code, told):
    subject = variation(preamble=CHECKS, options=", checks=[asks]")
    own = scenario(tmp_path, {"dispatch": {"operation": "a", "budget": {"tokens": 3}}}, {"acme.asks": arguments})
    exit_code, printed = command_line("run", subject, *own)
    assert (exit_code, told in printed) == (code, True), printed


@pytest.mark.parametrize(
    ("line", "slip", "cause"),
    [
        ('task = str(json.loads(request.body)["task"])', "task = 1 / 0", "ZeroDivisionError"),
        ('self.jobs[item_id].state, self.jobs[item_id].output = "done", result', "self.nothing()", "AttributeError"),
        (
            "def handle(self, request: Request) -> Response:",
            "def handle(self, request): return 7\n    def x(_):",
            "int",
        ),
    ],
)
def test_a_slip_in_a_users_backend_is_theirs(new_process, tmp_path, line, slip, cause):
    backend = shutil.copytree(EXAMPLES / "own_backend", tmp_path / "own") / "jobs_backend.py"
    text = backend.read_text()
    backend.write_text(text.replace(line, slip))
    process = new_process("run", "own/subject.py", "--claim", "executor.collect-repeatable")
    printed = process.communicate()[0]
    number = text[: text.index(line)].count("\n") + 1
    assert (process.returncode, f"jobs_backend.py:{number}: Your backend" in printed, cause in printed) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize("fixture", ["fake_backend", "respx_backend"])
def test_the_fixtures_take_a_users_backend(request, monkeypatch, fixture):
    monkeypatch.syspath_prepend(EXAMPLES / "own_backend")
    jobs = request.getfixturevalue(fixture)(__import__("jobs_backend").JobsBackend)
    client = httpx.Client(base_url=jobs.url, headers={"Authorization": f"Bearer {jobs.token}"})
    jobs.fault("reject", status=429, retry_after=7)
    assert client.post("/jobs", json={"task": "Count."}).headers["retry-after"] == "7"
    job_id = client.post("/jobs", json={"task": "Count."}).json()["id"]
    jobs.finish(job_id, "42")
    assert client.get(f"/jobs/{job_id}").json()["output"] == "42"


def test_serve_takes_a_users_backend(new_process):
    served = json.loads(new_process("serve", f"{EXAMPLES}/own_backend/jobs_backend.py:JobsBackend").stdout.readline())
    headers = {"Authorization": f"Bearer {served['token']}"}
    assert httpx.post(f"{served['url']}/jobs", json={"task": "Count."}, headers=headers).status_code == 201
