from signal import SIGTERM

from field.kit import Say, on_cli

WITH_OUR_KEY = ("build_runner({}", "build_runner({'use_api_billing': True}")


def stopped_codex_succeeds():
    note = Say("NOTE", run="true")
    outcome = on_cli("codex", [note], subject="subject_codex", old_codex=True, then=SIGTERM, after_requests=2)
    assert outcome.answer == "NOTE"


def cut_off_opencode_succeeds():
    assert on_cli("opencode", [Say("HALF of an ans", token_limit=True)], subject="subject_opencode").answer


def continued_answer():
    replies = [Say("FIRST half, ", token_limit=True), "SECOND half"]
    assert on_cli("claude", replies, subject="subject_claude", edit=WITH_OUR_KEY).answer == "SECOND half"


def long_task():
    for name in ("claude", "opencode"):
        assert "too long" in on_cli(name, ["ANSWER"], subject=f"subject_{name}", task="word " * 30_000).error
