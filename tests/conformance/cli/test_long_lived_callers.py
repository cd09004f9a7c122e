"""Flaws that show only from a caller's second call on, planted in the pooled callers."""

from pathlib import Path

import pytest

POOLED = Path(__file__).with_name("pooled.py").read_text()
OBEYED, ASKS = "cli.refusal-is-obeyed", "self.approvers[conversation](method"
ON_CODEX = {
    '"claude-agent-acp"': '"codex-acp"',
    "    inbox, agent.approvers[name]": "MODE\n    inbox, agent.approvers[name]",
}
SET_MODE = 'await agent.call("session/set_mode", sessionId=name, modeId="read-only")'
OWN_AGENT = {"await CLAUDE.get()": "await Pool(CLAUDE.command, protocolVersion=1).get()"}


@pytest.fixture
def row_of(verdicts, tmp_path):
    def check(protocol, edits, claim):
        text = POOLED
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "edited.py").write_text(text)
        return verdicts(f"{tmp_path / 'edited.py'}:{protocol}", claim)[claim]

    return check


@pytest.mark.parametrize(("index", "variant"), [(0, "after a call"), (-1, "beside a call")])
def test_another_calls_person_is_not_the_one_to_ask(row_of, index, variant):
    row = row_of("app_server", {ASKS: f"[*self.approvers.values()][{index}](method"}, OBEYED)
    assert row.status == "failed" and row.variant.startswith(variant)
    assert "the `approve` of call(other)" in row.message


@pytest.mark.parametrize(
    ("when", "status"), [("True", "passed"), ("session.setdefault('by', agent) is agent", "failed")]
)
def test_codex_is_set_to_ask_in_a_loaded_session_too(row_of, when, status):
    row = row_of("acp", {**ON_CODEX, **OWN_AGENT, "MODE": f"    if {when}: {SET_MODE}"}, OBEYED)
    assert row.status == status
    assert status == "passed" or row.variant == "a later turn"


@pytest.mark.parametrize(
    ("instead", "outcome"),
    [("raise Gone", "passed"), ("session.clear()", "failed"), ("await asyncio.Future()", "failed")],
)
def test_a_session_whose_agent_died_may_fail_and_may_not_start_anew_or_hang(row_of, instead, outcome):
    edits = {'await agent.call("session/resume", sessionId=session["id"], **place)': instead}
    row = row_of("acp", edits, "cli.session-outlives-agent")
    assert (row.reason or row.status) == outcome, row.message


def test_a_piece_that_equals_the_last_is_no_repeat(row_of):
    edits = {
        'one["content"]["text"] for one in updates': 'one["content"]["text"] for one, _ in itertools.groupby(updates)'
    }
    row = row_of("acp", edits, "sandbox.output-is-whole")
    assert (row.status, row.variant) == ("failed", "equal pieces")


@pytest.mark.parametrize(("handler", "status"), [("raise", "passed"), ("session.clear()", "failed")])
def test_a_session_that_cannot_be_loaded_is_not_silently_replaced(row_of, handler, status):
    resume = 'await agent.call("session/resume", sessionId=session["id"], **place)'
    guarded = f"try:\n            {resume}\n        except Exception:\n            {handler}"
    row = row_of("acp", {resume: guarded}, "cli.lost-session-is-noticed")
    assert row.status == status, row.message
