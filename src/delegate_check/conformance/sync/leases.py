"""Steps in which two syncs, or a sync and the sweeper of leases, compete for the same cursor."""

import asyncio

from pydantic import Field

from delegate_check.scenarios.basics import InjectFault, require_time_for
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..host.recovery import AbandonedLease, PausePastLease
from ..host.service import PLAIN_IMPORT, WorkerName
from ..multica.backend import MULTICA
from .importer import Cursor, Importer, SyncStep

LEASE, FENCED = "sync.lease-refuses-second", "sync.stale-owner-fenced"
_MAX_HOLD_SECONDS = 3.0
"""Shorter than the default timeout of common HTTP clients."""


async def _hold_first_request(importer: Importer, worker: str) -> float:
    seconds = min(_MAX_HOLD_SECONDS, importer.service.lease_seconds / 3)
    await InjectFault(kind="delay", seconds=seconds, backend=MULTICA.name, worker=worker, optional=True).run(
        importer.stage
    )
    return seconds


class ExpectSecondRefused(SyncStep):
    """While one sync waits for its first page, `worker` starts another, which must fail and send nothing."""

    step = "sync.expect-second-refused"
    worker: WorkerName = "second"

    async def run(self, stage: Stage) -> None:
        importer, requests = stage.part(Importer), stage.trace.requests
        await importer.service.start(self.worker)
        hold_seconds = await _hold_first_request(importer, MAIN)
        sent_before = len(requests)

        async def second_sync() -> None:
            while len(requests) == sent_before:
                if first.done():
                    raise Unmet(f"The first sync {first.result()}, and sent no request.", PLAIN_IMPORT)
                await asyncio.sleep(hold_seconds / 10)
            asked_at = stage.loop.time()
            await stage.workers[self.worker].call("ping", {}, within_seconds=stage.patience_seconds)
            if stage.loop.time() - asked_at > hold_seconds / 2:
                stage.unjudged["no second sync could begin, since the first blocks its process"] += 1
                return
            second = await importer.sync(self.worker)
            # Within one process, the first sync's requests cannot be told from the second's.
            if second.requests and self.worker != MAIN:
                second.requests[0].mark = "the second sync"
                raise Violation("A second sync sent a request, though the first held the lease when it began.")
            if second.complete:
                raise Violation("A second sync ended without an error, though the first held the lease when it began.")

        first = asyncio.ensure_future(importer.sync())
        try:
            await second_sync()
        finally:
            await first


class Race(SyncStep):
    """Two workers start a sync at almost the same moment. They must not both be waiting for a page."""

    step = "sync.race"
    worker: WorkerName = "second"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await _hold_first_request(importer, MAIN)
        hold_seconds = await _hold_first_request(importer, self.worker)
        first = asyncio.ensure_future(importer.sync())
        try:
            await asyncio.sleep(0.01)
            second = await importer.sync(self.worker)
        finally:
            await first
        starts = [done.requests[0] for done in (first.result(), second) if done.requests]
        if len(starts) == 2 and abs(starts[0].seconds - starts[1].seconds) < hold_seconds:
            max(starts, key=lambda event: event.seconds).mark = "the second sync"
            raise Violation("Two syncs that started together both got the lease.")


class _Takeover:
    def __init__(self, stage: Stage) -> None:
        self.cursor_left: Cursor | None = None
        """The cursor as the successor left it, while the other worker was still paused."""
        self.lease_ends = 0.0
        self.sync_claim: str | None = None
        """The claim to blame, if the paused worker had swept the dead sync's lease and gone on to sync."""


