"""The fake ACP agents against what the real ones said in the same conversations, and against the protocol's schema.

ACP_SCHEMA names the JSON Schema, and ACP_RECORDINGS a folder of fresh recordings. `.ci/acp.sh` sets both.
"""

import asyncio
import json
import os
import re
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.replies import Stall
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation
from tests.fakes.sandbox.acp_cases import CASES, COMMANDS, TOO_SLOW, Conversation

RECORDINGS = Path(os.environ.get("ACP_RECORDINGS") or Path(__file__).parent / "acp_recordings")
RECORDED = sorted((path.parent.name, path.stem) for path in RECORDINGS.glob("*/*.json"))
SPEAK_VERSION_2 = {("codex-acp", "later_version"), ("claude-agent-acp", "later_version")}
IDS = re.compile(r"\b(?:ses|msg|prt|call|rs)_(?!unknown)\w+|\b(?!01900000)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class FakePlace:
    cwd = "/workspace"

    def __init__(self):
        self.sandbox = FakeSandbox(SimpleNamespace(now=lambda: 1.8e9), Random(0))
        self.disk = self.sandbox.machine.files
        self.disk.write("/home/gem/.codex/config.toml", b'model = "fake-model"')

    def script(self, replies):
        """The last one repeats, as on the recorded model."""
        self.sandbox.threads.autopilot = lambda _: [*replies, *[replies[-1]] * 12 * (replies[-1] != Stall())]

    def files(self):
        turns = self.sandbox.threads.turns
        commands = [getattr(use.call, "command", "") for turn in turns for use in turn.tool_uses if use.ran]
        made = ["made.txt"] * any("made.txt" in command for command in commands)
        return [name for name in ("again.txt", "hello.txt") if self.disk.exists(f"{self.cwd}/{name}")] + made

    async def start(self, argv, variables):
        stdin, stdout, killed_by = asyncio.StreamReader(), asyncio.StreamReader(limit=2**24), []
        variables = {"HOME": "/home/gem", **variables}
        invocation = Invocation(argv, variables, self.cwd, self.disk, stdin.read, stdout.feed_data, lambda _: None)
        task = asyncio.ensure_future(self.sandbox.machine.programs[argv[0]](invocation))
        task.add_done_callback(lambda _: stdout.feed_eof())

        def end(number):
            killed_by.append(number)
            Kill(number).send(task) if number else stdin.feed_eof()

        async def wait():
            await asyncio.wait([task])
            return -killed_by[0] if task.cancelled() else task.result()

        return SimpleNamespace(write=stdin.feed_data, readline=stdout.readline, wait=wait, end=end)


async def fake_log(name, case):
    talk = Conversation(name, FakePlace())
    await CASES[case](talk)
    return talk.log


def side_kind(message):
    """The name of a message whose place among the others varies from run to run."""
    update = message.get("params", {}).get("update", {})
    if "title" in update and update["sessionUpdate"] == "session_info_update":
        return "title"
    if update.get("_meta") == {"codex": {"threadStatus": {"type": "idle"}}}:
        return "idle"
    if re.fullmatch("(usage|available_commands|config_option|current_mode)_update", update.get("sessionUpdate", "")):
        return update["sessionUpdate"]
    return message["method"] if "auth/status" in message.get("method", "") else None


def is_left_out(message):
    """What the fakes do not send: a tool's result in Claude Code's own shape, and remarks on the recorder's set-up."""
    return bool(re.search("toolResponse|unrecognized configuration setting|Auto mode can't check", json.dumps(message)))


def comparable(value, key=""):
    """Without what depends on the machine, and the fields and help texts that the fakes leave out."""
    match key, value:
        case "configOptions", list():
            return {
                option["id"]: (option["currentValue"], option["category"])
                for option in value
                if option["id"] in ("model", "mode")
            }
        case "modes", dict():
            return value["currentModeId"], {mode["id"] for mode in value["availableModes"]} - {"bypassPermissions"}
        case "models", dict():
            return value["currentModelId"]
        case "sessions", list():
            return [session["cwd"] for session in value]
        case "error", {"code": -32602 | -32600 as code, "message": message} if "session not" not in message:
            return code, message.partition(":")[0]
        case "_meta", dict():
            return comparable({name: part for name, part in value.items() if re.match("codex|terminal|claudeC", name)})
        case _, dict():
            unknown = {"nextCursor", "turnId", "misalignment", "nonExecutionKind", "promptQueueing"}
            kept = {name: comparable(part, name) for name, part in value.items() if name not in unknown}
            return {name: part for name, part in kept.items() if part != {} or name not in ("_meta", "claudeCode")}
        case _, list():
            return [comparable(part) for part in value]
        case _, str():
            value = re.sub(r'^tmp/.*/workspace/|(?<=127.0.0.1):\d+|, "type": "\w+", "code".*?(?=}})', "", value)
            return re.sub(
                r" (Here are some of the relevant|\(file state is|The tool use was rejected).*[^`\n]", "", value
            )
    return value


def main_thread(log):
    """Ids become numbers, in the order in which they first appear."""
    entries = [entry for entry in log if not (side_kind(entry.get("got", {})) or is_left_out(entry))]
    numbers = {}
    texts = [json.dumps(comparable(entry), sort_keys=True, default=sorted) for entry in entries]
    return [IDS.sub(lambda found: f"#{numbers.setdefault(found[0], len(numbers))}", text) for text in texts]


@pytest.mark.parametrize(("name", "case"), [one for one in RECORDED if one not in SPEAK_VERSION_2])
def test_the_fake_says_what_the_real_agent_said(name, case, in_virtual_time):
    real = json.loads((RECORDINGS / name / f"{case}.json").read_text(encoding="utf-8"))
    fake = in_virtual_time(fake_log(name, case))

    assert main_thread(fake) == main_thread(real)
    fake_kinds, real_kinds = ({side_kind(entry.get("got", {})) for entry in log} for log in (fake, real))
    assert fake_kinds <= real_kinds


@pytest.mark.parametrize(("name", "case"), sorted(SPEAK_VERSION_2))
def test_version_2_is_unsupported(name, case, in_virtual_time):
    with pytest.raises(NotModelled, match="version 2 of ACP"):
        in_virtual_time(fake_log(name, case))


@pytest.mark.skipif("ACP_RECORDINGS" in os.environ, reason="CI records only some cases again.")
def test_every_case_is_recorded():
    assert set(RECORDED) == {(name, case) for name in COMMANDS for case in CASES} - TOO_SLOW


@pytest.mark.skipif("ACP_SCHEMA" not in os.environ, reason="It needs the schema from npm's @agentclientprotocol/sdk.")
@pytest.mark.parametrize("name", COMMANDS)
def test_all_that_a_fake_sends_fits_the_schema(name, in_virtual_time):
    from jsonschema import Draft202012Validator

    definitions = json.loads(Path(os.environ["ACP_SCHEMA"]).read_bytes())["$defs"]
    validators = {
        (shape["x-method"], title.endswith("Response")): Draft202012Validator({"$defs": definitions, **shape})
        for title, shape in definitions.items()
        if "x-method" in shape
    }
    checked, unchecked = set(), set()
    for case in [case for case in CASES if (name, case) not in SPEAK_VERSION_2 | TOO_SLOW]:
        log = in_virtual_time(fake_log(name, case))
        sent = [entry["sent"] for entry in log if isinstance(entry.get("sent"), dict)]
        methods = {message.get("id"): message["method"] for message in sent if "method" in message}
        for message in [entry["got"] for entry in log if "got" in entry and "error" not in entry["got"]]:
            key = message.get("method") or methods[message["id"]], "result" in message
            (checked if key in validators else unchecked).add(key[0])
            if key in validators:
                validators[key].validate(message.get("params", message.get("result")))
    assert checked >= {"initialize", "session/load", "session/prompt", "session/request_permission", "session/update"}
    assert unchecked <= {"_auth/status_update", "session/set_model"}
