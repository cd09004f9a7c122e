"""What `run`, `demo` and `explore` share: checking subjects with a progress bar, and making evidence of the rows."""

from collections.abc import Collection, Sequence
from importlib.metadata import version

from delegate_check.engine.gate.evidence import Evidence, Provenance, Row
from delegate_check.engine.gate.sharding import Shard
from delegate_check.engine.verdicts.checking import Matrix
from delegate_check.reports.terminal import progress


def fill(matrices: Sequence[Matrix], selected: Collection[str], shard: Shard | None = None) -> list[Row]:
    shares = shard.deal(matrices, selected) if shard else [matrix.needed_for(selected) for matrix in matrices]
    with progress("Checking", sum(map(len, shares))) as advance:
        rows = [
            row for matrix, share in zip(matrices, shares, strict=True) for row in matrix.run(selected, advance, share)
        ]
    if shard:
        shard.judged = [observed for matrix in matrices for observed in matrix.observed.values()]
    return rows


def new_evidence(rows: Sequence[Row], seed: int, subjects: Sequence[Provenance]) -> Evidence:
    return Evidence(version=version("delegate-check"), seed=seed, subjects=list(subjects), claims=list(rows))
