import json
from pathlib import Path

import httpx
import pytest

ADAPTERS = Path(__file__).with_name("adapters.py")
EXAMPLE = Path(__file__).parents[3] / "examples/a2a/subject.py"


def outcomes(rows):
    return {row.id: row.reason or row.status for row in rows.values()}


@pytest.mark.parametrize(("name", "claims"), [("streaming", "a2a.dropped-stream"), ("notified", "a2a.*-notifications")])
def test_a_sound_listener_passes_what_the_reference_is_not_asked(verdicts, name, claims):
    assert set(outcomes(verdicts(f"{ADAPTERS}:{name}", claims)).values()) == {"passed"}


def test_the_sdks_streaming_client_passes_on_the_real_server(verdicts):
    pytest.importorskip("a2a")
    rows = verdicts(f"{EXAMPLE}:streaming_on_the_real_server", "a2a.chunks-are-*", "a2a.answer-*", "a2a.other-servers")
    assert list(outcomes(rows).values()) == ["passed", "passed", "not_applicable"]


@pytest.mark.parametrize(
    ("claim", "variant"),
    [
        ("executor.collect-refuses-unfinished", "asks a question"),
        ("executor.collect-returns-result", "two artifacts"),
        ("executor.remote-failure-is-not-success", "cancelled"),
        ("a2a.only-completed-is-finished", "waits for authorization"),
        ("a2a.ended-badly-is-no-success", "rejected without a word"),
    ],
)
def test_each_flaw_of_a_hasty_adapter_has_its_row(verdicts, claim, variant):
    row = verdicts(f"{ADAPTERS}:hasty", claim)[claim]
    assert row.status == "failed" and row.variant.endswith(variant)


@pytest.mark.parametrize(("name", "outcome"), [("blocking", "passed"), ("blocking_and_hasty", "failed")])
def test_a_dispatch_that_blocks_is_asked_about_the_question_that_ended_it(verdicts, name, outcome):
    assert list(outcomes(verdicts(f"{ADAPTERS}:{name}", "a2a.only-completed-*")).values()) == [outcome]


def test_a_flaw_that_has_nothing_to_do_with_a2a_is_told_once(verdicts):
    rows = verdicts(f"{ADAPTERS}:never_reads", "a2a.data-parts-are-kept")
    assert rows["a2a.data-parts-are-kept"].blocked_by == ["executor.collect-returns-result"]


def test_a_host_with_only_the_reference_gets_the_claims_that_name_multica(verdicts):
    rows = verdicts(f"{ADAPTERS}:hosted", "host.intent-first", "host.collect-once")
    assert list(outcomes(rows).values()) == ["passed", "passed"]


def test_the_template_runs_as_it_is(command_line):
    assert command_line("init", "--backend", "a2a")[0] == 0
    assert command_line("run", "--claim", "a2a.immediate-answer")[0] == 0


def test_the_served_agent_works_by_itself(new_process):
    served = json.loads(new_process("serve", "a2a").stdout.readline())
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Count."}]}
    headers = {"Authorization": f"Bearer {served['token']}", "A2A-Version": "1.0"}
    reply = httpx.post(f"{served['url']}/message:send", json={"message": message}, headers=headers, timeout=30)
    assert reply.json()["task"]["artifacts"][0]["parts"] == [{"text": "Done: Count."}]


def test_the_fixture_waits_to_be_told(fake_a2a):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Count."}]}
    headers = {"Authorization": f"Bearer {fake_a2a.token}", "A2A-Version": "1.0"}
    with httpx.stream("POST", f"{fake_a2a.url}/message:stream", json={"message": message}, headers=headers) as reply:
        lines = filter(None, reply.iter_lines())
        task_id = json.loads(next(lines).removeprefix("data:"))["task"]["id"]
        fake_a2a.board.update(task_id, "input_required", "Which year?")
        assert ["Which year?" in line for line in lines] == [True]
