"""The reference callers as contract adapters: a turn runs in a task of the adapter, which keeps a record in a file."""

import asyncio
import fcntl
import hashlib
import json
from contextlib import suppress
from functools import partial

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor
from delegate_check.references import acp as acp_reference
from delegate_check.references.app_server import ask_codex


class Session(dict):
    """A reference stores the conversation's id as it begins the turn. Until then, starting again is safe."""

    def __init__(self, marker):
        self.marker = marker

    def __setitem__(self, key, value):
        self.marker.touch()


class Adapter:
    key = "agent"

    def __init__(self, world, ask):
        self.folder, self.cwd, self.ask, self.tasks = world.state_dir, world.cli.workdir, ask, []

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": False}

    def path(self, key, suffix):
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()}.{suffix}"

    async def dispatch(self, request):
        lock, key = self.path(request.operation_id, "lock").open("a"), request.operation_id
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (self.path(key, "begun").exists() or self.path(key, "json").exists()):
                self.tasks.append(asyncio.create_task(self.work(request, lock)))
                return DelegationHandle(key, self.key, external_ref=key)
        lock.close()
        return DelegationHandle(key, self.key, external_ref=key)

    async def work(self, request, lock):
        session = Session(self.path(request.operation_id, "begun"))
        with lock:
            try:
                ending = {"text": await asyncio.wait_for(self.ask(request.task, cwd=self.cwd, session=session), 7200)}
            except Exception as error:
                ending = {"error": str(error)}
            self.path(request.operation_id, "json").write_text(json.dumps(ending))

    def ending(self, handle):
        """None while some process still holds the lock."""
        with self.path(handle.external_ref, "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
        path = self.path(handle.external_ref, "json")
        return json.loads(path.read_text()) if path.exists() else {"error": "The turn was lost with its process."}

    async def status(self, handle):
        if not self.path(handle.external_ref, "lock").exists():
            return None
        ending = self.ending(handle)
        return "running" if ending is None else "failed" if "error" in ending else "done"

    async def collect(self, handle):
        if (status := await self.status(handle)) is None:
            raise DelegationError("There is no such turn.", error_code="delegation_not_found")
        if status == "running":
            raise DelegationError("The turn goes on.", error_code="delegation_not_ready")
        if status == "failed":
            raise DelegationError(self.ending(handle)["error"], error_code="delegation_failed")
        return DelegationResult(text=self.ending(handle)["text"])


@executor(backend="cli")
def app_server(world):
    return Adapter(world, ask_codex)


@executor(backend="cli")
def acp(world):
    return Adapter(world, partial(acp_reference.ask_agent, acp_reference.CODEX))
