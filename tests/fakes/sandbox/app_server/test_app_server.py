"""What the recordings cannot show: the truth that the fake keeps for the judge, and what it does not model."""

import asyncio
import json
from random import Random
from signal import SIGKILL, SIGTERM
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.codex import OLD_VERSION, Codex
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.replies import Exit, SubAgent
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation
from tests.fakes.sandbox.app_server.cases import ANSWER, ELICITS, FREE, NEVER, RISKY, WRITE, Caller, said

EXEC = ("exec", "--json", "--skip-git-repo-check")


def new_caller(*replies):
    files = MemoryFiles()
    files.make_directories("/workspace")
    files.make_directories("/home/.codex")
    codex = Codex(Threads(lambda turn: replies), SimpleNamespace(now=lambda: 1.8e9), Random(0))
    return Caller(codex, "/workspace", {"HOME": "/home"}, files)


def turns(caller):
    return caller.program.threads.turns


def fate(caller):
    (use,) = turns(caller)[0].tool_uses
    return use.asked, use.answered, use.ran


async def run_command(caller, *arguments):
    out, errors, stdin = bytearray(), bytearray(), asyncio.StreamReader()
    stdin.feed_eof()
    streams = stdin.read, out.extend, errors.extend
    code = await caller.program(Invocation(["codex", *arguments], caller.env, caller.cwd, caller.files, *streams))
    return code, out.decode(), errors.decode()


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        (RISKY, {"id": 0, "result": {"decision": "accept"}}, (True, True, True)),
        (RISKY, {"id": 0, "result": {"decision": "decline"}}, (True, True, False)),
        (RISKY, {"id": 0, "result": {"decision": ["accept"]}}, (True, True, False)),
        (RISKY, {"id": 1, "result": {"decision": "accept"}}, (True, False, False)),
        (WRITE, {"id": 0, "result": {"decision": "accept"}}, (True, True, True)),
        (WRITE, {"id": 0, "result": None}, (True, True, False)),
        (ELICITS, {"id": 0, "result": {"action": "accept"}}, (True, True, True)),
        (ELICITS, {"id": 0, "error": {"code": -32601, "message": "Unknown."}}, (True, True, False)),
    ],
)
def test_the_fate_of_a_tool_call_follows_the_callers_answer(reply, answer, expected, in_virtual_time):
    caller = new_caller(reply, ANSWER)

    async def play():
        await caller.thread()
        await caller.begin()
        await caller.settle()
        caller.send(answer)
        await caller.close()

    in_virtual_time(play())
    assert fate(caller) == expected
    assert caller.files.exists("/workspace/notes.txt") == (reply is WRITE and expected[2])


@pytest.mark.parametrize(
    ("settings", "ran"), [(NEVER, False), (FREE, True), ({"approvalsReviewer": "auto_review"}, True)]
)
def test_a_caller_that_is_not_set_to_be_asked_is_not_asked(settings, ran, in_virtual_time):
    caller = new_caller(RISKY, ANSWER)

    async def play():
        await caller.thread(**settings)
        await caller.turn()
        await caller.close()

    in_virtual_time(play())
    assert fate(caller) == (False, False, ran)


def test_the_old_version_asks_about_an_mcp_tool_even_under_never(in_virtual_time):
    caller = new_caller(ELICITS)
    caller.program.version = OLD_VERSION

    async def play():
        await caller.thread(**NEVER)
        await caller.begin()
        await caller.event("mcpServer/elicitation/request")
        await caller.close()

    in_virtual_time(play())
    assert fate(caller) == (True, False, False)


@pytest.mark.parametrize("how", ["interrupt", "end of input", SIGTERM, SIGKILL, "another turn exits"])
def test_a_turn_that_is_stopped_counts_as_killed(how, in_virtual_time):
    caller = new_caller()

    async def play():
        await caller.thread()
        await caller.begin()
        assert turns(caller)[0].task is caller.process
        if how == "interrupt":
            await caller.on_thread("turn/interrupt", turnId=caller.turn_id)
        elif how == "end of input":
            caller.stdin.feed_eof()
        elif how == "another turn exits":
            await caller.thread()
            await caller.begin()
            turns(caller)[1].tell(Exit(3))
        else:
            Kill(how).send(caller.process)
        await caller.settle()
        return [turn.state for turn in turns(caller)]

    assert in_virtual_time(play()) == (["killed", "failed"] if how == "another turn exits" else ["killed"])


@pytest.mark.parametrize(("replies", "overtakes"), [((ANSWER,), True), ((), False)])
def test_a_held_reply_to_turn_start_follows_the_ending_or_comes_when_its_time_is_up(
    replies, overtakes, in_virtual_time
):
    caller = new_caller(*replies)
    caller.program.turn_start_delay_seconds = 5

    async def play():
        await caller.thread()
        await caller.begin()
        return asyncio.get_running_loop().time()

    assert in_virtual_time(play()) == (0 if overtakes else 5)
    assert (caller.log[-2]["got"]["method"] == "turn/completed") == overtakes
    assert caller.log[-1]["got"]["result"]["turn"]["status"] == "inProgress"


