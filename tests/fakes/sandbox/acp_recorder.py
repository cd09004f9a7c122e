"""Records the real ACP agents on a scripted model.

    python -m tests.fakes.sandbox.acp_recorder FOLDER [AGENT [CASE...]]

They must be on PATH. Each gets a scratch home and workspace, and none of this machine's variables but PATH.
"""

import asyncio
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace

from delegate_check.conformance.sandbox.real_cli import RealCli
from delegate_check.fakes.model.dialogue import Reply, ToolCall
from delegate_check.fakes.model.server import ModelServer, error_response, reply_response
from delegate_check.fakes.mounts.mount import UsersClock
from delegate_check.fakes.mounts.port import PortMount
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Stall
from delegate_check.harness.service import Chunk
from tests.fakes.sandbox.acp_cases import CASES, COMMANDS, TOO_SLOW, Conversation


class ScriptedModel(ModelServer):
    """Gives the fake agents' kinds of reply to a real agent, in order. The last one repeats."""

    def __init__(self, cwd):
        super().__init__(UsersClock(), Random(0))
        self.cwd, self.replies, self.numbers = cwd, [], itertools.count(1)

    def answer(self, prompt, request):
        if not prompt.tools or "title" in prompt.messages[-1].text.lower()[:200]:
            return reply_response(prompt, Reply("title", 0, 1, 1, "Title"))
        self.last_prompt = prompt
        told = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = Reply(f"r{next(self.numbers)}", 0, 100, 10)
        match told:
            case HttpError(status, message):
                return error_response(prompt.protocol, status, message)
            case Response(texts, tool):
                calls = (ToolCall(f"call_{reply.id}", *self.spell(prompt, tool)),) if tool else ()
                reply = replace(reply, text="".join(texts), calls=calls, token_limit=told.token_limit, split=True)
                return with_reasoning(reply_response(prompt, reply), prompt.protocol, told.reasoning)
        broken = told if isinstance(told, BrokenStream) else BrokenStream()
        response = reply_response(prompt, replace(reply, text=broken.whole_text or broken.partial_text * 2))
        chunks = list(response.chunks)
        if broken.whole_text:
            chunks = chunks[: {"chat": -3, "responses": -1, "messages": -2}[prompt.protocol]]
        else:
            chunks = chunks[: 1 + next(n for n, one in enumerate(chunks) if broken.partial_text.encode() in one.data)]
        chunks.append(Chunk(b": wait\n\n", 600 if isinstance(told, Stall) else 0.3))
        return replace(response, chunks=chunks, cut=broken.how == "dropped")

    def spell(self, prompt, call):
        if isinstance(call, ShellCall):
            must_ask = call.needs_approval and "danger-full-access" not in prompt.text
            risky = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
            spellings = {
                "chat": ("bash", {"command": call.command}),
                "responses": ("exec_command", {"cmd": call.command, **(risky if must_ask else {})}),
                "messages": ("Bash", {"command": call.command}),
            }
        else:
            path = f"{self.cwd}/{call.path}"
            patch = (
                f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {call.path}\n+{call.content}*** End Patch\nEND"
            )
            spellings = {
                "chat": ("write", {"filePath": path, "content": call.content}),
                "responses": ("exec_command", {"cmd": patch}),
                "messages": ("Write", {"file_path": path, "content": call.content}),
            }
        name, arguments = spellings[prompt.protocol]
        return name, json.dumps(arguments)


def with_reasoning(response, protocol, text):
    """The fake model has no reasoning of its own to send."""
    if not text:
        return response
    item = {"type": "reasoning", "id": "rs_1", "summary": []}
    events = {
        "chat": [{"choices": [{"index": 0, "delta": {"reasoning_content": text}}]}],
        "responses": [
            {"type": "response.output_item.added", "output_index": 9, "item": item},
            {"type": "response.reasoning_summary_text.delta", "item_id": "rs_1", "summary_index": 0, "delta": text},
            {"type": "response.output_item.done", "item": item | {"summary": [{"type": "summary_text", "text": text}]}},
        ],
        "messages": [
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": text}},
            {"type": "content_block_stop", "index": 0},
        ],
    }[protocol]
    first, *rest = response.chunks
    if protocol == "messages":
        rest = [Chunk(one.data.replace(b'"index": 0', b'"index": 1')) for one in rest]
    named = [f"event: {one.get('type')}\n" * ("type" in one) + f"data: {json.dumps(one)}\n\n" for one in events]
    return replace(response, chunks=[first, *(Chunk(event.encode()) for event in named), *rest])


class RealPlace(ExitStack):
    def __init__(self):
        super().__init__()
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.cwd = str(self.scratch / "workspace")
        self.model = ScriptedModel(self.cwd)
        url = self.enter_context(PortMount("model", self.model)).url
        cli = RealCli("opencode", self.scratch, f"{url}/v1", self.model.token)
        cli.configure("fake/fake-model")
        # Claude Code saves its rules at the root of a repository.
        subprocess.run(["git", "init", "--quiet", self.cwd], check=True, env=cli.variables())
        # The model refuses to be a proxy, so a request for any other host ends there.
        self.variables = {**cli.variables(), "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", "NO_BROWSER": "1"}

    def script(self, replies):
        self.model.replies = list(replies)

    def files(self):
        return sorted(path.name for path in Path(self.cwd).glob("*.txt"))

    async def start(self, argv, variables):
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "limit": 2**24}
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=self.cwd, env=self.variables | variables, start_new_session=True, **pipes
        )
        self.callback(kill_group, process.pid)
        return SimpleNamespace(
            write=process.stdin.write,
            readline=process.stdout.readline,
            wait=process.wait,
            end=lambda number: process.send_signal(number) if number else process.stdin.close(),
        )


def kill_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def shortened(value):
    """Without the agents' help texts and lists of commands, which are most of what they send."""
    if isinstance(value, dict):
        kept = {key: shortened(item) for key, item in value.items() if key != "description"}
        return kept | {key: [] for key in kept.keys() & {"availableCommands"}}
    return [shortened(item) for item in value] if isinstance(value, list) else value


async def record(name, case):
    with RealPlace() as place:
        talk = Conversation(name, place)
        try:
            await CASES[case](talk)
        except TimeoutError:
            talk.log.append({"gave up": True})
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False, separators=(",", ":")) for entry in shortened(talk.log))
    return f"[\n{lines}\n]\n".replace(str(place.scratch), "").replace(place.scratch.name, "scratch")


if __name__ == "__main__":
    folder, *chosen = sys.argv[1:]
    for name, case in itertools.product(chosen[:1] or COMMANDS, chosen[1:] or CASES):
        if (name, case) in TOO_SLOW:
            continue
        path = Path(folder, name, f"{case}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(asyncio.run(record(name, case)), encoding="utf-8")
