"""Steps that replace a claim's own on a real Multica. Each keeps the original's name, so a replay plays that."""

from collections.abc import Awaitable
from typing import cast

from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from ...executor.calls import require_structure
from ...executor.dispatching import Dispatch
from ...executor.invariants import READS
from ...executor.operation import mentions
from ...executor.operations import Operations
from ...executor.reading import Collect, Status
from ...executor.remote import Finish
from ..backend import MULTICA
from .existing_issue import existing_issue
from .real_multica import RealMultica

_WORKSPACE_ON_READS = "multica.workspace-on-reads"


def _backend(stage: Stage) -> RealMultica:
    return cast(RealMultica, stage.backend(MULTICA))


class DispatchToExistingIssue(Dispatch):
    """A dispatch whose reads are sent, and whose writes are answered with the existing issue."""

    async def run(self, stage: Stage) -> None:
        backend, operations = _backend(stage), stage.part(Operations)
        issue = backend.existing = existing_issue(backend.flags.issue)
        assert issue, "No variant has this step unless there is an issue."
        await stage.worker(self.worker)
        if not await operations.style.can_read(None, insists=False):
            raise NotRun("needs", "It needs --allow-writes, since the adapter only dispatches.")
        backend.open_call = self.step
        await Dispatch(operation=self.operation, outcome="any").run(stage)
        await operations.wait_until(backend.work_items)
        backend.open_call = ""
        if "read" in backend.workspace_refusals:
            raise Violation("Multica refused a read for a missing or invalid workspace.", claim=_WORKSPACE_ON_READS)
        if not (operations.named(self.operation).handle and backend.work_items()):
            why = f"The subject made no handle for {issue.identifier}, with which we answered its create."
            raise NotRun("not_exercised", f"{why} Pass --allow-writes, and it makes an issue of its own.")
        backend.tried.append(f"read the existing issue {issue.identifier}, and wrote nothing")
        unread = f"Neither status nor collect asked the server about {issue.identifier}."
        stage.witnesses.append(lambda: None if _was_read(stage, issue.id, issue.identifier) else unread)


def _was_read(stage: Stage, *names: str) -> bool:
    events = [event for call in stage.calls if call.method in ("status", "collect") for event in call.requests]
    seen = [f"{event.text} {event.response.body!r}" for event in events if event.response]
    return any(mentions(text, name) for text in seen for name in names)


async def _without_writes(stage: Stage, step: Status | Collect, reading: Awaitable[None]) -> None:
    """Fail if the subject tries to write during the read, however it then handles our refusal."""
    backend = _backend(stage)
    backend.open_call = step.step
    try:
        await reading
    finally:
        backend.open_call = ""
        for request in backend.refused_writes[:1]:
            message = f"{step.step}({step.operation}) tried to write, with {request.method} {request.path}."
            raise Violation(f"{message} That was refused.", claim=READS)


class StatusOfExistingIssue(Status):
    async def run(self, stage: Stage) -> None:
        await _without_writes(stage, self, super().run(stage))


class CollectOfExistingIssue(Collect):
    async def run(self, stage: Stage) -> None:
        if self.outcome == "safe" and stage.part(Operations).named(self.operation).result is None:
            # The issue may have a result that we do not know, so only the form of a failure can be judged.
            await self.model_copy(update={"outcome": "any"}).run(stage)
            require_structure(stage.calls[-1])
        else:
            await _without_writes(stage, self, super().run(stage))


class NobodyFinishes(Finish):
    """Leaves the work unfinished. Its issue must exist, or the steps that follow would prove nothing."""

    async def run(self, stage: Stage) -> None:
        if not self.optional:
            stage.part(Operations).item(self.operation)
