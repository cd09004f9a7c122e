"""The fakes accept and refuse the command lines that the real programs do.

The real answers are recorded. `REAL_CLIS=compare` asks the programs on PATH instead, and `REAL_CLIS=record` also
rewrites the recording.
"""

import asyncio
import functools
import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.claude import Claude
from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.opencode import Opencode
from delegate_check.fakes.sandbox.replies import Response
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation
from tests.fakes.sandbox.command_lines import COMMANDS, FRAMES, NEVER_GENERATED, OPTIONS, generate
from tests.fakes.sandbox.real_programs import FILES, options_in_help, real_answer

RECORDINGS = Path(__file__).parent / "recordings/arguments"
FAKES = {"codex": Codex, "claude": Claude, "opencode": Opencode}
CODEX = "--json --skip-git-repo-check x"
COMBINATIONS = [
    *(f"codex {options} exec {CODEX}" for options in ("-a untrusted", "-a on-failure", "-a never", "-a never --yolo")),
    *(f"codex -a never exec {options} {CODEX}" for options in ("--yolo", "--approve-for-me")),
    *(f"codex exec --approve-for-me {options} {CODEX}" for options in ("--yolo", "-s workspace-write")),
    "codex exec --json=true --skip-git-repo-check x",
    """claude -p x --agent a --agents '{"a": {"description": "d", "prompt": "p"}}'""",
    "claude -p x --output-format stream-json --verbose --include-partial-messages",
    "claude -p x --output-format stream-json --verbose --replay-user-messages",
    "opencode --format json run x",
    "opencode run --format xml x",
    "opencode run --format json --auto true",
]


def lines_of(program):
    return [*generate(program), *(line for line in COMBINATIONS if line.startswith(program))]


@functools.cache
def real(program):
    path = RECORDINGS / f"{program}.json"
    if not (mode := os.environ.get("REAL_CLIS")):
        return json.loads(path.read_bytes())
    lines = lines_of(program)
    with ThreadPoolExecutor(2) as pool:
        answers = dict(zip(lines, pool.map(real_answer, map(shlex.split, lines)), strict=True))
    options = sorted({name for command in COMMANDS[program] for name in options_in_help(command)})
    recording = {"options": options, "answers": answers}
    if mode == "record":
        path.write_text(json.dumps(recording, indent=0) + "\n", encoding="utf-8")
    return recording


async def fake_answer(line):
    argv, files, threads = shlex.split(line), MemoryFiles(), Threads(lambda turn: [Response(("Done.",))])
    files.make_directories("/workspace/sub")
    for name, text in FILES.items():
        files.write(f"/workspace/{name}", text.encode())
    stdin = asyncio.StreamReader()
    stdin.feed_eof()
    fake = FAKES[argv[0]](threads, SimpleNamespace(now=lambda: 1.8e9), Random(0))
    try:
        await fake(Invocation(argv, {}, "/workspace", files, stdin.read, bytearray().extend, bytearray().extend))
    except NotModelled:
        return "unsupported"
    return "accepted" if threads.turns else "refused"


@pytest.mark.parametrize("program", FAKES)
def test_the_fake_never_contradicts_the_real_program(program, in_virtual_time):
    answers = real(program)["answers"]
    assert list(answers) == lines_of(program), "The lines have changed, so record the answers again."
    faked = {line: in_virtual_time(fake_answer(line)) for line in answers}

    assert [
        f"really {answers[line]}: {line}" for line in faked if faked[line] not in (answers[line], "unsupported")
    ] == []
    unsupported = [line for line in faked if faked[line] == "unsupported"]
    assert [line for line in unsupported if answers[line] == "accepted" or line in COMBINATIONS] == []
    assert len(unsupported) < len(faked) / 10
    assert set(faked.values()) == {"accepted", "refused", "unsupported"}


@pytest.mark.parametrize("program", FAKES)
def test_each_option_in_the_help_is_generated_or_left_out_on_purpose(program):
    options = set(real(program)["options"])
    assert "--model" in options
    named = f"{NEVER_GENERATED[program]} {FRAMES[program][0]}".replace("=", " ").split()
    assert options - {*OPTIONS[program], *named} == set()


@pytest.mark.parametrize(
    "line",
    [
        "codex exec --json --from-a-later-release x",
        "codex exec --json -c from_a_later_release=1 x",
        "codex app-server --listen unix://",
        "codex resume --last",
        "claude -p x -z",
        "claude -p x --agent defined-in-a-file",
        "claude agents --json",
        "opencode serve --hostname 127.0.0.1",
        "opencode run --format json --from-a-later-release x",
    ],
)
def test_what_we_do_not_know_is_unsupported(line, in_virtual_time):
    assert in_virtual_time(fake_answer(line)) == "unsupported"
