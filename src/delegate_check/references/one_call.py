"""Makes one call of any DelegatedExecutor: dispatch, poll until the work has ended, and cancel if we give up."""

import asyncio
import uuid
from contextlib import suppress
from typing import Any

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult

_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.25, 20.0


class Waiter:
    def __init__(self, executor: Any, *, limit_seconds: float = 1800) -> None:
        self.executor, self.limit_seconds = executor, limit_seconds

    async def ask(self, task: str, session: dict[str, Any]) -> DelegationResult:
        """It raises, or gives a result with an `error_code`, unless the work was delivered."""
        handle = session["handle"] = await self.start(task, session.get("handle"))
        try:
            async with asyncio.timeout(self.limit_seconds):
                return await self.wait(handle)
        except (TimeoutError, asyncio.CancelledError):
            await self.abandon(handle)
            raise

    async def start(self, task: str, earlier: DelegationHandle | None) -> DelegationHandle:
        if earlier and hasattr(self.executor, "follow_up"):
            return await self.executor.follow_up(earlier, task)  # type: ignore[no-any-return]
        return await self.executor.dispatch(DelegationRequest(str(uuid.uuid4()), "default", task))  # type: ignore[no-any-return]

    async def wait(self, handle: DelegationHandle) -> DelegationResult:
        pause_seconds = _FIRST_POLL_SECONDS
        while True:
            try:
                return await self.executor.collect(handle)  # type: ignore[no-any-return]
            except DelegationError as error:
                if error.error_code != "delegation_not_ready":
                    raise
            await asyncio.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, _LAST_POLL_SECONDS)

    async def abandon(self, handle: DelegationHandle) -> None:
        if hasattr(self.executor, "cancel"):
            with suppress(DelegationError):
                await self.executor.cancel(handle)
