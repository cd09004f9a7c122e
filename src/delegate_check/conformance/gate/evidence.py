"""The evidence matrix. evidence.json is this model, and every other report is made from it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from delegate_check.scenarios.documents import BadInput, read_bytes
from delegate_check.scenarios.verdicts import Status

from ..verdicts.rows import Against as Against
from ..verdicts.rows import Row as Row

MAX_EVIDENCE_BYTES = 256 * 1024 * 1024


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
