"""The data model of evidence.json, which holds all the results of a run. Every other report is made from it."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from delegate_check.scenarios.documents import BadInput, read_bytes
from delegate_check.scenarios.verdicts import Status

from ..verdicts.rows import Against as Against
from ..verdicts.rows import Key
from ..verdicts.rows import Row as Row

EVIDENCE_FILE = "evidence.json"
MAX_EVIDENCE_BYTES = 256 * 1024 * 1024


class BackendUsed(BaseModel):
    name: str
    origin: Literal["delegate-check", "vendor"]
    """Who wrote the fake. A vendor's own fake may be more lenient than their real service."""


class ConfinementUsed(BaseModel):
    missing_layers: list[str] = []
    """A sentence for each layer that this machine lacked."""
    pass_env: list[str] = []
    allow_write: list[str] = []
    allow_connect: list[str] = []


class Provenance(BaseModel):
    """What was tested. Whatever is not known is empty."""

    subject: str
    package: str = ""
    version: str = ""
    commit: str = ""
    dirty: bool | None = None
    digest: str = ""
    """A hash of the names and contents of the subject's own modules."""
    modules: int = 0
    libraries: dict[str, str] = {}
    """The versions of the libraries that the subject's file imports."""
    backends: list[BackendUsed] = []
    substitutions: list[str] = []
    """A sentence for each part of the subject that we replaced with a stand-in."""
    fallback: str = ""
    """Why it ran on loopback, although virtual time was asked for."""
    confinement: ConfinementUsed | None = None
    """Absent from older evidence."""

    def difference(self, other: "Provenance") -> str:
        """Describe how the code differs, or return "". A field that only one side knows is not a difference."""
        for name in ("digest", "package", "version", "commit", "libraries", "backends"):
            if (ours := getattr(self, name)) != (theirs := getattr(other, name)) and ours and theirs:
                return f"{name} {ours} against {theirs}"
        return ""


class Gap(BaseModel, frozen=True):
    """A statement that never ran or, with `to`, a branch that was never taken."""

    line: int
    to: int | None = None
    """The line that the branch leads to, or 0 if it leaves the function."""
    after: int | None = None
    """The line of the function's previous statement."""
    function: str = ""
    source: str = ""


class FileCoverage(BaseModel):
    file: str
    digest: str = ""
    statements: int = 0
    branches: int = 0
    gaps: list[Gap] = []
    inherits: list[str] = []
    """The library classes that this file's classes inherit from. Their code was not measured."""


class Exploration(BaseModel):
    subject: str
    seed: int
    runs: int
    lost_runs: int = 0
    """Runs whose worker died."""
    inconclusive_runs: int = 0
    why_inconclusive: dict[str, int] = {}
    """The most common reasons, and how many runs had each."""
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
    """The path of the baseline, if the objection concerns one of its entries."""
    line: int | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.subject, self.claim, self.against

    @property
    def sentence(self) -> str:
        return f"{self.message} ({self.file}:{self.line})" if self.file else self.message


class Gate(BaseModel):
    exit_code: int
    explanation: str
    objections: list[Objection] = []
    failing: list[Key] = []
    """The failed rows that fail the gate. Absent from older evidence."""
    explored: bool = False
    """Whether `explore` decided the gate. The result is then the worse of its own and the earlier run's, `of_run`."""
    of_run: "Gate | None" = None


class Evidence(BaseModel):
    format: Literal[1] = 1
    version: str = ""
    """The version of delegate-check that wrote it."""
    seed: int = 0
    shard: str | None = None
    """For example `2/4`. The claims of the other shards are marked `deselected`."""
    interrupted: bool = False
    """The run was stopped. The claims that it had not judged yet are `deselected`, and their message says why."""
    gate: Gate | None = None
    subjects: list[Provenance] = []
    claims: list[Row] = []
    explorations: list[Exploration] = []
    coverage: list[FileCoverage] | None = None
    runs_without_coverage: int = 0
    """How many of the merged runs did not measure coverage, when others did."""

    def provenance(self, subject: str) -> Provenance | None:
        return next((one for one in self.subjects if one.subject == subject), None)

    def objections_by_row(self) -> dict[tuple[str, str, str], list[Objection]]:
        found: dict[tuple[str, str, str], list[Objection]] = {}
        for objection in self.gate.objections if self.gate else ():
            found.setdefault(objection.key, []).append(objection)
        return found

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def new_evidence(rows: Iterable[Row], seed: int, subjects: Iterable[Provenance]) -> Evidence:
    return Evidence(version=version("delegate-check"), seed=seed, subjects=list(subjects), claims=list(rows))


def earlier_evidence(out: Path) -> Evidence | None:
    with suppress(BadInput):
        return read_evidence(out / EVIDENCE_FILE)
    return None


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
