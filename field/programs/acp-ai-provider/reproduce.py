from field.kit import on_cli


def cancel_ignored():
    outcome = on_cli("claude", [], then="cancel", patience_seconds=30)
    assert outcome.waited_seconds and outcome.left_running


def death_unnoticed():
    on_opencode = ('"claude-agent-acp"', '"opencode", args: ["acp"]')
    assert on_cli("opencode", [], edit=on_opencode, then="kill the agent", patience_seconds=90).waited_seconds
