"""Turns observations into the rows of the matrix. `run`, `merge`, `replay`, `explore` and pytest all use `rows_of`."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from delegate_check.scenarios.format import Level
from delegate_check.scenarios.timeline import Moment
from delegate_check.scenarios.verdicts import STUCK, Reason, Status

Key = tuple[str, str, str]
Against = Literal["simulated", "loopback", "live"]
INCONCLUSIVE = ("not_exercised", "unsupported", "blocked")
"""The reasons for `not_run` that make the whole run inconclusive."""


class FaultHit(BaseModel, frozen=True):
    fault: str
    """In plain words, such as `the reply is lost`."""
    at: str
    """The request or the commit that it hit, such as `POST /api/issues`."""


class VariantResult(BaseModel):
    """One story or variant of a claim. The runs of a sweep, one for each place of its fault, count as one."""

    name: str
    """Empty if the claim has no variants. `in CLAIM: VARIANT` if another claim's scenario showed this one broken."""
    status: Status
    reason: Reason | None = None
    message: str = ""
    """Why it failed or was not run."""
    runs: int = 1
    faults: list[FaultHit] = []


class LiveRun(BaseModel, frozen=True):
    """Where and when a row met a real server."""

    server: str
    """Scheme, host and port only, such as `https://multica.example:8443`."""
    date: datetime.date
    """In UTC."""


class Row(BaseModel):
    """Keyed by subject, claim and `against`."""

    id: str
    subject: str
    level: Level
    status: Status
    reason: Reason | None = None
    against: Against = "simulated"
    live: LiveRun | None = None
    """Absent unless the row was played on a real server."""
    replay: str | None = None
    """Relative to the evidence folder."""
    claim: str = ""
    failure: str = ""
    owner: str = ""
    negative_case: str = ""
    evidence: str = ""
    """What was run and which faults fired."""
    command: str = ""
    message: str = ""
    """Why it failed or was not run."""
    variant: str = ""
    advice: str = ""
    blocked_by: list[str] = []
    breaks: list[str] = []
    """For a finding of `explore`: the claims whose known failure would explain it."""
    excused: str = ""
    """The baseline's reason, if it keeps this result from failing the gate."""
    limits: list[str] = []
    """Limits of the backend that showed, and are not held against the subject."""
    left_out: list[str] = []
    """The stories and fault points that the claim has, and this backend or runtime could not play."""
    variants: list[VariantResult] = []
    """Absent from older evidence."""
    unjudged: dict[str, int] = {}
    """How many answers or breaches the judge could not decide, by reason."""
    refusals: list[str] = []
    """What the confinement kept the subject from doing, each with its line and the flag that would allow it."""
    behavioural: bool = True
    timeline: list[Moment] = []
    notes: list[str] | None = None
    """What the fakes ignored, hid or refused, as far as that explains this row. Absent from older evidence."""
    replay_text: str | None = Field(default=None, exclude=True)

    @property
    def key(self) -> Key:
        return self.subject, self.id, self.against

    @property
    def is_explored(self) -> bool:
        return is_explored(self.id)


def is_explored(claim_id: str) -> bool:
    return claim_id.lower().startswith("explore.")


class Observation(BaseModel):
    """What one scenario showed about one claim, in the form of the row that it would give on its own."""

    row: Row
    replay_text: str | None = None
    causes: tuple[str, ...] = Field(default=(), validation_alias=AliasChoices("causes", "suspects"))
    """The claims whose failure would explain it."""
    kind: str = ""
    variant: str = ""
    """The variant's name, as in `VariantResult`."""

    @property
    def weight(self) -> int:
        return weight(self.row.status, self.causes, self.row.reason)


class Observed(BaseModel):
    """Everything that one claim's scenario showed, both about that claim and about others that it found broken."""

    own: Observation
    """The claim's own observation with the highest weight."""
    others: list[Observation] = []
    """The failures of the claim's other variants."""
    breaches: list[Observation] = []

    @property
    def causes(self) -> list[str]:
        return [cause for seen in (self.own, *self.others, *self.breaches) for cause in seen.causes]


def seen_in(claim_id: str, variant: str) -> str:
    """Name the variant under which a breach is filed, when another claim's scenario found it."""
    return f"in {claim_id}: {variant}" if variant else f"in {claim_id}"


def weight(status: Status, causes: Sequence[str], reason: Reason | None = None) -> int:
    """Rank the verdicts on a claim. The highest decides: only our own bug outranks an observed violation."""
    return {"passed": 0, "not_run": 1 + (reason in INCONCLUSIVE), "failed": 3 if causes else 4, "error": 5}[status]


