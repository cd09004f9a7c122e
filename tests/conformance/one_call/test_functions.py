from pathlib import Path

import pytest

from delegate_check import one_call
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import load_subjects

HERE = Path(__file__).parent
REFERENCE = "delegate_check.conformance.one_call.subjects:codex_exec"
CANNOT_CANCEL_REMOTE_WORK = {"one_call.leaves-nothing-running", "one_call.cancel-stops-work"}


def failed(rows):
    return {row.id: row.message for row in rows.values() if row.status in ("failed", "error")}


@pytest.mark.slow
@pytest.mark.parametrize("subject", load_subjects(str(HERE / "correct.py")), ids=lambda subject: subject.name)
def test_a_correct_function_passes_however_it_is_built(verdicts, subject):
    rows = verdicts(subject.source)
    assert set(failed(rows)) <= (set() if subject.backend == "cli" else CANNOT_CANCEL_REMOTE_WORK), failed(rows)
    assert {row.reason for row in rows.values()} <= {None, "needs", "not_applicable"}
    assert sum(row.status == "passed" for row in rows.values()) >= 14


@pytest.mark.parametrize(
    ("name", "claim", "seen"),
    [
        ("constant_after_the_work", "executor.collect-returns-result", "returned the text 'Done.', but the worker"),
        ("always_raises", "executor.collect-returns-result", "raised RuntimeError: No., although the work was"),
        ("returns_a_list", "executor.collect-returns-result", "a list, which is neither text nor shaped like"),
        ("tells_only_the_exit_code", "executor.reason-reaches-the-caller", "does not pass that on"),
        ("without_a_limit", "executor.calls-end", "had not ended"),
        ("kills_only_the_wrapper", "one_call.leaves-nothing-running", "the work on codex thread 1 goes on"),
        ("waits_for_a_closing_event", "one_call.notices-the-end", "120 s after the work no longer existed"),
        ("refuses_unknown_events", "one_call.gets-over-blemishes", "ValueError: rate_limit_event"),
        ("never_reads_errors", "cli.reads-any-framing", "still waiting 900 s after the work was delivered"),
        ("decodes_each_read", "cli.reads-any-framing", "Findings: \ufffd"),
        ("asks_twice", "one_call.no-second-start", "although it had been delivered"),
        ("one_history_for_all", "one_call.session-continues", "has a `session` of its own"),
        ("blocks_its_loop", "one_call.cancel-stops-work", "blocks its event loop"),
    ],
)
def test_a_flaw_fails_for_its_own_reason(verdicts, name, claim, seen):
    assert seen in failed(verdicts(f"{HERE / 'flawed.py'}:{name}", claim))[claim]


def test_a_constant_passes_nothing(verdicts):
    rows = verdicts(f"{HERE / 'flawed.py'}:constant")
    assert list(failed(rows)) == ["one_call.starts-the-work"]
    assert [row.id for row in rows.values() if row.status == "passed"] == []


def test_taking_a_note_for_the_answer_fails_one_claim(verdicts):
    claims = "executor.collect-returns-result", "one_call.no-second-start", "cli.reads-any-framing"
    assert list(failed(verdicts(f"{HERE / 'flawed.py'}:first_message", *claims))) == [claims[0]]


def test_the_reason_may_be_in_an_attribute_of_the_exception(verdicts):
    [row] = verdicts(f"{HERE / 'flawed.py'}:keeps_the_output_in_its_error", "executor.reason-*").values()
    assert row.status == "passed"


def test_a_plain_function_is_not_cancelled(verdicts):
    [row] = verdicts(f"{HERE / 'correct.py'}:opencode", "one_call.cancel-stops-work").values()
    assert (row.status, row.reason) == ("not_run", "needs")


def test_claims_that_need_a_handle_or_a_server_get_no_row():
    ids = {claim.id for claim in claims_for(load_subjects(REFERENCE)[0])}
    assert {"executor.collect-returns-result", "sandbox.prompt-is-data", "cli.death-is-no-success"} <= ids
    assert not ids & {"executor.handle-survives-restart", "executor.no-secret-leak", "sandbox.spares-other-sessions"}


def generator(world, task):
    yield task


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda world: "", "takes the World and the task"),
        (lambda w, t, other: "", "may name"),
        (generator, "generator"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused(function, problem):
    with pytest.raises(BadInput, match=problem):
        one_call(backend="cli")(function)


@pytest.mark.slow
def test_explore_finds_a_flaw_that_replays_and_nothing_in_the_reference(command_line):
    assert command_line("explore", REFERENCE, "--runs", "60", "--jobs", "1")[0] == 0
    code, output = command_line("explore", f"{HERE / 'flawed.py'}:without_a_limit", "--runs", "60", "--out", "flaw")
    assert code == 1, output
    code, output = command_line("replay", "flaw/replays/explore.calls-end.yaml")
    assert (code, "had not ended" in output) == (1, True)


def test_a_task_too_long_for_an_argument_gets_advice_about_that(verdicts, tmp_path):
    source = tmp_path / "caller.py"
    source.write_text(
        "import subprocess\nfrom delegate_check import one_call\n@one_call(backend='cli')\ndef subject(world, task):\n"
        "    command = ['claude', '-p', '--', task]\n"
        "    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)\n"
    )
    row = verdicts(source, "executor.task-arrives-intact")["executor.task-arrives-intact"]

    assert row.status == "failed" and "128 KiB" in row.advice and "`backend`" not in row.advice


def test_a_call_that_the_backend_always_refuses_has_not_shown_that_it_starts_only_once(verdicts, tmp_path):
    (tmp_path / "refused.py").write_text(ANONYMOUS.replace("HEADER", "Authorization='Bearer no'"))
    row = verdicts(f"{tmp_path / 'refused.py'}:subject", "one_call.no-second-start")["one_call.no-second-start"]
    assert (row.status, row.reason) == ("not_run", "blocked")


ANONYMOUS = """
import httpx
from delegate_check import one_call

@one_call(backend="a2a")
def subject(world, task):
    def post(method, params, **headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return httpx.post(world.a2a.url, json=body, headers={"A2A-Version": "1.0", **headers}).raise_for_status().json()

    post("ListTasks", {}, HEADER)
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": task}]}
    return str(post("SendMessage", {"message": message}))
"""


@pytest.mark.parametrize(
    ("header", "status"),
    [("", "passed"), ("Authorization=f'Bearer {world.a2a.token}'", "failed"), ("Authorization='Bearer no'", "failed")],
    ids=["never a token", "a token only at first", "a wrong token"],
)
def test_the_a2a_agent_needs_a_token_once_it_was_shown_one(verdicts, tmp_path, header, status):
    (tmp_path / "anonymous.py").write_text(ANONYMOUS.replace("HEADER", header))
    [row] = verdicts(f"{tmp_path / 'anonymous.py'}:subject", "one_call.starts-the-work").values()
    assert (row.status, "401" in row.message) == (status, status == "failed")
