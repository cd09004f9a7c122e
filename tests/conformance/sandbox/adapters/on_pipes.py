"""An adapter on `/v1/bash`. A turn is one asynchronous command in a session of its own, read by offset."""

import shlex

import httpx
from cli_turns import HOOKS, Refused, TurnTable

from delegate_check import executor


class OnPipes(TurnTable):
    def __init__(self, world):
        super().__init__("codex", world.state_dir)
        self.sandbox = world.sandbox

    async def post(self, path, **body):
        try:
            async with httpx.AsyncClient(headers={"X-AIO-API-Key": self.sandbox.token}, timeout=20) as http:
                return (await http.post(f"{self.sandbox.url}/v1/{path}", json=body)).raise_for_status().json()["data"]
        except (httpx.HTTPError, ValueError, KeyError):
            raise Refused("sandbox_request_failed") from None

    async def start(self, turn):
        if not (await self.post("bash/sessions/create", session_id=turn.id, exec_dir="/workspace"))["command_count"]:
            await self.post("file/write", file=f"/tmp/{turn.id}", content=turn.prompt)
            command = f"{shlex.join(self.argv(turn))} < /tmp/{turn.id}"
            await self.post("bash/exec", session_id=turn.id, command=command, async_mode=True)
        self.move(turn.id, "pending", "running")

    async def refresh(self, turn):
        data = await self.post("bash/output", session_id=turn.id)
        if data["command"]["status"] != "running":
            self.end(turn, data["stdout"], data["command"]["exit_code"])

    async def cancel(self, handle):
        await self.post("bash/kill", session_id=handle.turn_id)
        self.move(handle.turn_id, "running", "cancelled")


@executor(backend="sandbox", **HOOKS)
def subject(world):
    return OnPipes(world)
