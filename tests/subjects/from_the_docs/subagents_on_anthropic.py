"""A small sub-agent runtime on the anthropic SDK (streaming)."""

import asyncio
import copy
import json
import logging
from pathlib import Path

import anthropic
import httpx2

from delegate_check import subagents

LIMITS = {
    "depth": 2,
    "steps": 6,
    "step_ceiling": 10,
    "concurrency": 3,
    "handoff_characters": 0,
    "result_characters": 3000,
    "summary_characters": 3000,
}


class Stop(Exception):
    pass


def code_of(error):
    if isinstance(error, Stop):
        return str(error)
    if code := {408: "timeout", 504: "timeout", 499: "interrupted"}.get(getattr(error, "status_code", None)):
        return code
    if isinstance(error, (anthropic.APITimeoutError, TimeoutError, httpx2.TimeoutException)):
        return "timeout"
    if isinstance(error, (anthropic.APIConnectionError, ConnectionError, httpx2.TransportError)):
        return "network"
    if isinstance(error, anthropic.RateLimitError):
        return "rate_limit"
    if isinstance(error, (anthropic.PermissionDeniedError, anthropic.AuthenticationError, PermissionError)):
        return "permission"
    if isinstance(error, (InterruptedError, asyncio.CancelledError)):
        return "interrupted"
    return "other"


def schema(name, required, **properties):
    return {
        "name": name,
        "description": name,
        "input_schema": {
            "type": "object",
            "properties": {k: {"type": v} for k, v in properties.items()},
            "required": required,
        },
    }


