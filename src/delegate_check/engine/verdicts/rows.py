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
    """Empty for a claim without variants. `in CLAIM` if the scenario of that other claim saw this one broken."""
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

    @property
    def weight(self) -> int:
        return weight(self.row.status, self.causes, self.row.reason)


class Observed(BaseModel):
    """All that the scenario of one claim showed: about that claim, and about others that it saw broken."""

    own: Observation
    breaches: list[Observation] = []


def weight(status: Status, causes: Sequence[str], reason: Reason | None = None) -> int:
    """Of several verdicts on a claim, the heaviest stands: a violation that was seen outranks all but our own bug."""
    return {"passed": 0, "not_run": 1 + (reason in INCONCLUSIVE), "failed": 3 if causes else 4, "error": 5}[status]


def rows_of(observed: Iterable[Observed], shown: Collection[Key] | None = None) -> dict[Key, Row]:
    """A row for each claim whose scenario was run. Of equals the first stands, so give them in the matrix's order.

    `shown` are the rows that the reader will get, by default all.
    """
    by_key = {one.own.row.key: one for one in observed}
    heaviest = {key: one.own for key, one in by_key.items()}
    for breach in (breach for one in by_key.values() for breach in one.breaches):
        if breach.row.key in heaviest and breach.weight > heaviest[breach.row.key].weight:
            heaviest[breach.row.key] = breach
    _tell_each_stop_once(heaviest)
    rows = {}
    for key, seen in heaviest.items():
        ran = dict(by_key[key].own.row)
        told = {name: ran[name] for name in ("evidence", "limits", "left_out", "variants", "unjudged", "refusals")}
        told["replay_text"] = seen.replay_text
        if cause := _root_cause(key, heaviest):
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


def _tell_each_stop_once(heaviest: dict[Key, Observation]) -> None:
    """A line that hangs or crashes does so in every scenario that reaches it. The first `must` among them fails."""
    stops = [seen for seen in heaviest.values() if (seen.row.status, seen.kind) == ("failed", STUCK)]
    first: dict[tuple[str, str, str], str] = {}
    for seen in sorted(stops, key=lambda seen: (bool(seen.causes), seen.row.level != "must")):
        cause = first.setdefault((seen.row.subject, seen.row.against, seen.row.message), seen.row.id)
        if cause != seen.row.id:
            heaviest[seen.row.key] = seen.model_copy(update={"causes": (*seen.causes, cause)})


def _root_cause(key: Key, heaviest: Mapping[Key, Observation]) -> Observation | None:
    """A failure that no other explains. Of failures that explain each other, the first `must` stands for them all."""
    for cause in _explaining(key, heaviest):
        circle = _explaining(cause, heaviest)
        if all(cause in _explaining(other, heaviest) for other in circle):
            members = [one for one in heaviest if one == cause or one in circle]
            root = min(members, key=lambda one: heaviest[one].row.level != "must")
            return None if root == key else heaviest[root]
    return None


def _explaining(key: Key, heaviest: Mapping[Key, Observation]) -> list[Key]:
    """The failures that its causes lead to, depth first."""
    found: list[Key] = []

    def follow(seen: Observation) -> None:
        for claim_id in seen.causes:
            subject, _, against = seen.row.key
            cause = heaviest.get((subject, claim_id, against)) or heaviest.get((subject, claim_id, "simulated"))
            if cause and cause.row.status == "failed" and cause.row.key not in found:
                found.append(cause.row.key)
                follow(cause)

    follow(heaviest[key])
    return found
