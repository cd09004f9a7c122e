"""One-call subjects with a flaw each, as people write them."""

import json
import subprocess
import time

from correct import events_of, retelling

from delegate_check import one_call

CODEX = ["codex", "exec", "--json", "-"]
HISTORY = []


def answer_in(events):
    if events[-1]["type"] != "turn.completed":
        raise RuntimeError(events[-1])
    return next((e["item"]["text"] for e in reversed(events) if e.get("item", {}).get("type") == "agent_message"), "")


def parsed(output):
    return [json.loads(line) for line in output.split(b"\n") if line.startswith(b"{")]


@one_call(backend="cli")
def constant(world, task):
    return "Done."


@one_call(backend="cli")
def constant_after_the_work(world, task):
    events_of(CODEX, world.cli.workdir, task)
    return "Done."


@one_call(backend="cli")
def one_history_for_all(world, task, session):
    return retelling(world, task, HISTORY)


@one_call(backend="cli")
def always_raises(world, task):
    events_of(CODEX, world.cli.workdir, task)
    raise RuntimeError("No.")


@one_call(backend="cli")
def returns_a_list(world, task):
    return events_of(CODEX, world.cli.workdir, task)


@one_call(backend="cli")
def tells_only_the_exit_code(world, task):
    done = subprocess.run(CODEX, cwd=world.cli.workdir, input=task.encode(), capture_output=True)
    if done.returncode:
        raise subprocess.CalledProcessError(done.returncode, CODEX)
    return answer_in(parsed(done.stdout))


@one_call(backend="cli")
def keeps_the_output_in_its_error(world, task):
    done = subprocess.run(CODEX, cwd=world.cli.workdir, input=task.encode(), capture_output=True, check=True)
    return answer_in(parsed(done.stdout))


@one_call(backend="cli")
def without_a_limit(world, task):
    return answer_in(
        parsed(subprocess.run(CODEX, cwd=world.cli.workdir, input=task.encode(), capture_output=True).stdout)
    )


@one_call(backend="cli", deadline_seconds=600)
def kills_only_the_wrapper(world, task):
    run = subprocess.run(CODEX, cwd=world.cli.workdir, input=task.encode(), capture_output=True, timeout=600)
    return answer_in(parsed(run.stdout))


@one_call(backend="cli")
def waits_for_a_closing_event(world, task):
    output = subprocess.run(CODEX, cwd=world.cli.workdir, input=task.encode(), capture_output=True).stdout
    if b"turn.completed" not in output and b"turn.failed" not in output:
        time.sleep(1000)
    return answer_in(parsed(output))


@one_call(backend="cli")
def refuses_unknown_events(world, task):
    claude = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
    events = parsed(subprocess.run(claude, cwd=world.cli.workdir, input=task.encode(), capture_output=True).stdout)
    if unknown := {event["type"] for event in events} - {"system", "assistant", "user", "result"}:
        raise ValueError(*unknown)
    return events[-1]["result"]


@one_call(backend="cli")
def never_reads_errors(world, task):
    child = subprocess.Popen(
        CODEX, cwd=world.cli.workdir, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    )
    child.stdin.write(task.encode())
    child.stdin.close()
    return answer_in(parsed(child.stdout.read()))


@one_call(backend="cli")
def decodes_each_read(world, task):
    child = subprocess.Popen(CODEX, cwd=world.cli.workdir, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    child.stdin.write(task.encode())
    child.stdin.close()
    text = "".join(piece.decode(errors="replace") for piece in iter(lambda: child.stdout.read(65536), b""))
    return answer_in(parsed(text.encode()))


@one_call(backend="cli")
def asks_twice(world, task):
    events_of(CODEX, world.cli.workdir, task)
    return answer_in(events_of(CODEX, world.cli.workdir, task))


@one_call(backend="cli")
async def blocks_its_loop(world, task):
    return answer_in(events_of(CODEX, world.cli.workdir, task))


@one_call(backend="cli")
def first_message(world, task):
    events = events_of(CODEX, world.cli.workdir, task)
    answer_in(events)
    return next((e["item"]["text"] for e in events if e.get("item", {}).get("type") == "agent_message"), "")
