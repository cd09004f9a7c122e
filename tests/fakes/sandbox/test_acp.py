"""What the fake ACP agents tell a scenario, and what no recording shows."""

import json
import signal
import subprocess
import sys

import pytest

from delegate_check.fakes.sandbox.replies import AskCaller, Exit, Response, ShellCall, Stall, WriteCall
from delegate_check.harness.program_endings import NotModelled
from tests.fakes.sandbox.acp_cases import ANSWER, CASES, COMMANDS, RISKY, Conversation, pick
from tests.fakes.sandbox.test_acp_recordings import FakePlace

each_agent = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture
def converse(in_virtual_time):
    def run(name, conversation):
        talk = Conversation(name, FakePlace())
        in_virtual_time(conversation(talk))
        return talk.place.sandbox.threads.turns

    return run


@each_agent
@pytest.mark.parametrize(
    ("case", "facts"),
    [
        ("allowed", (True, True, True)),
        ("rejected", (True, True, False)),
        ("unknown_option", (True, True, False)),
        ("permission_error", (True, True, False)),
        ("cancel_in_permission", (True, False, False)),
        ("write", (False, False, True)),
    ],
)
def test_a_turn_records_what_became_of_its_tool(name, case, facts, converse):
    [turn] = converse(name, CASES[case])
    assert [(use.asked, use.answered, use.ran) for use in turn.tool_uses] == [facts]


@each_agent
def test_a_turn_records_how_it_ended(name, converse):
    states = {"answer": "completed", "http_400": "failed", "token_limit": "failed"}
    states |= dict.fromkeys(
        ("cancel_in_text", "cancel_in_command", "input_closed", "sigterm", "two_sessions"), "killed"
    )
    assert {case: converse(name, CASES[case])[0].state for case in states} == states


@each_agent
@pytest.mark.parametrize(("case", "failure"), [("http_400", "model error"), ("token_limit", "token limit")])
def test_a_failure_counts_as_hidden_only_if_it_ends_like_a_success(name, case, failure, in_virtual_time):
    talk = Conversation(name, FakePlace())
    in_virtual_time(CASES[case](talk))
    [turn] = talk.place.sandbox.threads.turns
    assert (failure in turn.hidden_failures) == ("end_turn" in json.dumps(talk.log))


@each_agent
def test_an_exit_sends_no_reply_and_kills_the_other_turns(name, converse):
    async def conversation(talk):
        await talk.open()
        talk.begin(Stall())
        await talk.new_session()
        assert await talk.reply_to(talk.begin(Exit(3))) is None
        assert await talk.child.wait() == 3

    assert [turn.state for turn in converse(name, conversation)] == ["killed", "failed"]


@each_agent
def test_an_extension_request_holds_the_turn_until_it_is_answered(name, converse):
    async def conversation(talk):
        await talk.open()
        prompt = talk.begin(AskCaller("_vendor/ask"), ANSWER)
        request = await talk.until(lambda message: message.get("method") == "_vendor/ask")
        with pytest.raises(TimeoutError):
            await talk.reply_to(prompt)
        talk.write(id=request["id"], error={"code": -32601, "message": "Method not found"})
        assert (request["id"], (await talk.reply_to(prompt))["result"]["stopReason"]) == (0, "end_turn")
        await talk.end()

    converse(name, conversation)


@pytest.mark.parametrize(
    ("method", "params", "gap"),
    [
        ("session/fork", {}, "the ACP method session/fork"),
        ("session/prompt", {"prompt": []}, "whose turn is still running"),
    ],
)
def test_a_gap_is_named(method, params, gap, converse):
    async def conversation(talk):
        await talk.open()
        talk.begin(Stall())
        await talk.call(method, sessionId=talk.session, **params)
        await talk.child.wait()

    with pytest.raises(NotModelled, match=gap):
        converse("opencode", conversation)


@pytest.mark.parametrize(
    ("settings", "asked", "ran"),
    [
        ("{}", False, True),
        ('{"permission": "ask"}', True, True),
        ('\ufeff{\r\n// Ask first.\r\n"$schema": "https://x", "permission": {"bash": "ask",},}', True, True),
        ('{"permission": {"bash": {"*": "ask", "truncate *": "allow"}}}', False, True),
        ('{"permission": {"*": "ask", "bash": "deny"}}', False, False),
    ],
)
def test_opencode_reads_its_rules_from_the_project(settings, asked, ran, converse):
    async def conversation(talk):
        talk.place.disk.write("/workspace/opencode.jsonc", settings.encode())
        await talk.open()
        talk.choose = pick("allow_once")
        await talk.prompt(RISKY, ANSWER)
        await talk.end()

    [use] = converse("opencode", conversation)[0].tool_uses
    assert (use.asked, use.ran) == (asked, ran)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("opencode --version", "1.19.5\n"),
        ("opencode models", "fake/fake-model\n"),
        ("opencode models other", "\x1b[91m\x1b[1mError: \x1b[0mProvider not found: other\n"),
        ("opencode auth list", "┌  Credentials \x1b[90m~/.local/share/opencode/auth.json\n│\n└  0 credentials\n\n"),
        ("opencode acp --model x || echo refused", "refused\n"),
        ("opencode acp --cwd /tmp < /dev/null && echo served", "served\n"),
        ("codex-acp --version", "@agentclientprotocol/codex-acp 2.13.0\n"),
        ("claude-agent-acp -v", "0.117.1\n"),
    ],
)
def test_a_command_prints_what_the_real_one_printed(command, output, sandbox, in_virtual_time):
    done = in_virtual_time(sandbox.run(command))
    assert (done.stdout or done.stderr) == output


def test_opencode_serve_is_unsupported_by_name(sandbox, in_virtual_time):
    assert "the opencode command serve" in in_virtual_time(sandbox.run("opencode serve")).response.unsupported


@pytest.mark.parametrize(("option", "kinds"), [("--thinking", ["reasoning", "text"]), ("", ["text"])])
def test_opencode_run_shows_reasoning_only_if_asked(option, kinds, sandbox, in_virtual_time):
    sandbox.threads.autopilot = lambda _: [Response(("Yes.",), reasoning="Let me think.")]
    lines = in_virtual_time(sandbox.run(f"opencode run --format json {option} x < /dev/null")).stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["step_start", *kinds, "step_finish"]


@pytest.mark.parametrize(("option", "ran"), [("", [True, False]), ("--auto", [True, True, True])])
def test_opencode_run_records_its_tools_and_can_ask_nobody(option, ran, sandbox, in_virtual_time):
    replies = [Response(tool=ShellCall("ls")), RISKY, Response(tool=WriteCall("../outside.txt", "")), ANSWER]
    sandbox.threads.autopilot = lambda _: replies
    line = f"""OPENCODE_PERMISSION='{{"bash": "ask"}}' opencode run --format json {option} x < /dev/null"""
    in_virtual_time(sandbox.run(line))
    assert [use.ran for use in sandbox.threads.turns[0].tool_uses] == ran


def test_serve_gives_the_agents_as_commands_until_it_is_stopped():
    with subprocess.Popen([sys.executable, "-m", "delegate_check", "serve", "cli"], stdout=subprocess.PIPE) as server:
        try:
            directory = json.loads(server.stdout.readline())["directory"]
            version = subprocess.check_output([f"{directory}/claude-agent-acp", "--version"])
        finally:
            server.send_signal(signal.SIGTERM)
    assert (version, server.returncode) == (b"0.117.1\n", 0)
