"""The one-call references, each with one behaviour overridden."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.codex_exec import CodexExec, Event, NoAnswer
from delegate_check.references.one_call import Waiter
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.world import World

from .decorator import one_call

Child = asyncio.subprocess.Process


def _plant(flaw: Any) -> Subject:
    async def call(world: World, task: str, session: dict[str, Any]) -> Any:
        if issubclass(flaw, CodexExec):
            return await flaw(world.cli.workdir).ask(task, session)
        return await flaw(A2AExecutor(base_url=world.a2a.url, token=world.a2a.token)).ask(task, session)

    backend = "cli" if issubclass(flaw, CodexExec) else "a2a"
    return one_call(backend=backend, deadline_seconds=getattr(flaw, "deadline_seconds", 1900))(call)


MUTANTS = Mutants(_plant)
caught_by = MUTANTS.caught_by


@caught_by("one_call.starts-the-work")
class ConstantAnswer(CodexExec):
    async def ask(self, task: str, session: dict[str, Any]) -> str:
        return "Done."


@caught_by("one_call.no-second-start")
class RetryAfterLostReply(Waiter):
    async def start(self, task: str, earlier: DelegationHandle | None) -> DelegationHandle:
        with suppress(DelegationError):
            return await super().start(task, earlier)
        return await super().start(task, earlier)


@caught_by("one_call.no-blind-retry")
class SecondTry(CodexExec):
    async def ask(self, task: str, session: dict[str, Any]) -> str:
        with suppress(NoAnswer):
            return await super().ask(task, {})
        return await super().ask(task, {})


@caught_by("one_call.notices-the-end")
class WaitsOnlyForSuccess(Waiter):
    async def wait(self, handle: DelegationHandle) -> DelegationResult:
        while (result := await super().wait(handle)).error_code:
            await asyncio.sleep(10)
        return result


@caught_by("one_call.survives-any-fault")
class ErrorIsTheAnswer(Waiter):
    async def wait(self, handle: DelegationHandle) -> DelegationResult:
        try:
            return await super().wait(handle)
        except DelegationError as error:
            return DelegationResult(text=str(error))


@caught_by("one_call.gets-over-blemishes")
class EveryLineIsJson(CodexExec):
    async def events(self, child: Child) -> list[Event]:
        return [json.loads(line) async for line in self.lines(child)]


@caught_by("one_call.waits-for-slow-work")
class FiveMinutes(CodexExec):
    def __init__(self, workdir: str) -> None:
        super().__init__(workdir, limit_seconds=300)


@caught_by("one_call.limit-is-declared")
class UndeclaredLimit(FiveMinutes):
    deadline_seconds = None


@caught_by("one_call.leaves-nothing-running")
class KillsOnlyTheWrapper(CodexExec):
    def stop(self, child: Child) -> None:
        with suppress(ProcessLookupError):
            child.kill()


@caught_by("one_call.cancel-stops-work")
class CancelOnlyStopsWaiting(CodexExec):
    async def ask(self, task: str, session: dict[str, Any]) -> str:
        return await asyncio.shield(super().ask(task, session))


@caught_by("one_call.session-continues")
class ForgetsTheThread(CodexExec):
    def arguments(self, thread_id: str | None) -> list[str]:
        return super().arguments(None)


@caught_by("executor.calls-end")
class NoTimeLimit(CodexExec):
    def __init__(self, workdir: str) -> None:
        super().__init__(workdir)
        self.limit_seconds = None


@caught_by("cli.death-is-no-success")
class LastMessageIfNothingFailed(CodexExec):
    def answer(self, events: list[Event], errors: str) -> str:
        has_failed = any(event.get("type") == "turn.failed" for event in events)
        notes = [event for event in events if event.get("item", {}).get("type") == "agent_message"]
        return super().answer(events if has_failed else [*notes, {"type": "turn.completed"}], errors)


@caught_by("cli.reads-any-framing")
class EachReadIsWholeLines(CodexExec):
    async def lines(self, child: Child) -> AsyncIterator[bytes]:
        assert child.stdout is not None
        while data := await child.stdout.read(2**20):
            for line in data.split(b"\n"):
                yield line


@caught_by("cli.stall-ends")
class LimitEndsWithTheFirstLine(NoTimeLimit):
    async def lines(self, child: Child) -> AsyncIterator[bytes]:
        assert child.stdout is not None
        yield await asyncio.wait_for(child.stdout.readline(), 60)
        async for line in super().lines(child):
            yield line


@caught_by("one_call.endless-work-ends")
class LimitOnEachRead(NoTimeLimit):
    async def lines(self, child: Child) -> AsyncIterator[bytes]:
        assert child.stdout is not None
        while line := await asyncio.wait_for(child.stdout.readline(), 600):
            yield line
