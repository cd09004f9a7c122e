"""Monotonic clocks, sleeping and randomness. The wall clock is time-machine's, which also reaches C code."""

import os
import random
import time
import uuid
from typing import Any

from ..kernel import BOOT_SECONDS, Strand
from .registry import replace, simulates

_real_seed = random.Random.seed


@simulates(time, "monotonic", everywhere=True)
@simulates(time, "perf_counter", everywhere=True)
def _seconds(strand: Strand) -> float:
    return BOOT_SECONDS + strand.kernel.now


@simulates(time, "monotonic_ns", everywhere=True)
@simulates(time, "perf_counter_ns", everywhere=True)
def _nanoseconds(strand: Strand) -> int:
    return round(_seconds(strand) * 1e9)


simulates(time, "sleep", everywhere=True)(Strand.sleep)


@simulates(os, "urandom", everywhere=True)
def _urandom(strand: Strand, size: int) -> bytes:
    return strand.kernel.entropy.randbytes(size)


@simulates(random.Random, "seed")
def _seed(strand: Strand, generator: random.Random, a: Any = None, version: int = 2) -> None:
    _real_seed(generator, strand.kernel.entropy.getrandbits(128) if a is None else a, version)


# Without libuuid, uuid1 reads the wall clock and `random`, which are ours.
replace(uuid, "_generate_time_safe", None)
