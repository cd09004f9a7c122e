"""Replaces monotonic clocks, sleeping and randomness. The wall clock is left to time-machine, which reaches C code."""

import os
import random
import time
import uuid
from typing import Any

from ..kernel import BOOT_SECONDS, SimulatedThread
from .registry import replace, simulates

_real_seed = random.Random.seed


@simulates(time, "monotonic", everywhere=True)
@simulates(time, "perf_counter", everywhere=True)
def _seconds(thread: SimulatedThread) -> float:
    return BOOT_SECONDS + thread.kernel.now


@simulates(time, "monotonic_ns", everywhere=True)
@simulates(time, "perf_counter_ns", everywhere=True)
def _nanoseconds(thread: SimulatedThread) -> int:
    return round(_seconds(thread) * 1e9)


simulates(time, "sleep", everywhere=True)(SimulatedThread.sleep)


@simulates(os, "urandom", everywhere=True)
def _urandom(thread: SimulatedThread, size: int) -> bytes:
    return thread.kernel.entropy.randbytes(size)


@simulates(random.Random, "seed")
def _seed(thread: SimulatedThread, generator: random.Random, a: Any = None, version: int = 2) -> None:
    _real_seed(generator, thread.kernel.entropy.getrandbits(128) if a is None else a, version)


# Without libuuid, uuid1 reads the wall clock and `random`, both of which we control.
replace(uuid, "_generate_time_safe", None)
