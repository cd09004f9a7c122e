"""The fake Claude Code against what version 2.1.358 printed, given the same arguments, input and model."""

import asyncio
import difflib
import json
import posixpath
import re
import signal
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.claude import Claude
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Stall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation

RECORDINGS = Path(__file__).parent / "recordings/claude"
CASES = sorted(path.stem for path in RECORDINGS.glob("*.json"))
NOT_MODELLED = {
    *("background_agent", "background_endless", "missing_key", "plan_shell", "refusal"),
    *("sigkill_during_tool", "sigterm_during_tool", "unknown_option"),
}
COMMANDS = {
    "ls missing": {"output": "ls: cannot access 'missing': No such file or directory\n", "exit_code": 2},
    "echo hello": {"output": "hello\n"},
    "echo out; echo oops >&2; exit 3": {"output": "out\noops\n", "exit_code": 3},
}
IDS = "|".join(
    [
        r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"\b(?:msg|toolu)_\w+",
        *(rf"(?<={before})\w+" for before in ('task_id": "', 'TaskId": "', "background with ID: ", "tasks/")),
    ]
)
STREAM = ["claude", "-p", "--output-format", "stream-json", "--verbose"]


def reply(step, request):
    """The recorded model reported 100 input and 10 output tokens times the number of the request."""
    texts = tuple(step.get("texts", ()))
    if "status" in step:
        return HttpError(step["status"], f"scripted {step['status']}", step.get("retry_after"))
    if step.get("broken") == "stall":
        return Stall()
    if "broken" in step:
        return BrokenStream(step["broken"], texts[0] if step.get("whole") else None, input_tokens=100 * request)
    given, tool = step.get("input", {}), None
    if step.get("tool") == "StructuredOutput":
        texts = (given["answer"],)
    elif command := given.get("command"):
        seconds = sum(map(int, re.findall(r"sleep (\d+)", command)))
        tool = ShellCall(command, seconds=seconds, background="run_in_background" in given, **COMMANDS.get(command, {}))
    elif given:
        tool = WriteCall(given["file_path"].removeprefix("/workspace/"), given["content"])
    usage = Usage(step.get("input_tokens", 100 * request), 10 * request, step.get("cached", 0))
    return Response(texts, tool, usage, "".join(step.get("thinking", ())), step.get("token_limit", False))


class Machine:
    def __init__(self):
        self.threads, self.files, self.sessions = Threads(), MemoryFiles(), []
        for directory in ("/workspace", "/elsewhere"):
            self.files.make_directories(directory)
        self.cli = Claude(self.threads, SimpleNamespace(now=lambda: asyncio.get_running_loop().time()), Random(0))

    def script(self, steps):
        """The last step repeats. Each request takes the next, whichever turn makes it."""
        requests = iter(range(1, 30))

        def serve(turn):
            async def next_reply(*_):
                request = next(requests)
                if request > 1 and steps[min(request - 1, len(steps)) - 1].get("broken") == "stall":
                    await asyncio.Event().wait()
                step = steps[min(request, len(steps)) - 1]
                await asyncio.sleep(step.get("delay", 0.1))
                turn.tell(reply(step, request))
                return await told()

            told, turn.next_reply, turn.repeat_unless_told = turn.next_reply, next_reply, lambda reply: None
            return []

        self.threads.autopilot = serve

    async def run(self, run):
        for path, text in run.get("given", {}).items():
            self.files.make_directories(posixpath.dirname(path))
            self.files.write(path, text.encode())
        stdin, stdout, stderr = asyncio.StreamReader(), bytearray(), bytearray()
        argv = [word.replace("{session}", "".join(self.sessions[:1])) for word in run["argv"]]
        env, cwd = {"HOME": "/home/user", **run.get("env", {})}, run.get("cwd", "/workspace")
        task = asyncio.ensure_future(
            self.cli(Invocation(argv, env, cwd, self.files, stdin.read, stdout.extend, stderr.extend))
        )
        for action in run.get("stdin", [{"close": True}]):
            if "close" in action:
                stdin.feed_eof()
            elif "until" in action:
                await asyncio.sleep(3 if action["until"] == "result" else 1)
            else:
                text = action["write"] if isinstance(action["write"], str) else json.dumps(action["write"]) + "\n"
                asked = re.findall(r'"control_request","request_id":"([^"]+)"', stdout.decode())
                stdin.feed_data(text.replace("{request}", "".join(asked[-1:])).encode())
        if number := getattr(signal, run.get("signal", ""), None):
            await asyncio.sleep(2)
            Kill(number).send(task)
        await asyncio.wait([task], timeout=400)
        exit_code = None if not task.done() else -number if task.cancelled() else task.result()
        task.cancel()
        self.sessions += re.findall(r'"session_id":"([^"]+)"', stdout.decode())[:1]
        return exit_code, stdout.decode(), stderr.decode()