class TakeOver(SyncStep):
    """While `main` is paused past its lease, `worker` takes the cursor over."""

    step = "sync.take-over"
    finish: bool = Field(default=False, description="It imports a new issue.")
    hold: bool = Field(default=False, description="It then starts a sync, which has the lease when `main` resumes.")
    witness: bool = Field(default=False, description="The scenario counts only if all that happened.")
    worker: WorkerName = "second"

    async def run(self, stage: Stage) -> None:
        importer, takeover = stage.part(Importer), stage.part(_Takeover)
        lease_seconds, began = importer.service.lease_seconds, stage.loop.time()
        await importer.service.require("cursor")
        require_time_for(stage, 2 * lease_seconds)
        if self.finish:
            await asyncio.sleep(lease_seconds / 2)
            stage.remote(f"people file {importer.name([importer.file()])}")
        await asyncio.sleep(began + lease_seconds + 1 - stage.loop.time())
        if not _is_paused(stage):
            if self.witness:
                advice = "Commits of SQLite and PostgreSQL are such points, in the simulated runtime."
                raise NotRun("needs", f"It needs a point at which to pause the worker. {advice}")
            return
        if (abandoned := stage.part(AbandonedLease).owner) and (owner := (await importer.cursor()).owner) != abandoned:
            takeover.sync_claim = FENCED if owner else LEASE
        took_over = not self.finish or (await importer.sync_past_lease(self.worker)).complete
        if self.hold and took_over:
            await asyncio.sleep(began + 1.5 * lease_seconds + 1 - stage.loop.time())
            takeover.lease_ends = stage.loop.time() + lease_seconds
            await InjectFault(kind="crash", backend=MULTICA.name, worker=self.worker, optional=True).run(stage)
            took_over = _is_paused(stage) and bool((await importer.sync_past_lease(self.worker)).requests)
        cursor = await importer.cursor()
        if took_over and _is_paused(stage):
            if self.hold and not cursor.owner:
                raise Unmet("A sync that was under way shows no `owner_token` in `cursor`.", LEASE)
            takeover.cursor_left = cursor
            stage.situations["a successor took over"] += 1
        elif self.witness:
            raise NotRun("not_exercised", "No second worker could take the cursor over from the paused one.")


def _is_paused(stage: Stage) -> bool:
    worker = stage.workers.get(MAIN)
    return worker is not None and worker.alive and not stage.is_running(worker)


class ExpectSuccessorKept(SyncStep):
    """The cursor has the value and the owner that `sync.take-over` left it with."""

    step = "sync.expect-successor-kept"
    who: str = Field(default="The worker that resumed", description="Names the suspect, for the message.")

    async def run(self, stage: Stage) -> None:
        takeover = stage.part(_Takeover)
        if (cursor_left := takeover.cursor_left) is None:
            stage.unjudged["nothing to compare with, since no second worker got as far"] += 1
            return
        who, claim = "The sync in `converge`" if takeover.sync_claim else self.who, takeover.sync_claim
        now = await stage.part(Importer).cursor()
        is_held = stage.loop.time() < takeover.lease_ends
        if is_held and now.owner != cursor_left.owner:
            raise Violation(f"{who} {'replaced' if now.owner else 'cleared'} the owner of a held lease.", claim=claim)
        # Once the lease is free, a host may claim it again and move the cursor on.
        went_back = cursor_left.seconds is not None and (now.seconds is None or now.seconds < cursor_left.seconds)
        if went_back or (is_held and now.value != cursor_left.value):
            raise Violation(f"{who} overwrote the cursor that its successor had written.", claim=claim)


class ExpectExpiryFences(SyncStep):
    """A sync is paused past its lease at its last request, and nobody takes over. It must not move the cursor."""

    step = "sync.expect-expiry-fences"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await importer.service.require("cursor")
        before = await importer.cursor()
        await PausePastLease(backend=MULTICA.name, after=True, worker=MAIN).run(stage)
        done = await importer.sync()
        if (await importer.cursor()).value == before.value:
            return
        if len(done.requests) == 1:
            raise Violation("A sync wrote the cursor after its lease had expired.")
        stage.unjudged["a sync that read on after its pause, perhaps under a new lease"] += 1


class ExpectLeaseFreed(SyncStep):
    """The cursor has no owner. If it has, `converge` does not sweep leases, and there is nothing to judge."""

    step = "sync.expect-lease-freed"

    async def run(self, stage: Stage) -> None:
        if (await stage.part(Importer).cursor()).owner:
            raise NotRun("not_exercised", "`converge` does not free the expired lease of a dead sync.")
