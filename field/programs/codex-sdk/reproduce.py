from signal import SIGTERM

from field.kit import Say, on_cli


def line_separator():
    assert "Failed to parse item" in on_cli("codex", ["ANS\u2028WER"]).error


def stopped_codex_succeeds():
    from_path = ("new Codex()", 'new Codex({ codexPathOverride: "codex" })')
    outcome = on_cli("codex", [Say("NOTE", run="true")], old_codex=True, edit=from_path, then=SIGTERM, after_requests=2)
    assert outcome.answer == "NOTE"
