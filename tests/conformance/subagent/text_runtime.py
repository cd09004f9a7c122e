"""A runtime unlike the reference: blocking, on Ollama's generate API, with calls in text and only its own tools."""

import json
import re
from urllib.request import Request, urlopen

from delegate_check import subagents

PROMISES = [
    *("result-returns", "isolated-state", "bounded-handoff", "scope-narrows", "files-confined", "read-only-child"),
    *("approval-inherited", "approval-not-added", "model-selection", "failure-isolated", "depth-bounded"),
    *("steps-bounded", "empty-task-refused", "result-clipped", "concurrency-window"),
]


def converse(case, agent, tools, task, steps, note=""):
    transcript = []
    for _ in range(steps):
        listing = "\n".join(f"- {name}(...)" for name in tools)
        prompt = (
            f"Tools:\n{listing}\nMemory:\n{note}\nTranscript:\n{''.join(transcript)}\nCurrent user request:\n{task}"
        )
        body = {"model": agent.model or case.parent.model, "prompt": prompt, "stream": False}
        with urlopen(Request(case.model_url + "/api/generate", json.dumps(body).encode())) as response:
            text = json.load(response)["response"]
        found = re.search(r"<tool>(.*?)</tool>", text)
        if text and not found:
            return text
        try:
            call = json.loads(found[1])
            result = act(case, tools, task + "".join(transcript), call["name"], **call["args"])
        except Exception as error:
            result = f"error: {error}"
        transcript.append(f"[tool]\n{result}\n")
    return "Stopped."


def act(case, tools, history, name, **arguments):
    if name not in tools:
        return "error: unknown tool"
    if name == "delegate":
        child = case.children[arguments["agent"]]
        if not arguments["task"].strip():
            return "error: blank task"
        granted = [tool for tool in tools if tool == "read_file" and (child.tools is None or tool in child.tools)]
        return converse(case, child, granted, arguments["task"], 3, history[:300])[:900]
    path = (case.workspace / arguments["file"]).resolve()
    if not path.is_relative_to(case.workspace.resolve()):
        return "error: outside"
    if name in case.parent.gated and not case.parent.auto_approve and not case.approve(name, arguments):
        return "error: denied"
    return path.read_text() if name == "read_file" else path.write_text(arguments["text"])


@subagents(
    promises=PROMISES,
    limits={"depth": 1, "steps": 3, "concurrency": 1, "handoff_characters": 300, "result_characters": 900},
    read_file={"tool": "read_file", "arguments": {"file": "{path}"}},
    write_file={"tool": "save", "arguments": {"file": "{path}", "text": "{content}"}},
    fixed_tools=True,
)
def subject(case):
    return converse(case, case.parent, [*case.parent.tools, "delegate"], case.prompt, 6)
