"""Prints, as JSON, the CPU seconds that exploring takes to find each executor and Multica mutant of a `must`.

It runs on today's code and on the first release, whose modules lie elsewhere.
"""

import gc
import json
import sys
import time

from delegate_check.engine.exploration import batches
from delegate_check.scenarios.stage import Options

SEEDS, MAX_RUNS = range(5), 16

try:
    from delegate_check.engine.catalog.suites import find_claim
    from delegate_check.engine.verdicts.claims import claims_for
    from delegate_check.engine.verdicts.observing import Observer
    from delegate_check.engine.verdicts.selfcheck import mutants_of

    def explore(subject, seed):
        batches.explore_batch(Observer(subject, claims_for(subject), Options(seed)), 0, 50)

    MUTANTS, failures = mutants_of("multica"), batches._failures
except ImportError:
    from delegate_check.conformance.selfcheck import mutants_of
    from delegate_check.conformance.suites import find_claim

    def explore(subject, seed):
        batches.explore_batch(subject, Options(seed), 0, 50)

    MUTANTS, failures = [*mutants_of("executor"), *mutants_of("multica")], batches._signatures


def seconds_to_find(subject, seed):
    """Drawing the batch counts. None if it takes more runs than the median flaw does."""
    play, runs = batches._run, []

    def play_until_found(*arguments):
        runs.append(play(*arguments))
        if failures(runs[-1]) or len(runs) == MAX_RUNS:
            raise StopIteration
        return runs[-1]

    batches._run, started = play_until_found, time.process_time()
    try:
        explore(subject, seed)
    except StopIteration:
        return time.process_time() - started if failures(runs[-1]) else None
    finally:
        batches._run = play


if __name__ == "__main__":
    chosen = [one.subject for one in MUTANTS if find_claim(one.claim).header.level == "must"]
    seconds_to_find(chosen[0], 0)
    gc.freeze()
    json.dump({f"{one.name} {seed}": seconds_to_find(one, seed) for one in chosen for seed in SEEDS}, sys.stdout)
