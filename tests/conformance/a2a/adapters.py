"""Sound adapters that listen, and one that was written in a hurry."""

from delegate_check import DelegationError, DelegationResult, executor
from delegate_check.conformance.a2a.listening import Notified, Streaming
from delegate_check.references.a2a import A2AExecutor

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
