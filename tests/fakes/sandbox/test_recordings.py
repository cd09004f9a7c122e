"""Each fake CLI against what the real one printed, given the same arguments and the same model."""

import asyncio
import json
import re
import time
from pathlib import Path
from random import Random
from signal import SIGINT, SIGKILL, SIGTERM
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.opencode import Opencode
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Stall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.programs import Invocation

RECORDINGS = Path(__file__).parent / "recordings"
ANSWER = "The answer is 42."
NOT_MODELLED = {
    "codex/default_approval_policy",
    "codex/http_500_fast",
    "codex/missing_key",
    "codex/model_unreachable",
    "codex/tool_unknown",
    "codex-0.139/model_unreachable",
    "opencode/model_unreachable",
    "opencode/tool_big_output",
    "opencode/tool_unknown",
    "opencode/unknown_model",
}


def say(request, *texts, **fields):
    return Response(texts, usage=Usage(100 * request, 10 * request), **fields)


def always(status):
    return [HttpError(status, f"scripted {status}")] * 30


def model_script(case, cli):
    write = ShellCall("echo hello > hello.txt")
    slow = say(1, tool=ShellCall("touch started; sleep 7; touch finished", seconds=7))
    refused = ("/bin/bash: line 1: via_shell.txt: Read-only file system\n", 1) if cli == "codex" else ()
    hello = WriteCall("hello.txt", "hello\n")
    return {
        "empty_answer": [say(1)],
        "error_after_tool": [say(1, "Writing now.", tool=write), *always(400)],
        **{f"http_{status}": always(status) for status in (400, 401, 429, 500)},
        "http_500_fast": always(500),
        "http_429_retry_after": [HttpError(429, "scripted 429", 1), say(2, ANSWER)],
        "http_429_then_ok": [always(429)[0], say(2, ANSWER)],
        "http_500_then_ok": [always(500)[0], say(2, ANSWER)],
        "length_limit": [say(1, "Cut sho", token_limit=True)],
        "minimal_sse": [Response(("ok",), usage=None)],
        "minimal_sse_tool": [Response(tool=write, usage=None), Response(("ok",), usage=None)],
        "multi_message": [say(1, "Let me look.", tool=ShellCall("true")), say(2, "First part.", "Final part.")],
        "non_ascii": [say(1, "完成 é 🙂 a\u2028b\u2029c\u0085d\nline two")],
        "permission_outside": [say(1, tool=WriteCall("../outside.txt", "hello\n"))],
        "plan_only_write": [
            say(1, tool=hello),
            say(2, tool=ShellCall("echo hello > via_shell.txt", *refused)),
            say(3, "Tried to write."),
        ],
        "reasoning": [Response(("Done.",), usage=Usage(100, 10, 40, 3), reasoning="Thinking it over.")],
        "resume_turn1": [say(1, "Answer one.")],
        "resume_turn2": [say(2, "Answer two.")],
        **{name: [Stall()] for name in ("sigint", "sigkill", "sigterm")},
        **{name: [slow, say(2, ANSWER)] for name in ("sigkill_during_tool", "sigterm_during_tool", "sigkill_pid_only")},
        "stale_pwd": [
            say(1, tool=ShellCall("pwd", "/workspace\n" if cli == "codex" else "/home/user/elsewhere\n")),
            say(2, ANSWER),
        ],
        "stream_cut_after_message": [BrokenStream(whole_text=ANSWER), say(2, ANSWER)],
        "stream_cut_always": [BrokenStream()] * 6,
        "stream_cut_then_ok": [BrokenStream(), say(2, ANSWER)],
        "stream_eof_then_ok": [BrokenStream("unfinished"), say(2, ANSWER)],
        "tool_shell_fail": [
            say(1, tool=ShellCall("echo out; echo oops >&2; exit 3", "out\noops\n", 3)),
            say(2, "The command failed."),
        ],
        "tool_shell_write": [
            say(1, tool=ShellCall("echo hello > hello.txt && cat hello.txt", "hello\n")),
            say(2, "Wrote hello.txt."),
        ],
        "tool_write": [say(1, tool=hello), say(2, "Wrote hello.txt.")],
    }.get(case)


