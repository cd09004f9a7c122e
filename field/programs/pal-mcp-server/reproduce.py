from field.kit import Error, Say, on_cli

CODEX, CLAUDE = {"subject": "subject_codex"}, {"subject": "subject_claude"}


def failure_as_answer():
    assert "API Error" in on_cli("claude", [Error()], **CLAUDE).answer
    assert on_cli("codex", [Say("NOTE", run="true"), Error()], **CODEX).answer == "NOTE"


def cancel_ignored():
    assert on_cli("codex", [], then="cancel", **CODEX).left_running


def line_separator():
    assert on_cli("codex", [Say("NOTE", run="true"), "ANS\u2028WER"], **CODEX).answer == "NOTE"


def continued_answer():
    assert on_cli("claude", [Say("FIRST half, ", token_limit=True), "SECOND half"], **CLAUDE).answer == "SECOND half"


def limit_kills_only_the_wrapper():
    shorter = ('{"working_dir"', '{"timeout_seconds": 15, "working_dir"')
    outcome = on_cli("codex", [], edit=shorter, patience_seconds=30, watch_agents=True, **CODEX)
    assert outcome.waited_seconds and outcome.left_running
