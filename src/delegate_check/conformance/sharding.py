"""`--shard`: a part of the claims, and what `merge` needs to reach the verdicts of a whole run.

A row depends on other claims in two ways: an invariant can see its claim broken in any scenario, and a failure can be
explained by another. So a shard also hands over its findings as they were before either was applied.
"""

from collections.abc import Collection, Sequence
from functools import partial

from pydantic import BaseModel

from .checking import Check, as_blocked, evidence_of, root_cause
from .evidence import Row
from .judging import Finding

SHARD_FILE = "shard.json"
_Key = tuple[str, str, str]


class Sighting(BaseModel):
    """A finding, told as the row that it would make."""

    row: Row
    replay_text: str | None = None
    suspects: tuple[str, ...] = ()
    weight: int = 0


class Judged(BaseModel):
    own: Sighting
    breaches: list[Sighting] = []


class Shard(BaseModel):
    number: int
    """From 1."""
    count: int
    selected: list[_Key] = []
    """By the whole run. Shards of one run agree on it."""
    judged: list[Judged] = []

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def deal(self, checks: Sequence[Check], selected: Collection[str]) -> list[set[str]]:
        """For each check, this shard's claims. They are dealt in turn, since neighbours cost about the same."""
        owned = [(check, claim_id) for check in checks for claim_id in check.claims if claim_id in selected]
        self.selected = [(check.subject.name, claim_id, check.options.runtime) for check, claim_id in owned]
        mine = owned[self.number - 1 :: self.count]
        return [{claim_id for owner, claim_id in mine if owner is check} for check in checks]

    def record(self, checks: Sequence[Check]) -> None:
        for check, claim_id, judgement in ((one, *pair) for one in checks for pair in one.judgements.items()):
            own = _sighting(check, claim_id, judgement.finding)
            own.row.evidence, own.row.limits = evidence_of(judgement), judgement.limits
            breaches = [_sighting(check, *pair) for pair in judgement.breaches.items() if pair[0] in check.claims]
            self.judged.append(Judged(own=own, breaches=breaches))


def _sighting(check: Check, claim_id: str, finding: Finding | None) -> Sighting:
    row = check.told(claim_id, finding)
    if finding is None:
        return Sighting(row=row)
    return Sighting(row=row, replay_text=row.replay_text, suspects=finding.suspects, weight=finding.weight)


def rejoin(shards: Sequence[Shard], order: Sequence[_Key]) -> list[Row]:
    """The selected rows of a run, from all of its shards, as `Check.row` makes them. `order` is the matrix's."""
    judged = {one.own.row.key: one for shard in shards for one in shard.judged}
    heaviest = {key: one.own for key, one in judged.items()}
    for breach in (breach for key in order if key in judged for breach in judged[key].breaches):
        if breach.row.key in heaviest and breach.weight > heaviest[breach.row.key].weight:
            heaviest[breach.row.key] = breach

    def suspects_if_failed(asking: Row, claim_id: str) -> Sequence[str] | None:
        theirs = heaviest.get((asking.subject, claim_id, asking.against))
        return theirs.suspects if theirs and theirs.row.status == "failed" else None

    rows = []
    for key in filter(judged.__contains__, shards[0].selected):
        sighting, own = heaviest[key], judged[key].own.row
        row = sighting.row.model_copy(update={"evidence": own.evidence, "limits": own.limits})
        row.replay_text = sighting.replay_text
        blocker = root_cause(sighting.suspects, {row.id}, partial(suspects_if_failed, row))
        rows.append(as_blocked(row, blocker) if blocker else row)
    return rows
