from field.kit import Say, on_cli, on_stub

NOTE_AND_EXIT = """
read -r request
echo '{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"NOTE"}]}}'
sleep 2
"""


def interim_result():
    command = Say(call=("Bash", {"command": "sleep 2", "run_in_background": True}))
    assert on_cli("claude", [command, "NOTE", "ANSWER"]).answer == "NOTE"


def no_result_succeeds():
    from_path = ("{ cwd:", '{ pathToClaudeCodeExecutable: "claude", cwd:')
    assert on_stub("claude", NOTE_AND_EXIT, edit=from_path).answer == "NOTE"
