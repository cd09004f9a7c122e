"""Prints, as JSON, the CPU seconds that exploring takes to find each Multica mutant of a `must`.

It runs on today's code and on the earlier release, whose engine lies in another package.
"""

import gc
import json
import sys
import time
from importlib import import_module
from importlib.util import find_spec

from delegate_check.scenarios.stage import Options

SEEDS, MAX_RUNS = range(3), 16
ENGINE = "delegate_check.engine" if find_spec("delegate_check.engine") else "delegate_check.conformance"

batches, suites, claims, observing, selfcheck = (
    import_module(f"{ENGINE}.{name}")
    for name in ("exploration.batches", "catalog.suites", "verdicts.claims", "verdicts.observing", "verdicts.selfcheck")
)


def seconds_to_find(subject, seed):
    """Drawing the scenarios counts. None if it takes more than MAX_RUNS, which the median flaw does not."""
    play, runs = batches._run, []

    def play_until_found(*arguments):
        runs.append(play(*arguments))
        if batches._failures(runs[-1]) or len(runs) == MAX_RUNS:
            raise StopIteration
        return runs[-1]

    batches._run, started = play_until_found, time.process_time()
    try:
        batches.explore_batch(observing.Observer(subject, claims.claims_for(subject), Options(seed)), 0, 50)
    except StopIteration:
        return time.process_time() - started if batches._failures(runs[-1]) else None
    finally:
        batches._run = play


if __name__ == "__main__":
    mutants = selfcheck.mutants_of("multica")
    chosen = [one.subject for one in mutants if suites.find_claim(one.claim).header.level == "must"]
    seconds_to_find(chosen[0], 0)
    gc.freeze()
    json.dump({f"{one.name} {seed}": seconds_to_find(one, seed) for one in chosen for seed in SEEDS}, sys.stdout)
