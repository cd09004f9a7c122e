from signal import SIGTERM

from field.kit import Broken, Error, Say, on_cli


def _on(subject, replies, *edit, **options):
    return on_cli("codex", replies, subject=subject, edit=("gpt-6-astra", "fake-model", *edit), **options)


def recovered_run_fails():
    outcome = _on("subject_exec", [Broken(), "ANSWER"])
    assert "Reconnecting" in outcome.error and len(outcome.received) == 2


def reason_lost():
    with_all_fields = ("signal });", "signal }).catch((e) => Promise.reject(e.message + JSON.stringify(e)));")
    outcome = _on("subject_exec", [Error(400, "REASON")], *with_all_fields)
    assert "exited with code 1" in outcome.error and "REASON" not in outcome.error


def stopped_codex_succeeds():
    from_path, note = ("{ cwd:", '{ codexPath: "codex", cwd:'), Say("NOTE", run="true")
    assert _on("subject_exec", [note], *from_path, old_codex=True, then=SIGTERM, after_requests=2).answer == "NOTE"


def death_unnoticed():
    assert _on("subject_app_server", [], then="kill the agent", patience_seconds=90).waited_seconds


def line_separator():
    assert _on("subject_app_server", ["ANS\u2028WER"]).waited_seconds