def comparable(runs):
    """Without times, and with each id replaced by its rank, so that which ids are equal is compared too."""

    def strip(value):
        if isinstance(value, list):
            return [strip(item) for item in value]
        if not isinstance(value, dict):
            return round(value, 9) or 0 if isinstance(value, float) else value
        varying = ("uuid", "timestamp", "duration_ms", "duration_api_ms", "retry_delay_ms")
        # The recorded model left out the cache's counts unless it used the cache.
        kept = {key: item for key, item in sorted(value.items()) if item or not key.startswith("cache_")}
        return {key: "varies" if key in varying else strip(item) for key, item in kept.items()}

    ranks = {}
    return re.sub(IDS, lambda found: f"#{ranks.setdefault(found[0], len(ranks))}", json.dumps(strip(runs), indent=1))


def without_slow_tool_events(events):
    """After a few seconds, the real one also announces a command that runs in the foreground."""
    slow = {event["task_id"] for event in events if isinstance(event, dict) and event.get("is_backgrounded") is False}
    return [event for event in events if not (slow and event.get("task_id") in slow)]


@pytest.mark.parametrize("case", [case for case in CASES if case not in NOT_MODELLED])
def test_the_fake_prints_what_the_real_program_printed(case, in_virtual_time):
    machine, got, expected = Machine(), [], []
    for run in json.loads((RECORDINGS / f"{case}.json").read_bytes()):
        machine.script(run["model"])
        before = len(machine.threads.turns)
        exit_code, stdout, stderr = in_virtual_time(machine.run(run))
        output = [json.loads(line) for line in stdout.splitlines()] if "events" in run else stdout
        if "--help" in run["argv"]:
            assert "  -p, --print\n" in output
            output = output.partition("\n")[0].replace(" [command]", "") + "\n"
        prompts = [turn.prompt for turn in machine.threads.turns[before:]]
        written = [path for path in ("/workspace/hello.txt", "/elsewhere/x.txt") if machine.files.exists(path)]
        got.append([exit_code, stderr, output, prompts, written])
        expected.append(
            [
                run["exit_code"],
                re.sub(r"\[claude-code:unrecognized_model\].*\n", "", run["stderr"]),
                without_slow_tool_events(run["events"]) if "events" in run else run["stdout"],
                run["prompts"],
                [path for path in run["files"] if posixpath.splitext(path)[1]],
            ]
        )

    differences = "\n".join(difflib.unified_diff(comparable(expected).split("\n"), comparable(got).split("\n")))
    assert not differences, differences


@pytest.mark.parametrize(
    ("replies", "state", "results"),
    [
        ([Response(("Cut",), token_limit=True)], "failed", [True]),
        ([Response(("Cut",), token_limit=True), Response(("off.",))], "completed", [False]),
        ([Response()], "completed", [False]),
        ([Response(tool=ShellCall("sleep 9", seconds=9, background=True)), Response(("Soon.",))], "running", [False]),
    ],
)
def test_a_turn_ends_as_its_last_result_says(replies, state, results, in_virtual_time):
    machine = Machine()
    machine.threads.autopilot = lambda turn: replies

    async def run():
        stdout = (await machine.run({"argv": [*STREAM, "x"]}))[1]
        return machine.threads.turns[0].state, [json.loads(line) for line in stdout.splitlines()]

    ended, events = in_virtual_time(run())

    assert (ended, [event["is_error"] for event in events if event["type"] == "result"]) == (state, results)


@pytest.mark.parametrize(
    ("words", "line", "named"),
    [
        (["--plugin-dir", "p", "--", "x"], None, "--plugin-dir"),
        (["/compact"], None, "/compact"),
        ([], {"type": "control_request", "request_id": "1", "request": {"subtype": "rewind_files"}}, "rewind_files"),
        ([], {"type": "user", "message": {"role": "user", "content": [{"type": "image"}]}}, "not text"),
        ([], ["user"], "no user message"),
    ],
)
def test_what_is_not_modelled_is_named(words, line, named, in_virtual_time):
    run = {"argv": [*STREAM, *words]}
    if line:
        run = {"argv": [*STREAM, "--input-format", "stream-json"], "stdin": [{"write": line}]}

    with pytest.raises(NotModelled, match=named):
        in_virtual_time(Machine().run(run))