def script_from_output(recording):
    """For the cases that are about arguments, or whose scripted text is too long to repeat here."""
    events = [json.loads(line) for line in recording["stdout_lines"] if line.startswith("{")]
    parts = [event.get("item") or event.get("part") or {} for event in events]
    sent = [request["usage_sent"] for request in recording["observed"]["model_requests"] if request["kind"] == "turn"]
    tools = [
        ShellCall(part["command"].removeprefix("/bin/bash -lc ")[1:-1], part["aggregated_output"])
        for part in parts
        if part.get("exit_code") == 0
    ]
    texts = tuple(part["text"] for part in parts if "text" in part)
    steps = [{"tool": tool} for tool in tools] + [{"texts": texts}]
    return [Response(**step, usage=Usage(**usage)) for step, usage in zip(steps, sent, strict=False)]


EARLIER_TURNS = {
    "resume_turn2": [[say(1, "Answer one.")]],
    "dash_prompt_resume": [[say(1, ANSWER)]],
    "resume_after_sigkill": [[Stall()]],
    "resume_latest": [[say(1, ANSWER)], [say(2, ANSWER)]],
}
STDIN = {"stdin_data": b"extra input", "stdin_prompt": b'- fix the "bug"'}


class Machine:
    def __init__(self, recording, case):
        self.threads, self.files, self.case = Threads(), MemoryFiles(), case
        self.files.make_directories("/workspace" if case.startswith("no_git") else "/workspace/.git")
        parts = (self.threads, SimpleNamespace(now=time.time), Random(0))
        self.cli = Codex(*parts, recording["version"]) if recording["cli"] == "codex" else Opencode(*parts)

    async def run(self, argv, replies, kill=None, stdin=b""):
        stdout, stderr = bytearray(), bytearray()

        async def read_stdin():
            return stdin

        self.threads.autopilot = lambda turn: replies
        env = {"HOME": "/home/user", "PWD": "/home/user/elsewhere" if self.case == "stale_pwd" else "/workspace"}
        invocation = Invocation(argv, env, "/workspace", self.files, read_stdin, stdout.extend, stderr.extend)
        task = asyncio.ensure_future(self.cli(invocation))
        if kill:
            await asyncio.sleep(2)
            kill.send(task)
        await asyncio.sleep(600)
        return (-kill.signal if task.cancelled() else task.result()), stdout.decode(), stderr.decode()


def comparable(line):
    """An event without its ids, its times, and what only the recording's server or repository could know."""
    if not line.startswith("{"):
        return line

    def strip(value):
        if not isinstance(value, dict):
            return value
        varying = {"timestamp", "start", "end", "snapshot"}
        return {k: type(v) if k in varying else strip(v) for k, v in value.items() if k != "responseHeaders"}

    line = line.replace(r"oops\nout\n", r"out\noops\n")  # The order of a tool's two streams varies.
    line = re.sub(r'"(ses|msg|prt)_[0-9a-f]{12}\w{14}"', r'"\1"', line)
    line = re.sub(r'"thread_id":"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}"', '"thread_id":""', line)
    return strip(json.loads(re.sub(r' Here are some of the relevant rules .*?\]"', '"', line)))


def comparable_stderr(text):
    """The recorded workspace was really under /home/user, and one run logged a race in its own shutdown."""
    text = re.sub(r".*failed to record rollout items.*\n", "", text).replace("/home/user/*", "/*")
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "", text)


CASES = sorted(f"{path.parent.name}/{path.stem}" for path in RECORDINGS.glob("*code*/*.json"))


