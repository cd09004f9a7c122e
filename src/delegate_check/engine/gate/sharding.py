"""`--shard`: runs a share of the claims.

One claim's row can depend on other claims, so a shard saves its raw observations and `merge` decides the rows.
"""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from ..verdicts.checking import Matrix
from ..verdicts.rows import Key, Observed, Row, rows_of

SHARD_FILE = "shard.json"


class Shard(BaseModel):
    number: int
    """Counted from 1."""
    count: int
    selected: list[Key] = []
    """The rows that the whole run selected. All shards of a run have the same list."""
    judged: list[Observed] = []

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def assign_claims(self, matrices: Sequence[Matrix], selected: Collection[str]) -> list[list[str]]:
        """Return this shard's claims for each subject. They are assigned round-robin, since neighbours cost alike."""
        self.selected = [row.key for matrix in matrices for row in matrix.claims.values() if row.id in selected]
        needed = [(matrix, claim_id) for matrix in matrices for claim_id in matrix.needed_for(selected)]
        mine = needed[self.number - 1 :: self.count]
        return [[claim_id for owner, claim_id in mine if owner is matrix] for matrix in matrices]


def rows_of_shards(shards: Sequence[Shard], order: Sequence[Key]) -> list[Row]:
    """Decide the selected rows of a run from all of its shards. `order` is the order of the rows in the matrix."""
    judged = {one.own.row.key: one for shard in shards for one in shard.judged}
    rows = rows_of((judged[key] for key in order if key in judged), set(shards[0].selected))
    return [rows[key] for key in shards[0].selected if key in rows]
