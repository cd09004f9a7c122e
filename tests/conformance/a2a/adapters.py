"""Sound adapters that listen, and one that was written in a hurry."""

from delegate_check import DelegationError, DelegationResult, executor, host
from delegate_check.conformance.a2a.listening import Notified, Streaming
from delegate_check.conformance.host.reference_port import ReferencePort
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.host import MulticaBoard, ReferenceHost, Run

on_a2a = executor(backend="a2a", env={"A2A_URL": "{a2a.url}", "A2A_TOKEN": "{a2a.token}"})


class Hasty(A2AExecutor):
    async def collect(self, handle):
        task = await self.fetch(handle)
        if self.state(task) in ("submitted", "working"):
            raise DelegationError("Not yet.", "delegation_not_ready")
        if self.state(task) == "failed":
            return DelegationResult(error_code="failed")
        return self.result([artifact["parts"] for artifact in task.get("artifacts", [])[:1]])


class Blocking(A2AExecutor):
    async def send_message(self, message):
        self.timeout_seconds = 600
        return await self.call("SendMessage", {"message": message})


class BlockingAndHasty(Blocking, Hasty):
    pass


class NeverReads(A2AExecutor):
    def delivery(self, task):
        return [[{"text": "Done."}]]


@on_a2a
def streaming(world):
    return Streaming.from_environment()


@on_a2a
def notified(world):
    return Notified.from_environment()


@on_a2a
def hasty(world):
    return Hasty.from_environment()


@on_a2a
def blocking(world):
    return Blocking.from_environment()


@on_a2a
def blocking_and_hasty(world):
    return BlockingAndHasty.from_environment()


@on_a2a
def never_reads(world):
    return NeverReads.from_environment()


@host(executors={"a2a": "a2a"})
async def hosted(world):
    given, multica = world.host, world.multica
    executors = [A2AExecutor(base_url=world.a2a.url, token=world.a2a.token)]
    settings = {"database_url": given.database_url, "workdir": given.workdir, "lease_seconds": given.lease_seconds}
    access = {"base_url": multica.url, "token": multica.token, "workspace_id": multica.workspace_id}
    board = MulticaBoard(**access, issues_url=multica.url) if multica.url else None
    async with ReferenceHost(executors=executors, board=board, secrets=[world.a2a.token], **settings) as service:
        root = Run(given.run_id, given.project_id)
        if root not in await service.directory.runs(root.project_id):
            await service.directory.add_run(root)
        yield ReferencePort(service, root)