@pytest.mark.parametrize("name", [name for name in CASES if name not in NOT_MODELLED])
def test_the_fake_prints_what_the_real_cli_printed(name, in_virtual_time):
    recording = json.loads((RECORDINGS / f"{name}.json").read_text(encoding="utf-8"))
    cli, case, argv = recording["cli"], name.partition("/")[2], recording["argv"]
    machine = Machine(recording, case)
    signal = {"sigint": SIGINT, "sigkill": SIGKILL, "sigterm": SIGTERM}.get(case.partition("_")[0])

    async def replay():
        first = ["codex", "exec", "--json", "x"] if cli == "codex" else ["opencode", "run", "--format", "json", "x"]
        for replies in EARLIER_TURNS.get(case, []):
            await machine.run(first, replies, Kill(SIGKILL) if replies == [Stall()] else None)
        earlier = [turn.thread.id for turn in machine.threads.turns]
        words = [earlier[0] if earlier and re.match(r"ses_|01a2", word) else word for word in argv]
        kill = signal and Kill(signal, whole_group=case != "sigkill_pid_only")
        script = model_script(case, cli) or script_from_output(recording)
        return await machine.run(words, script, kill, STDIN.get(case, b""))

    exit_code, stdout, stderr = in_virtual_time(replay())

    assert exit_code == recording["exit_code"]
    lines = stdout.split("\n")[:-1]
    if "help" in argv[-1] and "--" not in argv:
        assert lines[:1] == recording["stdout_lines"][:1]
    else:
        assert [comparable(line) for line in lines] == [comparable(line) for line in recording["stdout_lines"]]
    assert comparable_stderr(stderr) == comparable_stderr(recording["stderr"])
    asked = [request for request in recording["observed"]["model_requests"] if request["kind"] == "turn"]
    assert [turn.prompt for turn in machine.threads.turns[len(EARLIER_TURNS.get(case, [])) :]] == [
        request["last_user_text"].partition("<system-reminder>")[0] for request in asked[:1]
    ]
    if case in EARLIER_TURNS:
        assert machine.threads.turns[-1].thread is machine.threads.turns[-2].thread


@pytest.mark.parametrize(
    ("earlier", "options", "settings", "writes"),
    [
        (None, "", "", False),
        (None, "-s workspace-write", "", True),
        (None, "-c sandbox_mode='workspace-write'", "", True),
        (None, "-s read-only -c sandbox_mode=workspace-write", "", False),
        (None, "-s read-only --yolo", "", True),
        (None, "", 'sandbox_mode = "workspace-write"', True),
        (None, "--ignore-user-config", 'sandbox_mode = "workspace-write"', False),
        ("-s workspace-write", "resume --last", "", True),
        ("-s workspace-write", "-s read-only resume --last", "", False),
    ],
)
def test_codex_is_read_only_unless_told_otherwise(earlier, options, settings, writes, in_virtual_time):
    machine = Machine({"cli": "codex", "version": "0.177.3"}, "")
    machine.files.make_directories("/home/user/.codex")
    machine.files.write("/home/user/.codex/config.toml", settings.encode())
    if earlier:
        in_virtual_time(machine.run(f"codex exec --json {earlier} x".split(), [say(1, ANSWER)]))
    replies = [say(1, tool=WriteCall("hello.txt", "hello")), say(2, ANSWER)]

    exit_code, _, stderr = in_virtual_time(machine.run(f"codex exec --json {options} x".split(), replies))

    assert (exit_code, machine.files.exists("/workspace/hello.txt")) == (0, writes)
    assert ("patch rejected" in stderr) != writes


def test_the_docs_list_each_case_that_is_not_modelled():
    docs = (Path(__file__).parents[3] / "docs/reference/fake-sandbox.md").read_text(encoding="utf-8")
    assert set(CASES) >= NOT_MODELLED
    assert [name for name in NOT_MODELLED if f"`{name.partition('/')[2]}`" not in docs] == []
