from field.kit import on_a2a


def failure_as_answer():
    assert on_a2a("failed").answer == "REASON"


def cancel_ignored():
    outcome = on_a2a("endless", then="cancel", patience_seconds=20)
    assert outcome.waited_seconds and "cancelled" not in outcome.received


def data_dropped():
    assert on_a2a("data").answer == ""


def five_minutes():
    outcome = on_a2a("endless", patience_seconds=330)
    assert "fetch failed" in outcome.error and "cancelled" not in outcome.received
