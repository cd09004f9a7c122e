from field.kit import on_cli

OUR_MODEL = ("model=", "model_no_resolve=True, model=")


def cancel_ignored():
    assert on_cli("opencode", [], edit=OUR_MODEL, then="cancel").left_running


def long_task():
    assert "too long" in on_cli("opencode", ["ANSWER"], task="word " * 30_000).error


def task_read_as_option():
    outcome = on_cli("opencode", ["ANSWER"], edit=OUR_MODEL, task="- fix the failing test")
    assert "Options:" in outcome.error and not outcome.received


def limit_waits_for_pipes():
    place = "task, Path(world.cli.workdir)"
    codex = (f'"opencode", {place}', f'"codex", {place}, timeout_seconds=15')
    outcome = on_cli("codex", [], edit=codex, patience_seconds=30, watch_agents=True)
    assert outcome.waited_seconds and outcome.left_running
