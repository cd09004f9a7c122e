"""The data model of matrix.json: the user's matrix with its results. The other reports are made from it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from ..gate.evidence import Provenance
from ..verdicts.rows import LiveRun
from .format import ResultWords

Outcome = Literal["passed", "failed", "not_run"]
NegativeOutcome = Literal["caught", "missed", "not_run"]
Code = Literal["present", "other", "unknown"]


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes that must all pass. An empty list is `not_run`, never a pass."""
    found = set(outcomes)
    return "failed" if "failed" in found else "passed" if found == {"passed"} else "not_run"


class Source(BaseModel):
    """Where results come from: one subject in one evidence folder, or one JUnit file."""

    label: str
    """The short name by which rows refer to it, such as `E1` or `T1`."""
    kind: Literal["evidence", "junit"]
    path: str
    subject: str = ""
    provenance: Provenance | None = None
    code: Code = "unknown"
    """Whether it tested the present checkout. A JUnit file does not say."""
    code_note: str = ""
    """How the checkout differs from what was tested, or why that is not known."""
    date: str = ""
    """When the run of a JUnit file took place."""


class Finding(BaseModel):
    """The result of one claim or test."""

    kind: Literal["claim", "test"]
    name: str
    status: Outcome
    reason: str = ""
    """The exact word, where `status` is coarser: `error`, `blocked`, `deselected`, `skipped`, `xfailed` and so on."""
    message: str = ""
    subject: str = ""
    against: str = ""
    live: LiveRun | None = None
    source: str = ""
    """The label of its `Source`."""
    notes: list[str] = []

    @property
    def is_broken(self) -> bool:
        """Blocked claims and expected failures do not count as failures, but were still seen not to hold."""
        return self.status == "failed" or self.reason in ("blocked", "xfailed")

    @property
    def weight(self) -> int:
        """Among several runs of one claim or test, the highest weight decides. A run that left it out ranks lowest."""
        if self.status == "not_run":
            return 3 if self.is_broken else int(self.reason != "deselected")
        return 2 if self.status == "passed" else 4


class Citation(BaseModel):
    """One entry of a row's `claims` or `tests`, and what it matched."""

    kind: Literal["claim", "test"]
    name: str
    findings: list[Finding]
    not_applicable: list[str] = []
    """The claims that a glob matched but that are for another kind of subject. They do not count."""


class Result(BaseModel):
    status: Outcome
    against: str = ""
    """The names of the runtimes, or `tests`."""


class DecidedRow(BaseModel):
    claim: str
    failure: str
    owner: str
    negative_case: str
    broken_by: str
    status: Outcome
    results: list[Result]
    citations: list[Citation]
    not_run: str = ""
    """The user's reason, if a part of the row did not run."""
    other_code: bool = False
    """Whether some of its evidence tested other code than the present checkout."""
    unknown_code: bool = False
    """Whether some of its evidence could not be compared with the checkout."""
    negative: NegativeOutcome = "not_run"
    negative_message: str = ""
    negative_sources: list[str] = []
    """The labels of the sources that `--prove` ran on."""
    caught_by: list[str] = []
    """The claims that pass on the present code, and fail with `broken_by`."""
    proof_is_inconclusive: bool = False
    """Whether `--prove` could run none of the row's claims."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for citation in self.citations for finding in citation.findings]


class DecidedMatrix(BaseModel):
    format: Literal[1] = 1
    generator: str = "delegate-check matrix"
    version: str
    """The version of delegate-check that wrote it."""
    title: str
    headers: list[str]
    results: ResultWords
    exit_code: int
    explanation: str
    rows: list[DecidedRow]
    sources: list[Source]

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"
