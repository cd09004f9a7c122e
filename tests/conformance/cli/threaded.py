"""Correct callers that are plain functions. A thread reads the agent, which is kept for as long as its session."""

import json
import queue
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from delegate_check import one_call

LIMIT_SECONDS = 1200


class Agent:
    def __init__(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process, self.lines, self.count = subprocess.Popen(command, **pipes), queue.Queue(), 0
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in self.process.stdout:
            with suppress(ValueError):
                self.lines.put(json.loads(line))
        self.lines.put(None)

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def step(self):
        """Handles one message, and gives it if it is a reply."""
        if (message := self.lines.get(timeout=max(self.ends_at - time.monotonic(), 0))) is None:
            raise EOFError("The agent has exited.")
        if "method" not in message:
            return message
        if "id" not in message:
            self.events.append((message["method"], message.get("params", {})))
        elif result := self.answer(message["method"], message["params"]):
            self.send(id=message["id"], result=result)
        else:
            self.send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        return None

    def call(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        while (reply := self.step()) is None or reply["id"] != self.count:
            pass
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def is_allowed(self, tool, arguments):
        with suppress(Exception):
            return self.approve(tool, arguments)

    def answer(self, method, params):
        if method == "session/request_permission":
            call = params["toolCall"]
            kind = "allow_once" if self.is_allowed(call["title"], call.get("rawInput")) else "reject_once"
            chosen = next(option["optionId"] for option in params["options"] if option["kind"] == kind)
            return {"outcome": {"outcome": "selected", "optionId": chosen}}
        if method == "mcpServer/elicitation/request":
            return {"action": "accept" if self.is_allowed(method, params) else "decline", "content": {}}
        if method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            no = "decline" if "decline" in params.get("availableDecisions", ["decline"]) else "cancel"
            items = [event["item"] for name, event in self.events if name == "item/started"]
            item = next((item for item in items if item["id"] == params["itemId"]), {})
            return {"decision": "accept" if self.is_allowed(method, item | params) else no}
        return None


@contextmanager
def agent_of(session, command, approve):
    agent = session["agent"] = session.get("agent") or Agent(command)
    agent.approve, agent.events, agent.ends_at = approve, [], time.monotonic() + LIMIT_SECONDS
    try:
        yield agent
    except BaseException:
        session.clear()
        agent.process.kill()
        agent.process.wait()
        raise


@one_call(backend="cli", deadline_seconds=LIMIT_SECONDS + 10)
def app_server(world, task, session, approve):
    """It asks codex for the answer, once the turn has ended."""
    with agent_of(session, ["codex", "app-server"], approve) as agent:
        if "id" not in session:
            agent.call("initialize", clientInfo={"name": "threaded", "version": "1"})
            session["id"] = agent.call("thread/start", cwd=world.cli.workdir)["thread"]["id"]
        agent.call("turn/start", threadId=session["id"], input=[{"type": "text", "text": task}])
        while not any(name == "turn/completed" and of["threadId"] == session["id"] for name, of in agent.events):
            agent.step()
        turn = agent.call("thread/read", threadId=session["id"], includeTurns=True)["thread"]["turns"][-1]
    if turn["status"] != "completed":
        raise RuntimeError(turn["error"] or turn["status"])
    return [item["text"] for item in turn["items"] if item["type"] == "agentMessage"][-1]


@one_call(backend="cli", deadline_seconds=LIMIT_SECONDS + 10, env={"OPENCODE_PERMISSION": '{"bash": "ask"}'})
def acp(world, task, session, approve):
    """It joins every chunk, so it repeats whatever the agent repeats."""
    with agent_of(session, ["opencode", "acp"], approve) as agent:
        if "id" not in session:
            agent.call("initialize", protocolVersion=1)
            session["id"] = agent.call("session/new", cwd=world.cli.workdir, mcpServers=[])["sessionId"]
        reply = agent.call("session/prompt", sessionId=session["id"], prompt=[{"type": "text", "text": f"Do: {task}"}])
    if reply["stopReason"] != "end_turn":
        raise RuntimeError(reply["stopReason"])
    updates = [params["update"] for name, params in agent.events if name == "session/update"]
    return "".join(one["content"]["text"] for one in updates if one["sessionUpdate"] == "agent_message_chunk")
