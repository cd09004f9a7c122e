"""A decided matrix. matrix.json is this model, and the other reports are made from it."""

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
    """Of things that must all pass. Nothing at all is not a pass."""
    found = set(outcomes)
    return "failed" if "failed" in found else "passed" if found == {"passed"} else "not_run"


class Source(BaseModel):
    """What results rest on: one subject in one evidence folder, or one JUnit file."""

    label: str
    """By which rows refer to it, such as `E1` or `T1`."""
    kind: Literal["evidence", "junit"]
    path: str
    subject: str = ""
    provenance: Provenance | None = None
    code: Code = "unknown"
    """Whether it tested the present checkout. A JUnit file does not say."""
    code_note: str = ""
    """What the checkout has instead, or why that is not known."""
    date: str = ""
    """Of a JUnit file's run."""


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
    """A label."""
    notes: list[str] = []

    @property
    def is_broken(self) -> bool:
        """A blocked claim and an expected failure are no failures of their own, but were seen not to hold."""
        return self.status == "failed" or self.reason in ("blocked", "xfailed")

    @property
    def weight(self) -> int:
        """Of several runs of one thing the heaviest stands. So a run that left it out takes nothing from a pass."""
        if self.status == "not_run":
            return 3 if self.is_broken else int(self.reason != "deselected")
        return 2 if self.status == "passed" else 4


class Citation(BaseModel):
    """One entry of a row's `claims` or `tests`, and what it matched."""

    kind: Literal["claim", "test"]
    name: str
    findings: list[Finding]
    not_applicable: list[str] = []
    """The claims that a glob matched, and that are about another kind of subject. They do not count."""


class Result(BaseModel):
    status: Outcome
    against: str = ""
    """Runtimes, or `tests`."""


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
    """It rests on evidence of other code than the present checkout."""
    unknown_code: bool = False
    """It rests on evidence that could not be compared with the checkout."""
    negative: NegativeOutcome = "not_run"
    negative_message: str = ""
    negative_sources: list[str] = []
    """The labels of the code that `--prove` ran on."""
    caught_by: list[str] = []
    """The claims that pass on the present code, and fail with `broken_by`."""
    proof_is_inconclusive: bool = False
    """`--prove` could run none of the row's claims."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for citation in self.citations for finding in citation.findings]


class DecidedMatrix(BaseModel):
    format: Literal[1] = 1
    generator: str = "delegate-check matrix"
    version: str
    """Of delegate-check."""
    title: str
    headers: list[str]
    results: ResultWords
    exit_code: int
    explanation: str
    rows: list[DecidedRow]
    sources: list[Source]

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"
