from field.kit import on_cli, on_stub

CUT_OFF = """
say() { echo "{\\"jsonrpc\\": \\"2.0\\", $1}"; }
read -r initialize; say '"id": 0, "result": {"protocolVersion": 1}'
read -r new; say '"id": 1, "result": {"sessionId": "s"}'
read -r prompt; chunk='{"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "HALF"}}'
say '"method": "session/update", "params": {"sessionId": "s", "update": '"$chunk}"
sleep 2; say '"id": 2, "result": {"stopReason": "max_tokens"}'
read -r more
"""


def update_dropped():
    """opencode pauses before it ends a turn, so a quick reader in an idle host gets the whole answer."""
    slowly = ("prompt(task))", "prompt(task), (one) => new Promise((go) => setTimeout(go, 5000, one)))")
    outcome = on_cli("opencode", ["ONE TWO THREE FOUR"], edit=slowly)
    assert outcome.answer is not None and outcome.answer != "ONE TWO THREE FOUR"


def stop_reason_lost():
    assert on_stub("opencode", CUT_OFF).answer == "HALF"


def start_hangs():
    assert on_stub("opencode", "sleep 600", patience_seconds=90).waited_seconds
