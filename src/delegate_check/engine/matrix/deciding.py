"""Decides each row of the user's matrix from what it cites, and the exit code from the rows."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

from delegate_check.scenarios.documents import BadInput

from ..gate.decision import Exit
from .cited_claims import CitedClaims
from .cited_tests import CitedTests
from .format import UserMatrix
from .results import Citation, DecidedMatrix, DecidedRow, Finding, Result, Source, worst


def decide_rows(
    matrix: UserMatrix, claims: CitedClaims, tests: CitedTests, sources: Sequence[Source]
) -> list[DecidedRow]:
    """Raises BadInput for a name that matches nothing."""
    codes = {source.label: source.code for source in sources if source.kind == "evidence"}
    rows = []
    for index, entry in enumerate(matrix.rows):
        citations = _cited(matrix, index, "claims", partial(claims.cite, against=entry.against))
        citations += _cited(matrix, index, "tests", tests.cite)
        findings = [finding for citation in citations for finding in citation.findings]
        results = _results(findings, entry.against)
        rows.append(
            DecidedRow(
                **entry.model_dump(include={"claim", "failure", "owner", "negative_case", "broken_by"}),
                status=worst(result.status for result in results),
                results=results,
                citations=citations,
                not_run=entry.not_run if any(result.status == "not_run" for result in results) else "",
                other_code=any(codes.get(finding.source) == "other" for finding in findings),
                unknown_code=any(codes.get(finding.source) == "unknown" for finding in findings),
            )
        )
    return rows


def _cited(matrix: UserMatrix, index: int, key: str, cite: Callable[[str], Citation]) -> list[Citation]:
    citations = []
    for position, name in enumerate(getattr(matrix.rows[index], key)):
        try:
            citations.append(cite(name))
        except BadInput as error:
            raise matrix.error(index, key, position, message=str(error)) from None
    return citations


def _results(findings: Sequence[Finding], against: Sequence[str]) -> list[Result]:
    """Return one result for the row or, with `against`, one per runtime. Tests have no runtime, so they stand apart."""
    claims = [finding for finding in findings if finding.kind == "claim"]
    if not against:
        status = worst(finding.status for finding in findings)
        deciding = [finding for finding in findings if finding.status == status]
        names = [one.against if one.kind == "claim" else "" if status == "passed" else "tests" for one in deciding]
        return [Result(status=status, against=", ".join(dict.fromkeys(filter(None, names))) if claims else "")]
    results = [
        Result(status=worst(one.status for one in claims if one.against == runtime), against=runtime)
        for runtime in dict.fromkeys([*against, *(finding.against for finding in claims)])
    ]
    tests = [finding.status for finding in findings if finding.kind == "test"]
    if tests and not (claims and worst(tests) == "passed"):
        results.insert(0, Result(status=worst(tests), against="tests"))
    return results


def conclude(matrix: UserMatrix, rows: Sequence[DecidedRow], sources: Sequence[Source]) -> DecidedMatrix:
    def numbers(condition: Callable[[DecidedRow], object]) -> str:
        found = [str(number) for number, row in enumerate(rows, 1) if condition(row)]
        more = f" and {len(found) - 10} more" if len(found) > 10 else ""
        return f"row{'s' * (len(found) > 1)} {', '.join(found[:10])}{more}" if found else ""

    def sentence(*causes: tuple[str, str]) -> str:
        return ", and ".join(text.format(which) for which, text in causes if which)

    failures = sentence(
        (numbers(lambda row: row.status == "failed"), "{} failed"),
        (numbers(lambda row: row.negative == "missed"), "the negative case of {} was missed"),
    )
    doubts = sentence(
        (numbers(lambda row: row.status == "not_run" and not row.not_run), "{} did not run, with no reason given"),
        (numbers(lambda row: row.proof_is_inconclusive and not row.not_run), "the negative case of {} could not run"),
    )
    if failures:
        code, explanation = Exit.FAILED, f"The gate fails: {failures}."
    elif doubts:
        code, explanation = Exit.INCONCLUSIVE, f"Inconclusive: {doubts}."
    else:
        code, explanation = Exit.HOLDS, "The gate holds."
    if outdated := numbers(lambda row: row.other_code):
        explanation += f" The evidence of {outdated} is of other code than the present checkout."
    if uncompared := numbers(lambda row: row.unknown_code):
        explanation += f" The evidence of {uncompared} could not be compared with the checkout."
    cited = {finding.source for row in rows for finding in row.findings}
    cited |= {label for row in rows for label in row.negative_sources}
    return DecidedMatrix(
        version=version("delegate-check"),
        title=matrix.title,
        headers=matrix.headers,
        results=matrix.words,
        exit_code=code,
        explanation=explanation,
        rows=list(rows),
        sources=[source for source in sources if source.label in cited],
    )
