"""Stops Claude Code soon after its first `result`, as an adapter on the Agent SDK's `receive_response` does."""

import asyncio
import json
import subprocess

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor


class FirstResult:
    key = "claude"

    def __init__(self):
        self.turns = {}

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    async def dispatch(self, request):
        name = request.operation_id
        self.turns[name] = self.turns.get(name) or asyncio.create_task(self.run(request.task))
        return DelegationHandle(name, self.key, session_id=name, turn_id=name)

    async def run(self, task):
        argv = ["claude", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
        child = await asyncio.create_subprocess_exec(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child.stdin.write(json.dumps({"type": "user", "message": {"role": "user", "content": task}}).encode() + b"\n")
        async for line in child.stdout:
            if line.endswith(b"}\n") and (event := json.loads(line))["type"] == "result":
                await asyncio.sleep(5)
                child.terminate()
                text = "" if event["is_error"] else event["result"].strip()
                return DelegationResult(text=text, error_code=None if text else "failed")
        return DelegationResult(error_code="failed")

    async def status(self, handle):
        return "ended" if self.turns[handle.turn_id].done() else "running"

    async def collect(self, handle):
        if not self.turns[handle.turn_id].done():
            raise DelegationError("The turn is still running.", "delegation_not_ready")
        return self.turns[handle.turn_id].result()


@executor(backend="sandbox")
def subject(world):
    return FirstResult()
