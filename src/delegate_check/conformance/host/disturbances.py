"""Disturbances that the `host` and `sync` suites share: an orderly shutdown during a call, and lost access."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from delegate_check.fakes.multica.server import access_denied
from delegate_check.harness.faults import Fault
from delegate_check.scenarios.basics import Armed, Restart
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import Shortfall

from .declaration import CHANNEL
from .service import Service

DENIALS = {"a revoked token (401)": 401, "a disabled account (403)": 403, "a lost membership (404)": 404}
_MAX_HOLD_SECONDS = 3.0
"""Shorter than the default timeout of common HTTP clients."""
_POLL_SECONDS, _MAX_POLLS = 0.05, 200


async def stop_during(stage: Stage, call: Awaitable[object], *, when: str = "any", at: int = 1) -> None:
    """Shut the main worker down gracefully while a request of the call, or of a worker it starts, is in flight."""
    hold_seconds = min(_MAX_HOLD_SECONDS, stage.part(Service).lease_seconds / 4)
    _arm(stage, held := Fault("delay", when, at, seconds=hold_seconds, worker=MAIN))
    running = asyncio.ensure_future(call)
    try:
        for _ in range(_MAX_POLLS):
            if held.fired or (running.done() and when == "any"):
                break
            await asyncio.sleep(_POLL_SECONDS)
        stage.situations["an orderly stop in a call"] += held.fired
        held.times = 0
        await Restart().run(stage)
    finally:
        await running


def _arm(stage: Stage, fault: Fault) -> None:
    stage.gateway.faults.arm(fault)
    stage.part(Armed).by_step[id(fault)] = fault


def lose_access(stage: Stage, denial: str, *, at: int = 1) -> None:
    """Deny every request from number `at` on, until the faults are healed."""
    status = DENIALS[denial]
    denied = Fault(
        "reject", at=at, times=None, status=status, backend=CHANNEL.name, reply=lambda _: access_denied(status)
    )
    _arm(stage, denied)
    stage.remote(f"access to the workspace is lost{' after the next request' * (at > 1)}, by {denial}")
    stage.situations["lost access"] += 1


def regain_access(stage: Stage) -> None:
    stage.gateway.heal()
    stage.remote("access to the workspace is back")


@contextmanager
def advising(advice: str | None) -> Iterator[None]:
    """Give this advice to any failure in the block that has none of its own. None keeps the claim's advice."""
    try:
        yield
    except Shortfall as shortfall:
        shortfall.advice = advice if shortfall.advice is None else shortfall.advice
        raise
