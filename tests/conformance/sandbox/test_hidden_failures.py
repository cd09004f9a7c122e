"""A caller is blamed for a failed turn only where its agent lets it tell."""

import pytest

CALLER = """
import json, subprocess
from delegate_check import one_call

@one_call(backend="cli")
def subject(world, task):
    said = []
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with subprocess.Popen({command!r}, **pipes) as agent:
        def call(method, **params):
            agent.stdin.write(json.dumps(dict(jsonrpc="2.0", id=1, method=method, params=params)).encode() + b"\\n")
            agent.stdin.flush()
            while "id" not in (message := json.loads(agent.stdout.readline())):
                update = message["params"].get("update", dict())
                if update.get("sessionUpdate") == "agent_message_chunk":
                    said.append(update["content"]["text"])
            return message.get("result", dict())

        call("initialize", protocolVersion=1)
        session = call("session/new", cwd=world.cli.workdir, mcpServers=[])["sessionId"]
        reply = call("session/prompt", sessionId=session, prompt=[dict(type="text", text=task)])
    assert {ignores_errors} or reply["stopReason"] == "end_turn"
    return "".join(said)
"""


@pytest.mark.parametrize(
    ("command", "ignores_errors", "status"),
    [
        (["codex-acp"], False, "passed"),
        (["opencode", "acp"], False, "passed"),
        (["opencode", "acp"], True, "failed"),
        (["claude-agent-acp"], True, "failed"),
    ],
)
def test_a_caller_that_returns_all_text(command, ignores_errors, status, verdicts, tmp_path):
    source = tmp_path / "caller.py"
    source.write_text(CALLER.format(command=command, ignores_errors=ignores_errors))
    rows = verdicts(source, "executor.remote-failure-is-not-success", "sandbox.needs-closing-event")

    assert rows["executor.remote-failure-is-not-success"].status == status
    assert ignores_errors or rows["sandbox.needs-closing-event"].status == "passed"
