"""How a row is decided. `rows_of` is the one place, for run, merge, replay, explore and pytest alike."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from delegate_check.scenarios.format import Level
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.verdicts import STUCK, Reason, Status

Key = tuple[str, str, str]
Against = Literal["simulated", "loopback", "live"]
INCONCLUSIVE = ("not_exercised", "unsupported", "blocked")
"""The reasons for not being run that leave a claim in doubt."""


class FaultHit(BaseModel, frozen=True):
    fault: str
    """In plain words, such as `the reply is lost`."""
    at: str
    """The request or the commit that it hit, such as `POST /api/issues`."""


class VariantResult(BaseModel):
    """One story or variant of a claim. The runs of a sweep, one for each place of its fault, count as one."""

    name: str
    """Empty for a claim without variants. `in CLAIM: VARIANT` where another claim's scenario saw this one broken."""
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
    """Of an explored finding: the claims whose known failure would explain it."""
    excused: str = ""
    """The baseline's reason, if it keeps this result from failing the gate."""
    limits: list[str] = []
    """Limits of the backend that showed, and are not held against the subject."""
    left_out: list[str] = []
    """The stories and fault points that the claim has, and this backend or runtime could not play."""
    variants: list[VariantResult] = []
    """Absent from older evidence."""
    unjudged: dict[str, int] = {}
    """How many answers or breaches the judge let pass, by the reason."""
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
    """What one scenario showed about one claim, told as the row that it would make alone."""

    row: Row
    replay_text: str | None = None
    causes: tuple[str, ...] = Field(default=(), validation_alias=AliasChoices("causes", "suspects"))
    """The claims whose failure would explain it."""
    kind: str = ""
    variant: str = ""
    """As `VariantResult` names it."""

    @property
    def weight(self) -> int:
        return weight(self.row.status, self.causes, self.row.reason)


class Observed(BaseModel):
    """All that the scenario of one claim showed: about that claim, and about others that it saw broken."""

    own: Observation
    """The heaviest."""
    others: list[Observation] = []
    """The failures of its other variants."""
    breaches: list[Observation] = []

    @property
    def causes(self) -> list[str]:
        return [cause for seen in (self.own, *self.others, *self.breaches) for cause in seen.causes]


def seen_in(claim_id: str, variant: str) -> str:
    """The name of the variant in which one claim's scenario saw another claim broken."""
    return f"in {claim_id}: {variant}" if variant else f"in {claim_id}"


def weight(status: Status, causes: Sequence[str], reason: Reason | None = None) -> int:
    """Of several verdicts on a claim, the heaviest stands: a violation that was seen outranks all but our own bug."""
    return {"passed": 0, "not_run": 1 + (reason in INCONCLUSIVE), "failed": 3 if causes else 4, "error": 5}[status]


def rows_of(observed: Iterable[Observed], shown: Collection[Key] | None = None) -> dict[Key, Row]:
    """A row for each claim whose scenario was run. Of equals the first stands, so give them in the matrix's order.

    `shown` are the rows that the reader will get, by default all.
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
        told = {name: ran[name] for name in ("evidence", "limits", "left_out", "unjudged", "refusals")}
        told |= {"replay_text": seen.replay_text, "variants": _variants(one.own.row, failed.values())}
        if cause := failed.get(id(seen), (seen, None))[1]:
            told |= {"status": "not_run", "reason": "blocked", "blocked_by": [cause.row.id], "replay_text": None}
            # The story is told once: in the row of the cause, or here if the reader will not get that.
            if shown is None or cause.row.key in shown:
                told |= {"message": f"Blocked by {cause.row.id}. {seen.row.message}", "timeline": [], "advice": ""}
                told |= {"notes": []}
            else:
                told |= {"message": f"Blocked by {cause.row.id}, which fails: {cause.row.message}"}
                told |= {name: getattr(cause.row, name) for name in ("timeline", "notes", "advice", "variant")}
                told |= {"replay_text": cause.replay_text}
        rows[key] = seen.row.model_copy(update=told)
    return rows


def _variants(ran: Row, failed: Iterable[tuple[Observation, Observation | None]]) -> list[VariantResult]:
    results = {variant.name: variant for variant in ran.variants}
    # A claim that fails in its plainest variant is broken wherever it is seen, which says nothing new.
    fails_plainly = bool(ran.variants) and ran.variants[0].status == "failed"
    for seen, cause in failed if results else ():
        if seen.variant not in results and not fails_plainly:
            results[seen.variant] = VariantResult(name=seen.variant, status="failed", message=seen.row.message)
        if cause and seen.variant in results:
            blocked = {"status": "not_run", "reason": "blocked", "message": f"Blocked by {cause.row.id}."}
            results[seen.variant] = results[seen.variant].model_copy(update=blocked)
    return list(results.values())


class _Failures:
    """Which failures explain which. Each is of one variant, so a cause blocks only the variants that it spoils."""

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
        # A line that hangs or crashes does so in every scenario that reaches it. The first `must` among them fails.
        stops = sorted((seen for seen in self._all if seen.kind == STUCK), key=self._rank, reverse=True)
        self._first_stop = {(seen.row.subject, seen.row.against, seen.row.message): seen for seen in stops}

    def root_cause(self, seen: Observation) -> Observation | None:
        """One that no other explains. Of failures that explain each other, the first `must` stands for them all."""
        for cause in self._explaining(seen).values():
            circle = self._explaining(cause)
            if all(id(cause) in self._explaining(other) for other in circle.values()):
                root = min([cause, *circle.values()], key=lambda one: self._order[id(one)])
                return None if root.row.key == seen.row.key else root
        return None

    def _rank(self, seen: Observation) -> tuple[bool, tuple[bool, int]]:
        return bool(seen.causes), self._order[id(seen)]

    def _explaining(self, seen: Observation) -> dict[int, Observation]:
        """The failures that its causes lead to, depth first."""
        found: dict[int, Observation] = {}

        def follow(seen: Observation) -> None:
            causes = [self._spoiling(seen, claim_id) for claim_id in seen.causes]
            if seen.kind == STUCK:
                causes.append(self._first_stop[seen.row.subject, seen.row.against, seen.row.message])
            for cause in causes:
                if cause and cause is not seen and id(cause) not in found:
                    found[id(cause)] = cause
                    follow(cause)

        follow(seen)
        return found

    def _spoiling(self, seen: Observation, claim_id: str) -> Observation | None:
        """That claim's failure in the same run, or in a variant of the same name, or in its plainest variant."""
        subject, own_id, against = seen.row.key
        key = (subject, claim_id, against)
        key = key if key in self._observed else (subject, claim_id, "simulated")
        if key not in self._observed:
            return None
        plainest = next((one.name for one in self._observed[key].own.row.variants), "")
        names = seen_in(own_id, seen.variant), seen.variant, plainest
        return next((self._by_variant[key, name] for name in names if (key, name) in self._by_variant), None)
