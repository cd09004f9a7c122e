from field.kit import Say, on_model

RUN = "await build(case.parent, case.parent.children).run(task=case.prompt, cancellation_token=token)"
RESULTS_OF_THE_TOOL = (RUN, f"return [(one.content, one.is_error) for one in ({RUN}).messages[-2].content]")


def cut_off_child_succeeds():
    replies = [Say(call=("helper", {"task": "A task."})), Say("HALF of an ans", token_limit=True), "Done."]
    assert on_model(replies, edit=RESULTS_OF_THE_TOOL).answer == [["HALF of an ans", False]]