def rows_of(observed: Iterable[Observed], shown: Collection[Key] | None = None) -> dict[Key, Row]:
    """Decide a row for each claim whose scenario ran.

    The first of equal observations wins, so pass them in the order of the matrix. `shown` are the rows that the reader
    will see, by default all.
    """
    by_key = {one.own.row.key: one for one in observed}
    failures = _Failures(by_key)
    doubts = {seen.row.key: [seen] for one in by_key.values() for seen in one.breaches if seen.row.status == "not_run"}
    rows = {}
    for key, one in by_key.items():
        failed = {id(seen): (seen, failures.root_cause(seen)) for seen in failures.by_key[key]}
        unexplained = [seen for seen, cause in failed.values() if cause is None]
        candidates = unexplained or failures.by_key[key] or [one.own, *doubts.get(key, ())]
        seen = one.own if one.own.row.status == "error" else max(candidates, key=lambda seen: seen.weight)
        ran = dict(one.own.row)
        fields = {name: ran[name] for name in ("evidence", "limits", "left_out", "unjudged", "refusals")}
        fields |= {"replay_text": seen.replay_text, "variants": _variants(one.own.row, failed.values())}
        if cause := failed.get(id(seen), (seen, None))[1]:
            fields |= {"status": "not_run", "reason": "blocked", "blocked_by": [cause.row.id], "replay_text": None}
            # Show the timeline only once: in the row of the cause, or here if the reader will not see that row.
            if shown is None or cause.row.key in shown:
                fields |= {"message": f"Blocked by {cause.row.id}. {seen.row.message}", "timeline": [], "advice": ""}
                fields |= {"notes": []}
            else:
                fields |= {"message": f"Blocked by {cause.row.id}, which fails: {cause.row.message}"}
                fields |= {name: getattr(cause.row, name) for name in ("timeline", "notes", "advice", "variant")}
                fields |= {"replay_text": cause.replay_text}
        rows[key] = seen.row.model_copy(update=fields)
    return rows


def _variants(ran: Row, failed: Iterable[tuple[Observation, Observation | None]]) -> list[VariantResult]:
    results = {variant.name: variant for variant in ran.variants}
    # If the claim fails in its first, plainest variant, breaches seen in other scenarios add nothing.
    fails_plainly = bool(ran.variants) and ran.variants[0].status == "failed"
    for seen, cause in failed if results else ():
        if seen.variant not in results and not fails_plainly:
            results[seen.variant] = VariantResult(name=seen.variant, status="failed", message=seen.row.message)
        if cause and seen.variant in results:
            blocked = {"status": "not_run", "reason": "blocked", "message": f"Blocked by {cause.row.id}."}
            results[seen.variant] = results[seen.variant].model_copy(update=blocked)
    return list(results.values())


class _Failures:
    """Finds which failures explain which. Each failure is of one variant, so a cause blocks only those it affects."""

    def __init__(self, observed: Mapping[Key, Observed]) -> None:
        self._observed = observed
        self.by_key: dict[Key, list[Observation]] = {key: [] for key in observed}
        own = [seen for one in observed.values() for seen in (one.own, *one.others)]
        for seen in (*own, *(breach for one in observed.values() for breach in one.breaches)):
            if seen.row.status == "failed" and seen.row.key in observed:
                self.by_key[seen.row.key].append(seen)
        self._all = [seen for failures in self.by_key.values() for seen in failures]
        self._order = {id(seen): (seen.row.level != "must", number) for number, seen in enumerate(self._all)}
        self._by_variant = {(seen.row.key, seen.variant): seen for seen in reversed(self._all)}
        # A line that hangs or crashes does so in every scenario that reaches it. Blame the first `must` claim.
        stuck = sorted((seen for seen in self._all if seen.kind == STUCK), key=self._rank, reverse=True)
        self._first_stuck = {(seen.row.subject, seen.row.against, seen.row.message): seen for seen in stuck}

    def root_cause(self, seen: Observation) -> Observation | None:
        """Return the failure that blocks this one, or None. If failures explain each other, the first `must` is it."""
        for cause in self._explaining(seen).values():
            cycle = self._explaining(cause)
            if all(id(cause) in self._explaining(other) for other in cycle.values()):
                root = min([cause, *cycle.values()], key=lambda one: self._order[id(one)])
                return None if root.row.key == seen.row.key else root
        return None

    def _rank(self, seen: Observation) -> tuple[bool, tuple[bool, int]]:
        return bool(seen.causes), self._order[id(seen)]

    def _explaining(self, seen: Observation) -> dict[int, Observation]:
        """Return all failures that can be reached through this one's causes, depth first."""
        found: dict[int, Observation] = {}

        def follow(seen: Observation) -> None:
            causes = [self._failure_of_cause(seen, claim_id) for claim_id in seen.causes]
            if seen.kind == STUCK:
                causes.append(self._first_stuck[seen.row.subject, seen.row.against, seen.row.message])
            for cause in causes:
                if cause and cause is not seen and id(cause) not in found:
                    found[id(cause)] = cause
                    follow(cause)

        follow(seen)
        return found

    def _failure_of_cause(self, seen: Observation, claim_id: str) -> Observation | None:
        """Find a failure of `claim_id` in the same run, in a variant of the same name, or in its first variant."""
        claim_id, _, named_variant = claim_id.partition(": ")
        subject, own_id, against = seen.row.key
        key = (subject, claim_id, against)
        key = key if key in self._observed else (subject, claim_id, "simulated")
        if key not in self._observed:
            return None
        plainest = next((one.name for one in self._observed[key].own.row.variants), "")
        names = seen_in(own_id, seen.variant), seen.variant, named_variant or plainest
        return next((self._by_variant[key, name] for name in names if (key, name) in self._by_variant), None)
