"""Reads the baseline file, which lists the failures that a project tolerates and the claims that must keep passing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from delegate_check.scenarios.documents import BadInput, Document, Strict, read_document
from delegate_check.scenarios.format import Name

from ..verdicts.rows import Key, is_explored
from .evidence import Against, Row
from .variants import failed_variants, is_known_not_to_fail

FORMAT = 1
Expected = Literal["passed", "failed", "not_run"]
_Entries = Annotated[list[Any], BeforeValidator(lambda value: [] if value is None else value)]


class Passed(Strict):
    """A claim that passed. The gate fails if it stops passing, also if it is merely not run."""

    claim: Name
    subject: str | None = Field(default=None, description="As the matrix names it. Without it, every subject.")
    against: Against | None = Field(default=None, description="Without it, simulated and loopback.")


class Excused(Passed):
    """A result that does not fail the gate. The gate fails once the result is another."""

    status: Literal["failed", "not_run"] = "failed"
    reason: str = Field(pattern=r"\S", description="Why it is tolerated.")
    variants: list[str] = Field(default=[], description="The variants that may fail. Without it, all of them.")


class BaselineFile(Strict):
    """The known results of a subject."""

    format: Literal[1]
    excused: _Entries = []
    passed: _Entries = []


@dataclass(frozen=True)
class Entry:
    """One item of the baseline's `excused` or `passed` list."""

    claim: str
    status: Expected
    reason: str = ""
    subject: str | None = None
    against: Against | None = None
    variants: tuple[str, ...] = ()
    index: int = 0
    """Its position in the `excused` or `passed` list."""
    line: int = 0

    @property
    def section(self) -> str:
        return "passed" if self.status == "passed" else "excused"

    def covers(self, subject: str, against: str) -> bool:
        same_runtime = against == self.against if self.against else against != "live"
        return same_runtime and (self.subject is None or self.subject.lower() == subject.lower())

    def new_failures(self, row: Row) -> list[str]:
        """Return the variants that fail in this row and that the entry does not excuse."""
        named = {name.lower() for name in self.variants}
        return [name for name in failed_variants(row) if named and name.lower() not in named]

    def fixed_variants(self, row: Row, rows: Mapping[Key, Row]) -> list[str]:
        return [name for name in self.variants if is_known_not_to_fail(row, name, rows)]


class Baseline:
    def __init__(self, path: Path, entries: Sequence[Entry] = (), other_subjects: Collection[str] = ()) -> None:
        """`other_subjects` exist but are not part of this run, so their entries are neither judged nor dropped."""
        self.path, self.entries, self.other_subjects = path, entries, other_subjects
        self._by_claim: dict[str, list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: (entry.subject is None, entry.against is None)):
            self._by_claim.setdefault(entry.claim.lower(), []).append(entry)

    def entry_for(self, row: Row, claim_id: str | None = None) -> Entry | None:
        """Return the most specific entry for the row or, with `claim_id`, for that claim of the row's subject."""
        candidates = self._by_claim.get((claim_id or row.id).lower(), ())
        return next((entry for entry in candidates if entry.covers(row.subject, row.against)), None)

    def unmatched_entries(self, rows: Sequence[Row]) -> Iterator[Entry]:
        """Yield the entries that match no row. Findings of `explore` are exempt, since it may not find them again."""
        if all(row.is_explored for row in rows):
            return
        known = {(subject, row.id.lower()) for row in rows for subject in (row.subject.lower(), "")}
        others = {subject.lower() for subject in self.other_subjects}
        for entry in self.entries:
            subject = (entry.subject or "").lower()
            if (subject, entry.claim.lower()) not in known and subject not in others and not is_explored(entry.claim):
                yield entry


def read_baseline(path: Path, other_subjects: Collection[str] = (), *, to_write: bool = False) -> Baseline:
    """With `to_write` the file may be missing or empty. If it exists it must be valid, or its reasons are lost."""
    if to_write and (not path.exists() or (path.is_file() and path.stat().st_size == 0)):
        return Baseline(path, (), other_subjects)
    try:
        document = read_document(path)
    except BadInput as error:
        raise BadInput(f"{error}{'' if path.exists() else ' --write-baseline creates it.'}") from None
    return Baseline(path, entries_of(document), other_subjects)


def entries_of(document: Document) -> list[Entry]:
    data = document.data if isinstance(document.data, dict) else {}
    if any(str(key).lower() == "format" and isinstance(value, int) and value > FORMAT for key, value in data.items()):
        raise document.error(["format"], f"This release reads baselines of format {FORMAT}. Upgrade delegate-check.")
    lists = document.validate(BaselineFile, document.data, what="the baseline")
    entries: dict[tuple[str, str, str | None], Entry] = {}
    for section, items in (("excused", lists.excused), ("passed", lists.passed)):
        for index, item in enumerate(items):
            entry = _entry(document, section, index, item)
            first = entries.setdefault((entry.claim.lower(), (entry.subject or "").lower(), entry.against), entry)
            if first is not entry:
                raise document.error([section, index], f"`{entry.claim}` is also listed on line {first.line}.")
    return list(entries.values())


def _entry(document: Document, section: str, index: int, item: Any) -> Entry:
    location = (section, index)
    item = {"claim": item} if isinstance(item, str) else item
    line = document.lines.get(location, 1)
    for key, value in item.items() if isinstance(item, dict) else ():
        name, text = str(key).lower(), "" if value is None else str(value).strip().lower()
        if name == "claim" and "*" in text:
            raise document.error([*location, name], "An entry names one claim, not a glob, so no new failure can hide.")
        if name == "reason" and not text:
            raise document.error([*location, name], "`reason` is empty. Say why this result is tolerated.")
        if name == "variants" and not value:
            raise document.error([*location, name], "`variants` is empty. Name some, or leave it out to excuse all.")
        if name == "status" and text == "error":
            raise document.error([*location, name], "An error is a bug in delegate-check, and is never excused.")
    if section == "passed":
        passed = document.validate(Passed, item, location, what="an entry of `passed`")
        return Entry(status="passed", index=index, line=line, **passed.model_dump())
    excused = document.validate(Excused, item, location, what="an entry of `excused`")
    if excused.variants and excused.status != "failed":
        raise document.error([*location, "variants"], "`variants` goes only with `status: failed`.")
    return Entry(index=index, line=line, variants=tuple(excused.variants), **excused.model_dump(exclude={"variants"}))
