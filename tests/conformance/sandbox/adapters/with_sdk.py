"""An adapter on the blocking agent-sandbox SDK. A turn is a shell session that runs the CLI in the foreground."""

import asyncio
import os
import shlex

import httpx
from agent_sandbox import Sandbox
from agent_sandbox.core.api_error import ApiError
from cli_turns import HOOKS, Refused, TurnTable

from delegate_check import executor


class WithSdk(TurnTable):
    def __init__(self, cli, state_dir, url, token):
        super().__init__(cli, state_dir)
        sandbox = Sandbox(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=30)
        self.shell, self.files = sandbox.shell, sandbox.file

    async def call(self, method, **arguments):
        try:
            return (await asyncio.to_thread(method, **arguments)).data
        except (ApiError, httpx.HTTPError):
            raise Refused("sandbox_request_failed") from None

    async def start(self, turn):
        await self.call(self.shell.create_session, id=turn.id, exec_dir="/workspace")
        if not (await self.call(self.shell.view, id=turn.id)).command:
            await self.call(self.files.write_file, file=f"/tmp/{turn.id}", content=turn.prompt)
            command = f"{shlex.join(self.argv(turn))} < /tmp/{turn.id}"
            await self.call(self.shell.exec_command, id=turn.id, command=command, async_mode=True, truncate=False)
        self.move(turn.id, "pending", "running")

    async def refresh(self, turn):
        view = await self.call(self.shell.view, id=turn.id)
        if view.status != "running":
            self.end(turn, view.output, view.exit_code)

    async def cancel(self, handle):
        await self.call(self.shell.kill_process, id=handle.turn_id)
        self.move(handle.turn_id, "running", "cancelled")


@executor(backend="sandbox", env={"AIO_URL": "{sandbox.url}", "AIO_TOKEN": "{sandbox.token}"}, **HOOKS)
def subject(world):
    url, token = os.environ.get("AIO_URL"), os.environ.get("AIO_TOKEN")
    return WithSdk("opencode", world.state_dir, url, token) if url and token else None
