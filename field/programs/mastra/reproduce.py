from field.kit import on_a2a


def failure_as_answer():
    assert on_a2a("failed").answer == "REASON"


def line_breaks_inserted():
    assert on_a2a("chunks").answer == "ANS\nWER"
