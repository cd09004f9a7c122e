from field.kit import Error, on_cli


def end_overtakes_text():
    """A busy host reads the text and the turn's end together. An idle one got its answer in six runs of six."""
    busy = ("query(task)", "query(task); import asyncio, time; await asyncio.sleep(0.01); time.sleep(15)")
    assert on_cli("claude", ["ANSWER"], edit=busy, patience_seconds=60).waited_seconds


def failure_unnoticed():
    assert on_cli("claude", [Error()], patience_seconds=60).waited_seconds
