from field.kit import Say, on_cli


def interrupt_exits_0():
    no_limit, note = ("--timeout 30", ""), Say("NOTE", run="true")
    assert on_cli("claude", [note], then="cancel", after_requests=2, edit=no_limit).answer == "NOTE\n"
