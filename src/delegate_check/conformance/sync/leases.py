"""Steps in which two syncs, or a sync and the sweeper, want the same cursor."""

import asyncio

from delegate_check.scenarios.basics import InjectFault, require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..multica.backend import MULTICA
from .importer import PLAIN_IMPORT, Cursor, Importer, SyncStep

LEASE = "sync.lease-refuses-second"
_MAX_HOLD_SECONDS = 3.0
"""Below the default timeout of common HTTP clients."""


async def _hold_first_request(importer: Importer, worker: str) -> float:
    seconds = min(_MAX_HOLD_SECONDS, importer.service.lease_seconds / 3)
    await InjectFault(kind="delay", seconds=seconds, backend=MULTICA.name, worker=worker, optional=True).run(
        importer.stage
    )
    return seconds


class ExpectSecondRefused(SyncStep):
    """While one sync waits for its first page, `worker` starts another, which must fail and send nothing."""

    step = "sync.expect-second-refused"
    worker: Name = "second"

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
                return  # The first sync blocks its process, so no second one can begin there meanwhile.
            second = await importer.sync(self.worker)
            # In one process the first sync's requests cannot be told from the second's.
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
    worker: Name = "second"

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


class _Succession:
    def __init__(self, stage: Stage) -> None:
        self.left: Cursor | None = None
        """The cursor as the successor left it, while the other worker was still paused."""
        self.lease_ends = 0.0


class TakeOver(SyncStep):
    """While `main` is paused past its lease, `worker` takes the cursor over.

    With `finish` it imports a new issue. With `hold` it then starts a sync that still holds the lease when `main`
    resumes. With `witness` the scenario counts only if all that happened.
    """

    step = "sync.take-over"
    finish: bool = False
    hold: bool = False
    witness: bool = False
    worker: Name = "second"

    async def run(self, stage: Stage) -> None:
        importer, succession = stage.part(Importer), stage.part(_Succession)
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
        took_over = not self.finish or (await importer.sync_past_lease(self.worker)).complete
        if self.hold and took_over:
            await asyncio.sleep(began + 1.5 * lease_seconds + 1 - stage.loop.time())
            succession.lease_ends = stage.loop.time() + lease_seconds
            await InjectFault(kind="crash", backend=MULTICA.name, worker=self.worker, optional=True).run(stage)
            took_over = _is_paused(stage) and bool((await importer.sync_past_lease(self.worker)).requests)
        cursor = await importer.cursor()
        if took_over and _is_paused(stage):
            if self.hold and not cursor.owner:
                raise Unmet("A sync that was under way shows no `owner_token` in `cursor`.", LEASE)
            succession.left = cursor
            stage.situations["a successor took over"] += 1
        elif self.witness:
            raise NotRun("not_exercised", "No second worker could take the cursor over from the paused one.")


def _is_paused(stage: Stage) -> bool:
    worker = stage.workers.get(MAIN)
    return worker is not None and worker.alive and not stage.is_running(worker)


class ExpectSuccessorKept(SyncStep):
    """The cursor has the value and the owner that `sync.take-over` left it with. `who` names the suspect."""

    step = "sync.expect-successor-kept"
    who: str = "The worker that resumed"

    async def run(self, stage: Stage) -> None:
        succession = stage.part(_Succession)
        if (left := succession.left) is None:
            return
        now = await stage.part(Importer).cursor()
        is_held = stage.loop.time() < succession.lease_ends
        if is_held and now.owner != left.owner:
            raise Violation(f"{self.who} {'replaced' if now.owner else 'cleared'} the owner of a lease that is held.")
        # Once the lease is free, a host may claim it again and move the cursor on.
        went_back = left.seconds is not None and (now.seconds is None or now.seconds < left.seconds)
        if went_back or (is_held and now.value != left.value):
            raise Violation(f"{self.who} overwrote the cursor that its successor had written.")


class ExpectLeaseFreed(SyncStep):
    """The cursor has no owner. If it has, `converge` does not sweep leases, and there is nothing to judge."""

    step = "sync.expect-lease-freed"

    async def run(self, stage: Stage) -> None:
        if (await stage.part(Importer).cursor()).owner:
            raise NotRun("not_exercised", "`converge` does not free the expired lease of a dead sync.")
