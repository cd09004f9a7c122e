from signal import SIGTERM

from field.kit import Say, on_cli


def stopped_codex_succeeds():
    assert on_cli("codex", [Say("NOTE", run="true")], old_codex=True, then=SIGTERM, after_requests=2).answer == "NOTE"
