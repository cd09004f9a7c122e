from signal import SIGINT

from field.kit import Say, on_cli


def interim_result():
    command = Say(call=("Bash", {"command": "sleep 2", "run_in_background": True}))
    assert on_cli("claude", [command, "NOTE", "ANSWER"]).answer == "NOTE"


def slash_command():
    outcome = on_cli("claude", ["ANSWER"], task="/clear the cache between tests")
    assert outcome.error is None and not outcome.received