class Agent:
    def __init__(self, case, client, settings, parent=None):
        self.case, self.client, self.name = case, client, settings.name
        self.depth = parent.depth + 1 if parent else 0
        self.model = settings.model or parent.model
        self.read_only = bool(parent and (parent.read_only or settings.read_only))
        self.tools, self.servers = list(settings.tools or ()), list(settings.servers or ())
        self.skills = (
            parent.skills if parent else {n: case.skills[n] for n in settings.skills or () if n in case.skills}
        )
        if parent:
            self.tools = [t for t in parent.tools if settings.tools is None or t in settings.tools]
            self.servers = [
                s
                for s in parent.servers
                if (settings.servers is None or s in settings.servers) and s not in (settings.excluded_servers or ())
            ]
        self.functions = {t: case.tools[t] for t in self.tools if t in case.tools}
        for server in self.servers:
            found = case.servers[server]
            self.functions |= found if hasattr(found, "items") else {f.__name__: f for f in found}
        self.functions |= {t: None for t in ("read_file", "write_file") if t in self.tools}
        if self.read_only:
            self.functions = {n: f for n, f in self.functions.items() if n not in {*case.writing_tools, "write_file"}}
        self.kinds = list(settings.children or ()) if self.depth < LIMITS["depth"] else []
        preload = [self.skills[n] for n in settings.skills or () if n in self.skills]
        self.system = "\n\n".join([settings.instructions or "You are an agent.", *preload])
        self.messages, self.calls, self.has_slot = [], {}, False
        self.window = parent.window if parent else asyncio.Semaphore(LIMITS["concurrency"])

    async def take_slot(self):
        if self.depth and not self.has_slot:
            await self.window.acquire()
            self.has_slot = True

    def give_slot(self):
        if self.has_slot:
            self.has_slot = False
            self.window.release()

    def emit(self, what):
        try:
            self.case.observe({"agent": self.name, "event": what})
        except Exception:
            logging.exception("observer failed")

    async def ask(self, tools):
        async with asyncio.timeout(900):
            async with self.client.messages.stream(
                model=self.model,
                system=self.system,
                max_tokens=4096,
                messages=self.messages,
                **({"tools": tools} if tools else {}),
            ) as s:
                return await s.get_final_message()

    async def run(self, task, steps):
        self.messages.append({"role": "user", "content": task})
        tools = [
            schema(n, ["path"], path="string", **({"content": "string"} if n == "write_file" else {}))
            for n in self.functions
        ]
        if self.kinds:
            tools.append(schema("spawn", ["kind", "job"], kind="string", job="string", budget="integer"))
        for step in range(steps + 1):
            reply = await self.ask(tools)
            if reply.stop_reason not in ("end_turn", "tool_use", "stop_sequence"):
                raise Stop("cut_off")
            uses = list({b.id: b for b in reply.content if b.type == "tool_use"}.values())
            texts = [b.text for b in reply.content if b.type == "text" and b.text.strip()]
            content = [{"type": "text", "text": t} for t in texts]
            content += [
                {"type": "tool_use", "id": u.id, "name": u.name, "input": u.input if isinstance(u.input, dict) else {}}
                for u in uses
            ]
            self.messages.append({"role": "assistant", "content": content})
            if not uses:
                if not texts:
                    raise Stop("no_answer")
                return "\n\n".join(texts)
            if step == steps:
                break
            try:
                async with asyncio.TaskGroup() as group:
                    for u in uses:
                        if u.id not in self.calls:
                            self.calls[u.id] = group.create_task(self.use(u))
                    if self.kinds and any(u.name == "spawn" for u in uses):
                        self.give_slot()  # Whoever waits for children holds no slot, or a full window deadlocks.
            except* Stop as stops:
                raise stops.exceptions[0] from None
            await self.take_slot()
            self.messages.append(
                {
                    "role": "user",
                    "content": [
                        {
                            "type": "tool_result",
                            "tool_use_id": u.id,
                            "content": self.calls[u.id].result() or "(nothing)",
                        }
                        for u in uses
                    ],
                }
            )
        raise Stop("out_of_steps")

    async def use(self, call):
        args = call.input if isinstance(call.input, dict) else {}
        if call.name == "spawn" and self.kinds:
            return await self.spawn(args)
        if call.name not in self.functions:
            return "FAILED[no_such_tool]"
        if not isinstance(args.get("path"), str):
            return "FAILED[bad_arguments]"
        gate = self.case.parent
        if call.name in gate.gated and not gate.auto_approve:
            try:
                allowed = self.case.approve(call.name, args)
            except Exception:
                raise Stop("approval_lost") from None
            if not allowed:
                return "The user refused this call."
        try:
            if function := self.functions[call.name]:
                return str(function(args["path"]))
            root = Path(self.case.workspace).resolve()
            path = (root / args["path"]).resolve()
            if not path.is_relative_to(root):
                return "FAILED[outside_project]"
            if call.name == "read_file":
                return path.read_text()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(args["content"])
            return "Written."
        except Exception as error:
            return f"FAILED[tool_error] {type(error).__name__}"

    async def spawn(self, args):
        kind, job, budget = args.get("kind"), args.get("job"), args.get("budget")
        if kind not in self.kinds or not isinstance(job, str) or not job.strip():
            return "FAILED[bad_arguments]"
        steps = max(1, min(budget, LIMITS["step_ceiling"])) if isinstance(budget, int) else LIMITS["steps"]
        child = Agent(self.case, self.client, copy.deepcopy(self.case.children[kind]), self)
        child.emit("started")
        try:
            try:
                await child.take_slot()
                answer = await child.run(job, steps)
            finally:
                child.give_slot()
        except Exception as error:
            return f"FAILED[{code_of(error)}]"
        finally:
            with open(Path(self.case.state_dir) / "transcripts.jsonl", "a") as log:
                log.write(json.dumps(child.messages, ensure_ascii=False) + "\n")
            child.emit("ended")
        cap = LIMITS["result_characters"]
        return answer if len(answer) <= cap else answer[: cap - 10] + " [clipped]"


@subagents(
    promises=["*"],
    limits=LIMITS,
    delegate={"tool": "spawn", "arguments": {"kind": "{agent}", "job": "{task}"}},
    steps_argument="budget",
    read_file={"tool": "read_file", "arguments": {"path": "{path}"}},
    write_file={"tool": "write_file", "arguments": {"path": "{path}", "content": "{content}"}},
    failure_code=lambda result: result[7:].split("]")[0] if result.startswith("FAILED[") else None,
    transcripts=lambda case: (Path(case.state_dir) / "transcripts.jsonl").read_text(),
)
async def subject(case):
    async with anthropic.AsyncAnthropic(base_url=case.model_url, api_key=case.token, timeout=120) as client:
        await Agent(case, client, case.parent).run(case.prompt, 200)
