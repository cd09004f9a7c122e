"""The evidence matrix. evidence.json is this model, and every other report is made from it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from delegate_check.scenarios.documents import BadInput, read_bytes
from delegate_check.scenarios.format import Level
from delegate_check.scenarios.runner import Status
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.verdicts import Reason

MAX_EVIDENCE_BYTES = 256 * 1024 * 1024
Against = Literal["simulated", "loopback", "live"]


class Row(BaseModel):
    """Keyed by subject, claim and `against`."""

    id: str
    subject: str
    level: Level
    status: Status
    reason: Reason | None = None
    against: Against = "simulated"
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
    excused: str = ""
    """The baseline's reason, if it keeps this result from failing the gate."""
    limits: list[str] = []
    """Limits of the backend that showed, and are not held against the subject."""
    behavioural: bool = True
    timeline: list[Moment] = []
    replay_text: str | None = Field(default=None, exclude=True)
    simulated_seconds: float = Field(default=0.0, exclude=True)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.subject, self.id, self.against


class Exploration(BaseModel):
    subject: str
    seed: int
    runs: int
    lost_runs: int = 0
    """Runs whose worker died."""
    inconclusive_runs: int = 0
    interrupted: bool = False
    faults: dict[str, int] = {}
    situations: dict[str, int] = {}


class Objection(BaseModel):
    """Something other than a failed claim that fails the gate."""

    kind: Literal["required", "regressed", "stale", "unknown"]
    claim: str
    message: str
    subject: str = ""
    against: Against = "simulated"
    file: str = ""
    """The baseline, if the objection is to an entry of it."""
    line: int | None = None

    @property
    def sentence(self) -> str:
        return f"{self.message} ({self.file}:{self.line})" if self.file else self.message


class Gate(BaseModel):
    exit_code: int
    explanation: str
    objections: list[Objection] = []


class Evidence(BaseModel):
    format: Literal[1] = 1
    version: str = ""
    """Of delegate-check."""
    seed: int = 0
    shard: str | None = None
    """As in `2/4`. The claims of other shards are `deselected`."""
    gate: Gate | None = None
    claims: list[Row] = []
    explorations: list[Exploration] = []

    def objections_by_row(self) -> dict[tuple[str, str, str], list[Objection]]:
        found: dict[tuple[str, str, str], list[Objection]] = {}
        for objection in self.gate.objections if self.gate else ():
            found.setdefault((objection.subject, objection.claim, objection.against), []).append(objection)
        return found

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def count_statuses(rows: Iterable[Row]) -> Counter[Status]:
    return Counter(row.status for row in rows)


def read_evidence(path: Path) -> Evidence:
    try:
        return Evidence.model_validate_json(read_bytes(path, MAX_EVIDENCE_BYTES).decode("utf-8-sig", "replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise BadInput(f"{path}: This release reads evidence of format 1. Upgrade delegate-check.") from None
        where = ".".join(map(str, problem["loc"]))
        raise BadInput(f"{path}: This is not an evidence file: {where}{': ' * bool(where)}{problem['msg']}") from None
