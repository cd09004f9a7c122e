from field.kit import Say, on_cli


def note_at_the_limit():
    shorter = ("run_turn(task)", "run_turn(task, turn_timeout=10)")
    assert on_cli("codex", [Say("NOTE", run="true")], edit=shorter).answer == "NOTE"