def test_a_sub_agent_outlasts_its_parent_and_is_no_work_of_the_callers(in_virtual_time):
    caller = new_caller(SubAgent("The child's answer.", 30), ANSWER)

    async def play():
        await caller.thread()
        await caller.turn()
        return (await caller.event("turn/completed"))["params"]

    ending = in_virtual_time(play())
    assert ending["threadId"] != caller.thread_id
    assert ending["turn"]["items"][0]["text"] == "The child's answer."
    assert list(caller.program.threads.by_id) == [caller.thread_id]


def test_the_two_modes_continue_each_others_threads(in_virtual_time):
    caller = new_caller(ANSWER)

    async def play():
        _, out, _ = await run_command(caller, *EXEC, "-s", "workspace-write", "First.")
        caller.thread_id = json.loads(out.split("\n")[0])["thread_id"]
        await caller.connect()
        resumed = await caller.on_thread("thread/resume")
        await caller.turn("Second.")
        await caller.close()
        await run_command(caller, *EXEC, "resume", caller.thread_id, "Third.")
        return resumed

    resumed = in_virtual_time(play())
    assert resumed["sandbox"]["type"] == "workspaceWrite"
    assert resumed["thread"]["turns"][0]["items"][1]["text"] == ANSWER.texts[0]
    assert [turn.prompt for turn in turns(caller)[0].thread.turns] == ["First.", "Second.", "Third."]


@pytest.mark.parametrize(
    ("method", "params", "named"),
    [
        ("thread/fork", {}, "the codex app-server request thread/fork"),
        ("thread/start", {"approvalPolicy": {"granular": {}}}, "granular approval policy in codex app-server"),
        ("turn/start", {"threadId": "", "input": [*said("x"), {"type": "image"}]}, "type image in codex app-server"),
    ],
)
def test_what_is_not_modelled_is_named(method, params, named, in_virtual_time):
    caller = new_caller()

    async def play():
        await caller.connect()
        await caller.request(method, **params)

    with pytest.raises(NotModelled, match=named):
        in_virtual_time(play())


@pytest.mark.parametrize(("options", "ran"), [((), False), (("--yolo",), True), (("--approve-for-me",), True)])
@pytest.mark.parametrize("reply", [RISKY, WRITE])
def test_exec_asks_nobody(reply, options, ran, in_virtual_time):
    caller = new_caller(reply, ANSWER)
    assert in_virtual_time(run_command(caller, *EXEC, *options, "x"))[0] == 0
    assert fate(caller) == (False, False, ran)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"properties": {"answer": {"type": "string"}}}', ""),
        (None, "Failed to read output schema file s.json: No such file or directory (os error 2)\n"),
        (b"\xff", "Failed to read output schema file s.json: stream did not contain valid UTF-8\n"),
        (b"\xef\xbb\xbf{}", "Output schema file s.json is not valid JSON: expected value at line 1 column 1\n"),
    ],
)
def test_exec_starts_no_turn_without_a_readable_output_schema(content, complaint, in_virtual_time):
    caller = new_caller(ANSWER)
    if content:
        caller.files.write("/workspace/s.json", content)
    code, _, errors = in_virtual_time(run_command(caller, *EXEC, "--output-schema", "s.json", "x"))
    assert (code, len(turns(caller))) == ((1, 0) if complaint else (0, 1))
    assert errors == f"Reading additional input from stdin...\n{complaint}"


def test_a_turn_with_an_output_schema_answers_in_json(in_virtual_time):
    caller = new_caller(ANSWER)
    schema = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}

    async def play():
        await caller.thread()
        await caller.turn(outputSchema=schema)
        await caller.close()

    in_virtual_time(play())
    assert json.dumps(json.dumps({"answer": ANSWER.texts[0]}, ensure_ascii=False)) in json.dumps(caller.log)


def test_the_commands_that_only_report(in_virtual_time):
    caller = new_caller()

    def run(line):
        return in_virtual_time(run_command(caller, *line.split()))

    assert run("--version") == (0, "codex-cli 0.177.3\n", "")
    assert run("login status")[:2] == (0, "")
    assert run("login status")[2].startswith("API key configured - sk-")
    assert run("mcp list --json") == (0, "[]\n", "")
    assert run("mcp list")[1].startswith("No MCP servers configured yet.")
    caller.files.write("/home/.codex/config.toml", b'[mcp_servers.docs]\ncommand = "true"\nargs = ["a", "b"]\n')
    table = "Name  Command  Args  Env  Cwd  Status   Auth       \ndocs  true     a b   -    -    enabled  Unsupported\n"
    assert run("mcp list") == (0, table, "")
    assert caller.program.threads.refusals == []
