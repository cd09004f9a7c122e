"""The format of the user's matrix file. It has no key for a result, so a row cannot be marked as passed by hand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from delegate_check.scenarios.documents import BadInput, Document, Strict, read_document

from ..verdicts.rows import Against

HEADERS = ("Claim", "Failure surface", "Owner", "Direct evidence", "Negative case", "Result")
_RESULT_KEYS = ("status", "result", "passed", "negative")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_lower_case_list(value: Any) -> Any:
    value = _as_list(value)
    return [one.lower() if isinstance(one, str) else one for one in value] if isinstance(value, list) else value


_Text = Annotated[str, StringConstraints(strip_whitespace=True)]
_Words = Annotated[_Text, Field(min_length=1)]
_Name = Annotated[_Words, Field(max_length=2000)]
_Names = Annotated[list[_Name], BeforeValidator(_as_list)]


class ResultWords(Strict):
    """Your words for the outcomes. They change no outcome."""

    passed: _Words = "Passed"
    failed: _Words = "Failed"
    not_run: _Words = "Not run"
    caught: _Words = Field(default="Caught", description="Of a negative case.")
    missed: _Words = Field(default="Missed", description="Of a negative case.")


class RowEntry(Strict):
    """One row. Its result comes from its `claims` and `tests` alone."""

    claim: _Words = Field(description="What you claim, in your words.")
    failure: _Text = Field(default="", description="What goes wrong if it does not hold.")
    owner: _Text = Field(default="", description="The part of your system that keeps it.")
    claims: _Names = Field(default=[], description="Ids or globs of our claims, and of your own scenarios.")
    tests: _Names = Field(default=[], description="Tests in the JUnit files, as in `test_x.py::test_y*`.")
    negative_case: _Text = Field(default="", description="What fails once the guard is taken out.")
    broken_by: _Text = Field(
        default="", pattern=r"^[^\x00]*$", description="A patch or a flawed subject, relative to this file."
    )
    against: Annotated[list[Against], BeforeValidator(_as_lower_case_list)] = Field(
        default=[], description="The claims must pass against each of these. By default any one is enough."
    )
    not_run: _Text = Field(default="", description="The reason, should the row not have run.")


class MatrixFile(Strict):
    """Your own evidence matrix, for `delegate-check matrix`."""

    format: Literal[1]
    title: _Text = Field(default="", description="The heading of the reports.")
    headers: list[_Words] = Field(
        default=[],
        min_length=len(HEADERS),
        max_length=len(HEADERS),
        description=f"Your words for: {', '.join(HEADERS)}.",
    )
    results: Any = Field(default=None, description="Your words for the outcomes: by name, or passed, failed, not run.")
    rows: list[Any] = Field(min_length=1)


@dataclass(frozen=True)
class UserMatrix:
    path: Path
    document: Document
    title: str
    headers: list[str]
    words: ResultWords
    rows: list[RowEntry]

    def error(self, row_index: int, *location: str | int, message: str) -> BadInput:
        return self.document.error(["rows", row_index, *location], message)


def read_matrix(path: Path) -> UserMatrix:
    document = read_document(path)
    file = document.validate(MatrixFile, document.data, what="a matrix file")
    words = file.results or {}
    if isinstance(words, list):
        if len(words) != 3:
            raise document.error(["results"], "As a list, `results` has three words: passed, failed and not run.")
        words = dict(zip(ResultWords.model_fields, words, strict=False))
    rows = []
    for index, data in enumerate(file.rows):
        for key in data if isinstance(data, dict) else ():
            if str(key).lower() in _RESULT_KEYS:
                message = f"A row has no key `{key}`: its result comes from its `claims` and `tests` alone."
                raise document.error(["rows", index, key], message)
        rows.append(document.validate(RowEntry, data, ("rows", index), what="a row"))
    result_words = document.validate(ResultWords, words, ("results",), what="`results`")
    return UserMatrix(path, document, file.title, file.headers or list(HEADERS), result_words, rows)
