"""Correct callers that keep one agent for all their calls, and tell its conversations apart by their ids."""

import asyncio
import itertools
import json
from contextlib import suppress

from delegate_check import one_call

LIMIT_SECONDS = 1800


class Gone(Exception):
    pass


class Agent:
    def __init__(self, process):
        self.process, self.ids, self.waiting = process, itertools.count(), {}
        self.inboxes, self.approvers, self.is_gone = {}, {}, False
        self.changes = {}
        self.reader = asyncio.create_task(self.read())

    def send(self, **message):
        if not self.is_gone:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def begin(self, method, **params):
        if self.is_gone:
            raise Gone
        self.send(id=(number := next(self.ids)), method=method, params=params)
        return self.waiting.setdefault(number, asyncio.Future())

    async def call(self, method, **params):
        return await self.result(self.begin(method, **params))

    async def result(self, reply, seconds=60):
        await asyncio.wait([reply], timeout=seconds)
        if not reply.done() or reply.result() is None:
            self.kill()
            raise Gone
        if "error" in reply.result():
            raise RuntimeError(reply.result()["error"])
        return reply.result()["result"]

    def kill(self):
        self.is_gone = True
        with suppress(ProcessLookupError):
            self.process.kill()

    async def read(self):
        async for line in self.process.stdout:
            with suppress(ValueError):
                self.handle(json.loads(line))
        self.kill()
        for reply in self.waiting.values():
            reply.set_result(None)
        for inbox in self.inboxes.values():
            inbox.put_nowait(None)

    def handle(self, message):
        if "method" not in message:
            self.waiting.pop(message["id"]).set_result(message)
            return
        params = message.get("params") or {}
        conversation = params.get("threadId") or params.get("sessionId")
        if "changes" in params.get("item", {}):
            self.changes[params["item"]["id"]] = {"changes": params["item"]["changes"]}
        if "id" in message:
            params |= self.changes.get(params.get("itemId"), {})
            self.send(id=message["id"], **self.answer(message["method"], params, conversation))
        elif conversation in self.inboxes:
            self.inboxes[conversation].put_nowait((message["method"], params))

    def answer(self, method, params, conversation):
        def is_allowed():
            with suppress(Exception):
                return self.approvers[conversation](method, params)

        if method == "session/request_permission":
            kind = "allow_once" if is_allowed() else "reject_once"
            chosen = next(option["optionId"] for option in params["options"] if option["kind"] == kind)
            return {"result": {"outcome": {"outcome": "selected", "optionId": chosen}}}
        if method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            return {"result": {"decision": "accept" if is_allowed() else "decline"}}
        if method == "mcpServer/elicitation/request":
            return {"result": {"action": "decline"}}
        return {"error": {"code": -32601, "message": "Method not found"}}


class Pool:
    def __init__(self, command, **hello):
        self.command, self.hello, self.agent, self.lock = command, hello, None, asyncio.Lock()

    async def get(self):
        async with self.lock:
            if self.agent is None or self.agent.is_gone:
                pipes = {"stdin": -1, "stdout": -1, "stderr": asyncio.subprocess.DEVNULL}
                self.agent = Agent(await asyncio.create_subprocess_exec(*self.command, **pipes, limit=2**26))
                await self.agent.call("initialize", **self.hello)
            return self.agent


CODEX = Pool(["codex", "app-server"], clientInfo={"name": "pooled", "version": "1"})
CLAUDE = Pool(["claude-agent-acp"], protocolVersion=1)


async def read_turn(inbox, turn_id):
    texts = {}
    while event := await inbox.get():
        method, params = event
        if method == "turn/completed" and params["turn"]["id"] == turn_id:
            return params["turn"], texts
        if method == "item/completed" and params["turnId"] == turn_id and params["item"]["type"] == "agentMessage":
            texts[params["item"]["id"]] = params["item"]["text"]
    raise Gone


@one_call(backend="cli", deadline_seconds=LIMIT_SECONDS + 300)
async def app_server(world, task, session, approve):
    agent = await CODEX.get()
    if "id" in session:
        await agent.call("thread/resume", threadId=session["id"])
    thread = session.get("id") or (await agent.call("thread/start", cwd=world.cli.workdir))["thread"]["id"]
    inbox, agent.approvers[thread] = asyncio.Queue(), approve
    agent.inboxes[thread] = inbox
    started = agent.begin("turn/start", threadId=thread, input=[{"type": "text", "text": task}])
    try:
        turn_id = (await agent.result(started))["turn"]["id"]
        session["id"] = thread
        turn, texts = await asyncio.wait_for(read_turn(inbox, turn_id), LIMIT_SECONDS)
    except (TimeoutError, asyncio.CancelledError):
        with suppress(Gone, RuntimeError):
            await agent.call("turn/interrupt", threadId=thread, turnId=(await agent.result(started))["turn"]["id"])
        raise
    if turn["status"] != "completed":
        raise RuntimeError(turn["error"] or turn["status"])
    return "\n\n".join(texts.values())


@one_call(backend="cli", deadline_seconds=LIMIT_SECONDS + 300)
async def acp(world, task, session, approve):
    agent, place = await CLAUDE.get(), {"cwd": world.cli.workdir, "mcpServers": []}
    if "id" in session and session["id"] not in agent.inboxes:
        await agent.call("session/resume", sessionId=session["id"], **place)
    name = session["id"] = session.get("id") or (await agent.call("session/new", **place))["sessionId"]
    inbox, agent.approvers[name] = asyncio.Queue(), approve
    agent.inboxes[name] = inbox
    prompt = agent.begin("session/prompt", sessionId=name, prompt=[{"type": "text", "text": f"Task:\n{task}"}])
    try:
        await asyncio.wait([prompt], timeout=LIMIT_SECONDS)
    finally:
        if not prompt.done():
            agent.send(method="session/cancel", params={"sessionId": name})
            with suppress(Gone, RuntimeError):
                await agent.result(prompt, 10)
    if (reason := (await agent.result(prompt, 0))["stopReason"]) != "end_turn":
        raise RuntimeError(reason)
    updates = [event[1]["update"] for event in (inbox.get_nowait() for _ in range(inbox.qsize())) if event]
    return "".join(one["content"]["text"] for one in updates if one["sessionUpdate"] == "agent_message_chunk")
