from signal import SIGINT

from field.kit import Error, Say, on_cli


def reason_lost():
    outcome = on_cli("claude", [Error(400, "REASON")])
    assert "exited with code 1" in outcome.error and "REASON" not in outcome.error


def interrupted_succeeds():
    assert on_cli("claude", [Say("NOTE", run="true")], then=SIGINT, after_requests=2).answer == "NOTE"


def slash_command():
    outcome = on_cli("claude", ["ANSWER"], task="/clear the cache between tests")
    assert outcome.error is None and not outcome.received


def line_break_inserted():
    assert on_cli("claude", [Say("ANS", token_limit=True), "WER"]).answer == "ANS\nWER"


def limit_ignored():
    assert on_cli("claude", [], edit=("600_000", "5_000"), patience_seconds=30).waited_seconds
