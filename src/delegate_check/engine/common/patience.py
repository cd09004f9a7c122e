"""Polling with backoff, for steps that wait for the subject."""

import asyncio
from collections.abc import Callable, Iterator

from delegate_check.scenarios.stage import Stage


def pauses(stage: Stage, limit_seconds: float) -> Iterator[float]:
    """Yield growing pauses that add up to the limit, or to at most 15 seconds when long waits are skipped."""
    pause, factor, left = (
        (0.1, 2, min(limit_seconds, 15)) if stage.options.skips_long_waits else (0.5, 5, limit_seconds)
    )
    while left > 0:
        yield min(pause, left)
        left, pause = left - pause, pause * factor


async def wait_until(stage: Stage, condition: Callable[[], object], limit_seconds: float) -> None:
    for pause in pauses(stage, limit_seconds):
        if condition():
            return
        await asyncio.sleep(pause)
