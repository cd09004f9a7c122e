from field.kit import on_cli


def line_separator():
    assert on_cli("opencode", ["ANSWER"]).answer == "ANSWER"
    assert on_cli("opencode", ["ANS\u2028WER"]).answer == ""


def long_task():
    assert "too long" in on_cli("opencode", ["ANSWER"], task="word " * 30_000).error


def task_read_as_option():
    outcome = on_cli("opencode", ["ANSWER"], task="- fix the failing test")
    assert outcome.error and not outcome.received
