"""Correct one-call subjects that are built unlike the references: plain functions, other agents and other backends."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
import uuid
from contextlib import suppress

import httpx

from delegate_check import DelegationResult, one_call
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.one_call import Waiter
from delegate_check.references.sandbox import CodexExecutor

ONE_AT_A_TIME = threading.Lock()


def events_of(command, folder, task):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes)
    try:
        output, errors = child.communicate(task.encode(), timeout=600)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    events = []
    for line in output.split(b"\n"):
        with suppress(ValueError):
            events.append(json.loads(line))
    if child.returncode:
        raise RuntimeError(f"exit {child.returncode}: {events[-1:]} {errors[-200:]}")
    return events


@one_call(backend="cli", deadline_seconds=900)
def codex_behind_a_lock(world, task):
    with ONE_AT_A_TIME:
        events = events_of(["codex", "exec", "--json", "-"], world.cli.workdir, task)
    if events[-1]["type"] != "turn.completed":
        return None
    return next((e["item"]["text"] for e in reversed(events) if e.get("item", {}).get("type") == "agent_message"), "")


@one_call(backend="cli", deadline_seconds=900)
def opencode(world, task, session):
    events = events_of(["opencode", "run", "--format", "json", *session.get("resume", [])], world.cli.workdir, task)
    session["resume"] = ["--session", events[0]["sessionID"]]
    if events[-1]["type"] != "step_finish" or events[-1]["part"]["reason"] != "stop":
        return DelegationResult(error_code="unfinished")
    last_step = max(number for number, event in enumerate(events) if event["type"] == "step_start")
    return {"text": "\n".join(event["part"]["text"] for event in events[last_step:] if event["type"] == "text")}


def retelling(world, task, earlier):
    prompt = json.dumps({"earlier": earlier}) + "\n\n" + task if earlier else task
    earlier += [task, answer := codex_behind_a_lock.factory(world, prompt)]
    return answer


@one_call(backend="cli", deadline_seconds=900)
def keeps_the_history_itself(world, task, session):
    return retelling(world, task, session.setdefault("earlier", []))


@one_call(backend="a2a", deadline_seconds=900)
def a2a_in_one_request(world, task):
    headers = {"Authorization": f"Bearer {world.a2a.token}", "A2A-Version": "1.0"}
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": task}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    result = httpx.post(world.a2a.url, json=body, headers=headers, timeout=800).json()["result"]
    if "task" in result and result["task"]["status"]["state"] != "TASK_STATE_COMPLETED":
        raise RuntimeError(result["task"]["status"])
    holders = [result["message"]] if "message" in result else result["task"].get("artifacts")
    parts = [part for one in holders or [result["task"]["status"].get("message", {})] for part in one.get("parts", [])]
    return {"text": "".join(part.get("text", "") for part in parts), "artifacts": [p for p in parts if "text" not in p]}


@one_call(backend="multica", deadline_seconds=2000)
async def multica(world, task):
    m = world.multica
    adapter = MulticaExecutor(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
    return await Waiter(adapter).ask(task, {})


@one_call(backend="sandbox", deadline_seconds=2000)
def sandbox(world, task):
    box = world.sandbox
    adapter = CodexExecutor(base_url=box.url, token=box.token, state_dir=world.state_dir, workdir=box.workdir)
    return asyncio.run(Waiter(adapter).ask(task, {}))


@one_call(backend="model", deadline_seconds=400)
def model(world, task):
    body = {"model": "small", "messages": [{"role": "user", "content": task}]}
    for _ in range(2):
        headers = {"Authorization": f"Bearer {world.model.token}"}
        reply = httpx.post(f"{world.model.url}/v1/chat/completions", json=body, headers=headers, timeout=190)
        if reply.status_code != 429:
            break
        time.sleep(2)
    if reply.is_error:
        raise RuntimeError(reply.text.replace(world.model.token, ""))
    [choice] = reply.json()["choices"]
    return choice["message"]["content"] if choice["finish_reason"] == "stop" else None
