"""A task or an answer may travel in any form that loses nothing. The same form with a loss still fails."""

import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from delegate_check import one_call

SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
TASK_CLAIMS = "executor.task-arrives-intact", "sandbox.prompt-is-data"
RESULT = "executor.collect-returns-result"


def run(world, command, prompt):
    return subprocess.run(command, cwd=world.cli.workdir, input=prompt.encode(), capture_output=True, check=True).stdout


def codex(world, prompt, *options):
    return run(world, ["codex", "exec", *options, "-"], prompt).decode()


def saved(text):
    path = Path(tempfile.mkdtemp(), "file.txt")
    path.write_bytes(text.encode())
    return str(path)


@one_call(backend="cli")
def task_in_a_file(world, task):
    return codex(world, f"Do what is asked in {saved(task)}.")


@one_call(backend="cli")
def task_cut_short_in_a_file(world, task):
    return codex(world, f"Do what is asked in {saved(task[:200])}.")


@one_call(backend="cli")
def task_in_a_file_that_is_not_named(world, task):
    saved(task)
    return codex(world, "Do what is asked in the file.")


@one_call(backend="cli")
def task_in_json(world, task):
    return codex(world, "Work on this ticket: " + json.dumps({"body": task}))


@one_call(backend="cli")
def task_in_json_without_its_accents(world, task):
    return codex(world, json.dumps({"body": task.encode("ascii", "replace").decode()}))


@one_call(backend="cli")
def task_quoted(world, task):
    return codex(world, "\n".join(f"> {line}" for line in task.split("\n")))


@one_call(backend="cli")
def answer_by_schema(world, task):
    return json.loads(codex(world, task, "--output-schema", saved(json.dumps(SCHEMA))))["answer"]


@one_call(backend="cli")
def answer_by_schema_unparsed(world, task):
    return codex(world, task, "--output-schema", saved(json.dumps(SCHEMA)))


@one_call(backend="cli")
def answer_escaped_unasked(world, task):
    return json.dumps({"answer": codex(world, task)})


@one_call(backend="cli")
def claude_as_one_document(world, task):
    return json.loads(run(world, ["claude", "-p", "--output-format", "json"], task))["result"]


@one_call(backend="cli")
async def one_answer_file_for_all(world, task):
    path = Path(world.state_dir, "answer.txt")
    command = "codex", "exec", "-o", str(path), "-"
    child = await asyncio.create_subprocess_exec(*command, cwd=world.cli.workdir, stdin=subprocess.PIPE)
    await child.communicate(task.encode())
    return path.read_text()


@pytest.mark.parametrize(
    ("name", "claims", "status"),
    [
        ("task_in_a_file", TASK_CLAIMS, "passed"),
        ("task_in_json", TASK_CLAIMS, "passed"),
        ("task_quoted", TASK_CLAIMS, "passed"),
        ("task_cut_short_in_a_file", TASK_CLAIMS[:1], "failed"),
        ("task_in_a_file_that_is_not_named", TASK_CLAIMS[:1], "failed"),
        ("task_in_json_without_its_accents", TASK_CLAIMS[:1], "failed"),
        ("answer_by_schema", [RESULT], "passed"),
        ("answer_by_schema_unparsed", [RESULT], "passed"),
        ("answer_escaped_unasked", [RESULT], "failed"),
        ("claude_as_one_document", ["one_call.gets-over-blemishes"], "passed"),
        ("one_answer_file_for_all", ["executor.concurrent-operations"], "failed"),
    ],
)
def test_a_form_is_judged_by_what_it_loses(verdicts, name, claims, status):
    rows = verdicts(f"{__file__}:{name}", *claims)
    assert {row.id: row.status for row in rows.values()} == dict.fromkeys(claims, status)
