from field.kit import Broken, Page, on_model

PROMPT = "llm prompt --model gpt-4o --no-log"


def unfinished_stream():
    assert on_model([Page()]).answer == "\n"
    assert on_model([Broken("HALF of an answer " * 20, clean=True)]).answer.startswith("HALF")


def first_runs_race():
    together = (PROMPT, f"sh -c 'seq 4 | xargs -P 4 -n 1 {PROMPT}'")
    tries = (on_model(["ANSWER"] * 4, edit=together, after_requests=4) for _ in range(10))
    assert any("sqlite3" in (outcome.error or "") for outcome in tries)
