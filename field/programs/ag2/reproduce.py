from field.kit import on_a2a

WITH_THE_REASON = (
    'return (await Agent("remote", config=config).ask(task)).body',
    'reply = await Agent("remote", config=config).ask(task); return [reply.body, reply.response.finish_reason]',
)


def canceled_succeeds():
    assert on_a2a("draft, then canceled", edit=WITH_THE_REASON).answer == ["DRAFT", "completed"]


def early_end_succeeds():
    assert on_a2a("ends before the answer", edit=WITH_THE_REASON).answer == ["HALF", "completed"]


def snapshot_ignored():
    assert on_a2a("completed at once", edit=WITH_THE_REASON).answer == [None, "completed"]


def draft_kept():
    assert on_a2a("draft, then replaced").answer == "DRAFTANSWER"


def only_text_kept():
    with_files = (WITH_THE_REASON[0], WITH_THE_REASON[1].replace("response.finish_reason", "files"))
    assert on_a2a("data", edit=with_files).answer == on_a2a("file", edit=with_files).answer == [None, []]
