"""`--shard`: a part of the claims. A row can depend on other claims, so a shard hands `merge` its observations."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from ..verdicts.checking import Matrix
from ..verdicts.rows import Key, Observed, Row, rows_of

SHARD_FILE = "shard.json"


class Shard(BaseModel):
    number: int
    """From 1."""
    count: int
    selected: list[Key] = []
    """By the whole run. Shards of one run agree on it."""
    judged: list[Observed] = []

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def deal(self, matrices: Sequence[Matrix], selected: Collection[str]) -> list[list[str]]:
        """For each matrix, this shard's claims. They are dealt in turn, since neighbours cost about the same."""
        self.selected = [row.key for matrix in matrices for row in matrix.claims.values() if row.id in selected]
        needed = [(matrix, claim_id) for matrix in matrices for claim_id in matrix.needed_for(selected)]
        mine = needed[self.number - 1 :: self.count]
        return [[claim_id for owner, claim_id in mine if owner is matrix] for matrix in matrices]


def rejoin(shards: Sequence[Shard], order: Sequence[Key]) -> list[Row]:
    """The selected rows of a run, from all of its shards. `order` is the matrix's."""
    judged = {one.own.row.key: one for shard in shards for one in shard.judged}
    rows = rows_of((judged[key] for key in order if key in judged), set(shards[0].selected))
    return [rows[key] for key in shards[0].selected if key in rows]
