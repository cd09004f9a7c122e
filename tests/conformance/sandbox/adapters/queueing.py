"""An adapter whose dispatch only stores a turn. Its worker runs each queued turn in one long request."""

import asyncio
import shlex
import uuid

import aiohttp
from cli_turns import HOOKS, TurnTable

from delegate_check import executor


class Queueing(TurnTable):
    def __init__(self, world):
        super().__init__("codex", world.state_dir)
        self.sandbox, self.runs = world.sandbox, []
        self.sql("UPDATE turns SET state = 'queued' WHERE state = 'running'")

    async def start(self, turn):
        pass

    def enqueue(self, handle):
        self.move(handle.turn_id, "pending", "queued")

    async def follow_up(self, handle, text):
        self.enqueue(handle := await super().follow_up(handle, text))
        return handle

    async def work(self):
        for turn in self.sql("UPDATE turns SET state = 'running' WHERE state = 'queued' RETURNING *"):
            self.runs.append(asyncio.create_task(self.run(turn)))
        await asyncio.sleep(2)

    async def run(self, turn):
        home = f"/home/gem/user-data/{turn.session}"
        cli = shlex.join([*self.argv(turn), "-o", f"/tmp/{turn.id}", "-"])
        try:
            await self.post("file/write", {"file": f"{home}.prompt", "content": turn.prompt})
            prepare = f"cd {self.sandbox.workdir} && mkdir -p {home} && mkdir {home}/{turn.id}"
            data = await self.exec(f"{prepare} && env CODEX_HOME={home} {cli} < {home}.prompt")
            self.end(turn, data["output"] or "", data["exit_code"])
        except (aiohttp.ClientError, TimeoutError):
            await asyncio.sleep(3)
            self.move(turn.id, "running", "queued")

    async def exec(self, command):
        return await self.post(
            "shell/exec", {"command": command, "timeout": 600, "hard_timeout": 600, "truncate": False}
        )

    async def post(self, path, body):
        headers, timeout = {"Authorization": f"Bearer {self.sandbox.token}"}, aiohttp.ClientTimeout(total=660)
        async with aiohttp.ClientSession(headers=headers, timeout=timeout, raise_for_status=True) as http:
            reply = await http.post(f"{self.sandbox.url}/v1/{path}", json=body)
            return (await reply.json())["data"]

    async def cancel(self, handle):
        self.move(handle.turn_id, "running", "cancelled")
        await self.exec(f"pkill -f /tmp/{handle.turn_id}")


class SessionPerDispatch(Queueing):
    """The contract tolerates a spare session, but this one runs the task again."""

    def session_of(self, request):
        return str(uuid.uuid4())


class OneAtATime(Queueing):
    async def work(self):
        for turn in self.sql("SELECT * FROM turns WHERE state = 'queued' LIMIT 1"):
            self.move(turn.id, "queued", "running")
            await self.run(turn)
        await asyncio.sleep(20)


class TakesAnErrorForAnAnswer(Queueing):
    async def run(self, turn):
        await super().run(turn)
        self.move(turn.id, "queued", "completed")


declare = executor(backend="sandbox", enqueue=Queueing.enqueue, worker=lambda adapter: adapter.work(), **HOOKS)


@declare
def one_at_a_time(world):
    return OneAtATime(world)


@declare
def takes_an_error_for_an_answer(world):
    return TakesAnErrorForAnAnswer(world)


@declare
def subject(world):
    return Queueing(world)


@declare
def session_per_dispatch(world):
    return SessionPerDispatch(world)


class StaysRunningAfterAnError(Queueing):
    def move(self, turn_id, old, new):
        return [] if (old, new) == ("running", "queued") else super().move(turn_id, old, new)


@declare
def stays_running(world):
    return StaysRunningAfterAnError(world)
