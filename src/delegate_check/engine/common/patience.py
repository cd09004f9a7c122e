"""Polling with backoff, for steps that wait for the subject."""

import asyncio
from collections.abc import Callable, Iterator

from delegate_check.scenarios.stage import Stage

MAX_REAL_SECONDS = 15


def pauses(stage: Stage, limit_seconds: float) -> Iterator[float]:
    """Yield growing pauses that add up to the limit, or to at most MAX_REAL_SECONDS when long waits are skipped."""
    pause, factor, left = (
        (0.1, 2, min(limit_seconds, MAX_REAL_SECONDS)) if stage.options.skips_long_waits else (0.5, 5, limit_seconds)
    )
    while left > 0:
        yield min(pause, left)
        left, pause = left - pause, pause * factor


async def wait_until(stage: Stage, condition: Callable[[], object], limit_seconds: float) -> None:
    for pause in pauses(stage, limit_seconds):
        if condition():
            return
        await asyncio.sleep(pause)
