from field.kit import Say, on_cli, on_stub

EXITS_AT_THE_END = """
read -r initialize; echo '{"id": 1, "result": {}}'
read -r initialized; read -r thread; echo '{"id": 2, "result": {"thread": {"id": "t"}}}'
read -r turn; echo '{"id": 3, "result": {"turn": {"id": "u"}}}'
sleep 2
for word in $(seq 200); do echo '{"method": "item/agentMessage/delta", "params": {"delta": "word"}}'; done
echo '{"method": "item/completed", "params": {"item": {"type": "agentMessage", "id": "m", "text": "ANSWER"}}}'
echo '{"method": "turn/completed", "params": {"turn": {"id": "u", "status": "completed"}}}'
"""


def note_at_the_limit():
    shorter = ("run_turn(task)", "run_turn(task, turn_timeout=10)")
    assert on_cli("codex", [Say("NOTE", run="true")], edit=shorter).answer == "NOTE"


def sub_agent_ends_the_turn():
    spawn = Say(call=("multi_agent_v1/spawn_agent", {"message": "A PART"}))
    replies = [spawn, Say("ANSWER", after_seconds=20)]
    assert on_cli("codex", replies, sub_agents={"A PART": "MY PART IS DONE"}).answer == "MY PART IS DONE"


def exit_loses_the_answer():
    """The order is a race, so it gets several tries."""
    assert on_stub("codex", EXITS_AT_THE_END + "sleep 5").answer == "ANSWER"
    assert any(on_stub("codex", EXITS_AT_THE_END).error for _ in range(10))
