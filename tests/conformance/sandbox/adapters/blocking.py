"""The simplest wrapper: `subprocess.run` in a coroutine, which holds the whole process until codex has ended."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import suppress

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor


class Codex:
    key = "codex"

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    def record(self, operation_id):
        return self.folder / hashlib.sha256(operation_id.encode(errors="replace")).hexdigest()

    async def dispatch(self, request):
        record = self.record(request.operation_id)
        if not record.exists():
            command = [self.program, "exec", "--json", "--skip-git-repo-check", "-"]
            with record.open("wb") as output:
                task = request.task.encode(errors="replace")
                with suppress(subprocess.TimeoutExpired):
                    subprocess.run(command, cwd=self.folder, input=task, stdout=output, timeout=3000)
        if not (events := self.events(request.operation_id)):
            record.unlink()
            raise DelegationError("codex did not start.", "not_started")
        return DelegationHandle(request.operation_id, self.key, session_id=events[0]["thread_id"], turn_id="1")

    def events(self, operation_id):
        lines = self.record(operation_id).read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith(b"{")]

    def knows(self, handle):
        return handle.turn_id == "1" and self.record(handle.operation_id).exists()

    async def status(self, handle):
        if not self.knows(handle):
            return None
        return "failed" if (await self.collect(handle)).error_code else "completed"

    async def collect(self, handle):
        if not self.knows(handle):
            raise DelegationError("There is no such turn.", "not_found")
        events = self.events(handle.operation_id)
        said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        if events[-1]["type"] == "turn.completed" and said and said[-1].strip():
            return DelegationResult(text=said[-1], usage=events[-1]["usage"])
        return DelegationResult(summary=events[-1].get("error", {}).get("message", ""), error_code="failed")


@executor(backend="sandbox")
def subject(world):
    program = shutil.which("codex")
    if not (os.path.isfile(program) and os.access(program, os.X_OK)):
        raise FileNotFoundError(program)
    return Codex(program, world.state_dir)
