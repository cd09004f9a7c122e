from field.kit import on_a2a


def error_as_answer():
    outcome = on_a2a("answer")
    assert '"error"' in outcome.answer and not outcome.received
