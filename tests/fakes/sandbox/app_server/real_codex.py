"""The real codex on PATH, as a program, whose model plays the replies that the fake is given."""

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from random import Random
from signal import SIGKILL

from delegate_check.conformance.sandbox.real_cli import RealCli
from delegate_check.fakes.model import dialogue
from delegate_check.fakes.model.server import ModelServer, cut_short, error_response, reply_response
from delegate_check.fakes.model.wires.wire import named_event
from delegate_check.fakes.mounts.mount import UsersClock
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, SubAgent, WriteCall
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.service import Chunk

MCP_SERVER = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for message in map(json.loads, sys.stdin):
    method, id = message.get("method"), message.get("id")
    if method == "initialize":
        hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tools", "version": "1"}}
        send(id=id, result={"protocolVersion": message["params"]["protocolVersion"], **hello})
    elif method == "tools/list":
        tool = {"name": "run", "inputSchema": {"type": "object"}}
        send(id=id, result={"tools": [tool]})
    elif method == "tools/call":
        send(id=id, result={"content": [{"type": "text", "text": "done"}]})
    elif id is not None:
        send(id=id, error={"code": -32601, "message": "unknown"})
"""


class PlayedModel(ModelServer):
    """A request after the last reply is never answered."""

    def __init__(self, replies, may_escalate):
        super().__init__(UsersClock(), Random(0))
        self.may_escalate = may_escalate
        self.replies, self.served, self.sub_agent = list(replies), 0, None

    async def answer(self, prompt, request):
        self.served += 1
        if self.sub_agent and prompt.messages[-1].text == self.sub_agent.task:
            await asyncio.sleep(self.sub_agent.seconds)
            return self.respond(prompt, Response((self.sub_agent.answer,)))
        if self.sub_agent:
            await asyncio.sleep(1)  # So that the order of the two threads' events does not vary.
        if not self.replies:
            await asyncio.Future()
        match reply := self.replies.pop(0):
            case HttpError(status, message, retry_after_seconds):
                response = error_response("responses", status, message)
                response.headers += [("Retry-After", str(retry_after_seconds))] if retry_after_seconds else []
                return response
            case BrokenStream(how, whole_text, partial_text):
                response = self.respond(prompt, Response((whole_text or partial_text * 2,)))
                chunks = response.chunks[:-1] if whole_text else response.chunks[:4]
                response = cut_short(response, clean=how == "unfinished")
                response.chunks = [*chunks, Chunk(b": the end\n\n", 0.2)]
                return response
            case SubAgent():
                self.sub_agent = reply
                return self.respond(prompt, Response(), ("multi_agent_v1/spawn_agent", {"message": reply.task}))
        return self.respond(prompt, reply, reply.tool and spelled(reply.tool, self.may_escalate))

    def respond(self, prompt, reply, call=None):
        calls = (dialogue.ToolCall(f"call_{self.served}", call[0], json.dumps(call[1])),) if call else ()
        tokens = reply.usage.input, reply.usage.output
        said = dialogue.Reply(
            str(self.served), int(time.time()), *tokens, "".join(reply.texts), calls, reply.token_limit, True
        )
        response = reply_response(prompt, said)
        chunks = [chunk.data for chunk in response.chunks]
        if call and "/" in call[0]:
            namespace, name = call[0].split("/")
            named = f'"namespace": "{namespace}", "name": "{name}"'
            chunks = [chunk.replace(f'"name": "{call[0]}"'.encode(), named.encode()) for chunk in chunks]
        if reply.reasoning:
            item, place = {"type": "reasoning", "id": f"rs_{self.served}", "summary": []}, {"summary_index": 0}
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            chunks[1:1] = [
                named_event("response.output_item.added", item=item),
                named_event("response.reasoning_summary_text.delta", delta=reply.reasoning, **place),
                named_event("response.output_item.done", item={**item, "summary": summary}),
            ]
        response.chunks = [Chunk(chunk) for chunk in chunks]
        return response


def spelled(call, may_escalate):
    match call:
        case WriteCall(path, content):
            patch = f"*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch"
            return "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}
        case ShellCall(via_mcp=True):
            return "mcp__tools/run", {"command": call.command}
        case ShellCall(needs_approval=True) if may_escalate:
            return "exec_command", {"cmd": call.command, "sandbox_permissions": "require_escalated"}
    return "exec_command", {"cmd": call.command}


class RealCodex(RealCli):
    """Unlike in a real round, the command line is ours, and a signal is passed on as it was sent."""

    def __init__(self, scratch, model, with_mcp_server=False):
        super().__init__("codex", scratch, f"{model.url}/v1", model.token)
        self.configure("fake/fake-model")
        (self.workspace / ".git").mkdir()  # The paths in a diff are relative to it.
        (self.workspace / ".git/HEAD").write_text("ref: refs/heads/main\n")
        path = self.home / ".codex/config.toml"
        # Like the fake, it has the default approval policy and is logged in with an API key.
        settings = path.read_text().replace('approval_policy = "never"', "")
        settings = settings.replace('env_key = "FAKE_API_KEY"', "requires_openai_auth = true")
        if with_mcp_server:
            settings += f"[mcp_servers.tools]\ncommand = {json.dumps(sys.executable)}\n"
            settings += f"args = {json.dumps(['-c', MCP_SERVER])}\n"
        path.write_text(settings)
        (self.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": model.token}))

    def variables(self):
        # The model refuses to be a proxy, so a request for any other host ends there.
        return {**super().variables(), "HTTPS_PROXY": self.model_url.removesuffix("/v1"), "NO_PROXY": "127.0.0.1"}

    async def __call__(self, invocation):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        place = {"cwd": self.workspace, "env": self.variables(), "start_new_session": True}
        process = await asyncio.create_subprocess_exec(*invocation.argv, **pipes, **place)

        async def feed():
            while piece := await invocation.read_stdin(2**16):
                process.stdin.write(piece)
            process.stdin.close()

        async def copy(source, write):
            while piece := await source.read(2**16):
                write(piece)

        feeding = asyncio.ensure_future(feed())
        copying = asyncio.gather(
            copy(process.stdout, invocation.write_stdout), copy(process.stderr, invocation.write_stderr)
        )
        try:
            while True:
                try:
                    await asyncio.shield(copying)
                    return await process.wait()
                except asyncio.CancelledError as cancellation:
                    if (signal := Kill.behind(cancellation).signal) == SIGKILL:
                        raise
                    process.send_signal(signal)
        finally:
            feeding.cancel()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, SIGKILL)
            await process.wait()
