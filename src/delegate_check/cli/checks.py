"""What `run`, `demo` and `explore` share: checking subjects with a progress bar, and making evidence of the rows."""

import gc
from collections.abc import Sequence
from importlib.metadata import version

from delegate_check.conformance.checking import Check, Claim, claims_for, matching
from delegate_check.conformance.evidence import Evidence, Exploration, Row
from delegate_check.conformance.pools import local_pool
from delegate_check.conformance.sharding import Shard
from delegate_check.conformance.sources import require_sound_shape
from delegate_check.reports.terminal import progress
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject


def check_subjects(
    subjects: Sequence[Subject],
    options: Options,
    *,
    globs: Sequence[str] = (),
    own: Sequence[Claim] = (),
    jobs: int = 1,
    shard: Shard | None = None,
) -> list[Row]:
    checks = [Check(subject, claims_for(subject, own), options) for subject in subjects]
    selected = matching(globs, (claim_id for check in checks for claim_id in check.claims))
    for subject in subjects:
        require_sound_shape(subject, options)
    gc.freeze()  # What the imports made need not be searched for garbage after every scenario.
    shares = shard.deal(checks, selected) if shard else [selected & check.claims.keys() for check in checks]
    with local_pool(jobs) as pool, progress("Checking", sum(map(len, shares))) as advance:
        rows = [row for check, share in zip(checks, shares, strict=True) for row in check.run(share, pool, advance)]
    if shard:
        shard.record(checks)
    return rows


def new_evidence(rows: Sequence[Row], seed: int, explorations: Sequence[Exploration] = ()) -> Evidence:
    return Evidence(version=version("delegate-check"), seed=seed, claims=list(rows), explorations=list(explorations))