@pytest.mark.parametrize("input_format", ["text", "stream-json"])
def test_at_a_terminal_it_answers_the_argument_whatever_the_input_format(input_format, in_virtual_time):
    machine, stdout = Machine(), bytearray()
    machine.threads.autopilot = lambda turn: [Response(("Done.",))]
    argv = [*STREAM, "--input-format", input_format, "--", "the task"]
    streams = (lambda size=-1: asyncio.Event().wait(), stdout.extend, stdout.extend)

    code = in_virtual_time(machine.cli(Invocation(argv, {}, "/", machine.files, *streams, stdin_is_terminal=True)))

    assert (code, [turn.prompt for turn in machine.threads.turns]) == (0, ["the task"])
    assert json.loads(stdout.splitlines()[-1])["result"] == "Done."


def test_the_docs_list_each_case_that_is_not_modelled():
    docs = (Path(__file__).parents[3] / "docs/reference/fake-claude-code.md").read_text(encoding="utf-8")
    assert set(CASES) >= NOT_MODELLED
    assert [case for case in NOT_MODELLED if f"`{case}`" not in docs] == []


SDK = [*STREAM, "--input-format", "stream-json"]
PROMPT = {"write": {"type": "user", "message": {"role": "user", "content": "x"}}}
INTERRUPT = {"write": {"type": "control_request", "request_id": "stop", "request": {"subtype": "interrupt"}}}
PAUSE, CLOSE = {"until": "a second has passed"}, {"close": True}


def answer(**response):
    response = {"subtype": "success", "request_id": "{request}", "response": response}
    return {"write": {"type": "control_response", "response": response}}


@pytest.mark.parametrize(
    ("words", "then", "asked_answered_ran"),
    [
        (["--permission-prompt-tool", "stdio"], [answer(behavior="allow")], (True, True, True)),
        (["--permission-prompt-tool", "stdio"], [answer(behavior="deny", message="No.")], (True, True, False)),
        (["--permission-prompt-tool", "stdio"], [], (True, False, False)),
        (["--permission-prompt-tool", "stdio"], [INTERRUPT, PAUSE, answer(behavior="allow")], (True, False, False)),
        (["--dangerously-skip-permissions"], [], (False, False, True)),
        ([], [], (False, False, False)),
    ],
)
def test_a_turn_records_what_became_of_a_tool_call(words, then, asked_answered_ran, in_virtual_time):
    machine = Machine()
    machine.threads.autopilot = lambda turn: [Response(tool=ShellCall("ls", needs_approval=True)), Response(("Done.",))]

    in_virtual_time(machine.run({"argv": [*SDK, *words], "stdin": [PROMPT, PAUSE, *then, PAUSE, CLOSE]}))

    assert [(use.asked, use.answered, use.ran) for use in machine.threads.turns[0].tool_uses] == [asked_answered_ran]


@pytest.mark.parametrize(("decision", "ran"), [("deny", False), ("allow", True)])
def test_a_hook_callback_counts_as_asking(decision, ran, in_virtual_time):
    machine = Machine()
    machine.threads.autopilot = lambda turn: [Response(tool=ShellCall("rm x", needs_approval=True)), Response(("Ok.",))]
    request = {"subtype": "initialize", "hooks": {"PreToolUse": [{"matcher": "Bash", "hookCallbackIds": ["guard"]}]}}
    start = {"write": {"type": "control_request", "request_id": "1", "request": request}}
    stdin = [start, PROMPT, PAUSE, answer(hookSpecificOutput={"permissionDecision": decision}), PAUSE, CLOSE]

    in_virtual_time(machine.run({"argv": [*SDK, "--dangerously-skip-permissions"], "stdin": stdin}))

    assert [(use.asked, use.answered, use.ran) for use in machine.threads.turns[0].tool_uses] == [(True, True, ran)]


def test_an_interrupt_right_behind_its_prompt_ends_the_turn(in_virtual_time):
    machine = Machine()

    stdout = in_virtual_time(machine.run({"argv": SDK, "stdin": [PROMPT, INTERRUPT, PAUSE, CLOSE]}))[1]

    assert [turn.state for turn in machine.threads.turns] == ["killed"]
    assert json.loads(stdout.splitlines()[-1])["subtype"] == "error_during_execution"


def test_a_hook_that_needs_a_program_of_the_users_is_named(in_virtual_time):
    settings = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "python3 hook.py"}]}]}}

    with pytest.raises(NotModelled, match="SessionStart hook with the command `python3`"):
        in_virtual_time(Machine().run({"argv": [*STREAM, "--settings", json.dumps(settings), "x"]}))


def test_a_login_check_succeeds_and_starts_no_turn(in_virtual_time):
    machine = Machine()

    code, stdout, _ = in_virtual_time(machine.run({"argv": ["claude", "auth", "status"]}))

    assert (code, json.loads(stdout)["loggedIn"], machine.threads.turns) == (0, True, [])
