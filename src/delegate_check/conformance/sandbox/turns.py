"""Which turn of a CLI belongs to which operation."""

import asyncio
from collections.abc import Callable

from delegate_check.fakes.sandbox.threads import Turn
from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.stage import Stage

from ..executor.operations import Operations
from .backend import SANDBOX

_LINGER_SECONDS = 120


class Turns:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.operations = stage, stage.part(Operations)
        self.backend = stage.backend(SANDBOX)
        self.follow_ups: dict[str, Turn] = {}

    def of(self, operation: str) -> Turn:
        return self.follow_ups.get(operation) or self.backend.delegated_turn(self.operations.item(operation).id)

    async def eventually(self, condition: Callable[[], object]) -> bool:
        """Wait for the condition, for as long as the executor steps wait for a queue's worker."""
        await self.operations.settle()
        await self.operations.wait_until(condition)
        return bool(condition())

    async def end(self, operation: str, truth: Truth, told: str) -> None:
        """Record the ending, and let a slow poller see it, since its "not ready" would otherwise pass as a refusal."""
        self.operations.record_state_change(self.operations.named(operation), truth, told)
        await (asyncio.sleep(_LINGER_SECONDS) if self.stage.runtime.can.virtual_time else self.operations.settle())
