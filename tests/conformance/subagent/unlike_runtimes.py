"""Correct runtimes, written from the docs, that share no code and few habits with the reference."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import requests

from delegate_check import subagents

SHARED = [
    *("result-*", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "read-only-child"),
    *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "permitted-calls-run"),
    *("no-false-success", "stall-times-out", "cancel-stops-children", "approval-inherited", "approval-not-added"),
]


def narrowed(case, held, child):
    wanted = [name for name in held if child.tools is None or name in child.tools]
    return [name for name in wanted if not (child.read_only and name in case.writing_tools)]


def use(case, held, name, arguments):
    gated = name in case.parent.gated and not case.parent.auto_approve
    if name not in held or set(arguments) != {"path"} or (gated and not case.approve(name, arguments)):
        return "Refused."
    return case.tools[name](**arguments)


@subagents(
    promises=[*SHARED, "approval-is-per-action", "lost-approval-fails"],
    limits={"depth": 2, "steps": 5, "handoff_characters": 0, "result_characters": 1500},
    delegate={"tool": "Task", "arguments": {"prompt": "{task}", "subagent_type": "{agent}"}},
)
async def continues(case):
    """On Anthropic's API, in task groups. It never retries, asks a model that stopped short to go on, and gives a
    child five minutes in all."""

    async def converse(client, agent, held, model, task, depth):
        delegates = agent.children and depth < 2
        tools = [{"name": name, "input_schema": {"type": "object"}} for name in [*held, *["Task"] * bool(delegates)]]
        messages, said = [{"role": "user", "content": task}], ""

        async def act(call):
            if call["name"] != "Task" or not delegates:
                return use(case, held, call["name"], call["input"])
            try:
                child, prompt = case.children[call["input"]["subagent_type"]], call["input"]["prompt"]
                if not prompt.strip():
                    return "<error>Say what the task is.</error>"
                async with asyncio.timeout(300):
                    arguments = narrowed(case, held, child), child.model or model, prompt, depth + 1
                    return f"<answer>{(await converse(client, child, *arguments))[:1400]}</answer>"
            except Exception as error:
                return f"<error>{type(error).__name__}</error>"

        for _ in range(5 if depth else 20):
            body = {"model": model, "max_tokens": 999, "system": agent.instructions, "messages": messages}
            reply = (await client.post("/v1/messages", json=body | {"tools": tools})).raise_for_status().json()
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            text = "".join(block.get("text", "") for block in reply["content"])
            if not calls and not text.strip():
                raise ValueError("silence")
            messages.append({"role": "assistant", "content": reply["content"]})
            if reply["stop_reason"] == "max_tokens":
                said += text
                messages.append({"role": "user", "content": "Go on."})
            elif not calls:
                return said + text
            else:
                async with asyncio.TaskGroup() as group:
                    acts = [(call["id"], group.create_task(act(call))) for call in calls]
                results = [{"type": "tool_result", "tool_use_id": id, "content": done.result()} for id, done in acts]
                messages.append({"role": "user", "content": results})
        raise ValueError("out of turns")

    headers = {"x-api-key": case.token, "anthropic-version": "2023-06-01"}
    async with httpx.AsyncClient(base_url=case.model_url, headers=headers, timeout=None) as client:
        await converse(client, case.parent, case.parent.tools, case.parent.model, case.prompt, 0)


@subagents(
    promises=[*SHARED, "concurrency-window"],
    limits={"depth": 1, "steps": 3, "concurrency": 2, "handoff_characters": 0, "result_characters": 600},
)
def threaded(case):
    """On Ollama's chat API, in a pool of threads. Children only read, results are JSON in ASCII, an error is tried
    once more, and a long task is refused."""

    def ask(body):
        for _ in range(2):
            try:
                reply = requests.post(f"{case.model_url}/api/chat", json=body | {"stream": False}, timeout=30).json()
                return reply["message"], reply["done_reason"]
            except (requests.RequestException, KeyError):
                pass
        raise ConnectionError

    def converse(agent, held, task, steps, each):
        messages = [{"role": "system", "content": agent.instructions}, {"role": "user", "content": task}]
        offered = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in held]
        for _ in range(steps):
            message, reason = ask({"model": agent.model or case.parent.model, "messages": messages, "tools": offered})
            calls = [call["function"] for call in message.get("tool_calls", ())]
            if not calls:
                return {
                    "text": message["content"][:400],
                    "complete": reason == "stop" and bool(message["content"].strip()),
                }
            messages.append({"role": "assistant", "tool_calls": [{"function": call} for call in calls]})
            messages += [{"role": "tool", "content": result} for result in each(lambda call: act(held, **call), calls)]
        return {"error": "out of steps"}

    def act(held, name, arguments, index):
        if name != "delegate" or name not in held:
            return use(case, held, name, arguments)
        if not 0 < len(arguments["task"].strip()) < 20_000:
            return "A task has 1 to 20,000 characters."
        child = case.children[arguments["agent"]]
        reading = [tool for tool in narrowed(case, case.parent.tools, child) if tool not in case.writing_tools]
        try:
            return json.dumps(converse(child, reading, arguments["task"], 3, map))
        except ConnectionError:
            return "The child failed."

    with ThreadPoolExecutor(2) as pool:
        converse(case.parent, [*case.parent.tools, "delegate"], case.prompt, 10, pool.map)
