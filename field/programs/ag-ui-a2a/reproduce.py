from field.kit import on_a2a


def artifacts_left_out():
    assert on_a2a("answer").answer == ""


def failure_as_answer():
    assert on_a2a("failed").answer == "REASON"


def started_twice():
    assert on_a2a("stream breaks").received == ["started", "started"]
