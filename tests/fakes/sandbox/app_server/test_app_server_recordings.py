"""The fake `codex app-server` says what the real one said in the same conversation.

`REAL_CLIS=compare` asks the codex on PATH instead, and `REAL_CLIS=record` also rewrites the recordings.
`APP_SERVER_SCHEMAS` names a folder from `codex app-server generate-json-schema --experimental`.
"""

import asyncio
import functools
import json
import os
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.mounts.port import PortMount
from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.threads import Threads
from tests.fakes.sandbox.app_server.cases import CASES, Caller
from tests.fakes.sandbox.app_server.real_codex import PlayedModel, RealCodex

RECORDINGS = Path(__file__).parents[1] / "recordings/app-server"
CASES_AT_ONCE = 6
OF_THE_MACHINE = ("configWarning", "mcpServer/startupStatus/updated")
"""Notifications about what is installed beside the real program."""
OPAQUE = re.compile(r".*(At|AtMs|Cursor)|durationMs|processId|serverName|installationId|userAgent")
"""Fields of which only the type is compared."""
VARYING_TEXT = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(msg|rs|call)_\w+": "ID",
    r"sessions/.*Z?\d\d-\d\d-\d\d": "sessions/DATE",
    r"127\.0\.0\.1:\d+": "MODEL",
    r'"type": "(scripted|invalid_request)_error".*': "",
    r"(?<=`urn:uuid:`).*|(?<=, expected )(a map|internally tagged enum \w+)": "",
}


async def play_real(name, limit):
    replies, play = CASES[name]
    # A model that is told that it has every permission, or may ask for none, does not ask for more.
    model = PlayedModel(replies, may_escalate=not name.endswith(("untrusted", "never_full_access")))
    async with limit:
        with PortMount("model", model) as mount, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            real = RealCodex(Path(scratch), mount, with_mcp_server=name.startswith("elicitation"))
            caller = Caller(real, str(real.workspace), {}, None)
            await play(caller)
            await caller.close()
            return [shortened(json.loads(json.dumps(entry).replace(scratch, ""))) for entry in caller.log]


def shortened(entry):
    """Of the lists of models, skills and settings, which the fake does not copy, only the shape is kept."""
    match entry:
        case {"got": {"result": {"data": [{"supportedReasoningEfforts": _} as model, *_]} as result}}:
            result["data"] = [dict.fromkeys(sorted(model))]
        case {"got": {"result": {"data": [{"skills": _} as folder]}}}:
            folder["skills"] = []
        case {"got": {"result": {"config": config} as result}}:
            result |= {
                "config": {key: config[key] for key in ("model", "model_provider", "sandbox_mode")},
                "origins": {},
            }
    return entry


@functools.cache
def real_logs():
    async def play_all():
        limit = asyncio.Semaphore(CASES_AT_ONCE)
        return dict(zip(CASES, await asyncio.gather(*(play_real(name, limit) for name in CASES)), strict=True))

    return asyncio.run(play_all())


def real_log(name):
    path = RECORDINGS / f"{name}.jsonl"
    if not (mode := os.environ.get("REAL_CLIS")):
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    log = real_logs()[name]
    if mode == "record":
        path.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in log), encoding="utf-8")
    return log


async def fake_log(name):
    replies, play = CASES[name]
    # As with the real model, whichever turn asks next gets the next reply.
    queue, files = asyncio.Queue(), MemoryFiles()
    for reply in replies:
        queue.put_nowait(reply)
    files.make_directories("/workspace")
    files.make_directories("/home/.codex")
    files.write("/home/.codex/config.toml", b'model = "fake-model"\nmodel_provider = "fake"\n')
    threads = Threads(lambda turn: setattr(turn, "_replies", queue) or ())
    clock = SimpleNamespace(now=lambda: 1.8e9 + asyncio.get_running_loop().time())
    caller = Caller(Codex(threads, clock, Random(0)), "/workspace", {"HOME": "/home"}, files)
    await play(caller)
    await caller.close()
    return caller.log


def comparable(value, key=""):
    if OPAQUE.fullmatch(key):
        return type(value).__name__
    if isinstance(value, dict):
        kept = {name: field for name, field in value.items() if not name.startswith("readState")}
        return {comparable(name): comparable(field, name) for name, field in kept.items()}
    if isinstance(value, list):
        return [comparable(member) for member in value]
    for pattern, replacement in VARYING_TEXT.items() if isinstance(value, str) else ():
        value = re.sub(pattern, replacement, value)
    return value


def by_sender(log):
    """The real program's replies, and the messages of its threads, overtake each other. Each keeps its own order."""
    senders = defaultdict(list)
    for entry in log:
        message = shortened(entry).get("got", entry)
        if "sent" not in entry and message.get("method") not in OF_THE_MACHINE:
            sender = message["params"].get("threadId", message["method"]) if "method" in message else "replies"
            senders[sender].append(comparable(message))
    threads = [senders.pop(sender) for sender in list(senders) if comparable(sender) == "ID"]
    return {**senders, **{f"thread {number}": messages for number, messages in enumerate(threads)}}


@pytest.mark.parametrize("name", CASES)
def test_the_fake_says_what_the_real_program_said(name, in_virtual_time):
    assert by_sender(in_virtual_time(fake_log(name))) == by_sender(real_log(name))


@functools.cache
def validator(name):
    from jsonschema import Draft7Validator

    (path,) = Path(os.environ["APP_SERVER_SCHEMAS"]).rglob(f"{name}.json")
    return Draft7Validator(json.loads(path.read_bytes()))


def result_schema(method):
    """A request's result is named like its parameters. The schemas leave out the old request `getAuthStatus`."""
    named = {"configRequirements/read": "ConfigRequirementsReadResponse", "getAuthStatus": "JSONRPCResponse"}
    requests = {one["properties"]["method"]["enum"][0]: one for one in validator("ClientRequest").schema["oneOf"]}
    return named.get(method) or requests[method]["properties"]["params"]["$ref"].split("/")[-1].replace(
        "Params", "Response"
    )


@pytest.mark.skipif("APP_SERVER_SCHEMAS" not in os.environ, reason="Only the real program can make its schemas.")
@pytest.mark.parametrize("name", CASES)
def test_each_message_of_the_fake_fits_the_real_schemas(name, in_virtual_time):
    log = in_virtual_time(fake_log(name))
    sent = [entry["sent"] for entry in log if isinstance(entry.get("sent"), dict)]
    methods = {message.get("id"): message["method"] for message in sent if "method" in message}
    for message in (entry["got"] for entry in log if "got" in entry):
        if "method" in message:
            validator("ServerRequest" if "id" in message else "ServerNotification").validate(message)
        elif "error" in message:
            validator("JSONRPCError").validate(message)
        else:
            schema = result_schema(methods[message["id"]])
            validator(schema).validate(message if schema == "JSONRPCResponse" else message["result"])
