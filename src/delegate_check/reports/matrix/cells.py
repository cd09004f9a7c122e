"""Builds the text of each cell, as plain lines with code spans. The terminal, Markdown and HTML only lay it out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from delegate_check.engine.matrix.format import ResultWords
from delegate_check.engine.matrix.results import Citation, DecidedMatrix, DecidedRow, Finding, Result, Source

from ..text import facts

# Terminals disagree on the width of some symbols, but not of these.
_MARKS = {"passed": "✓", "caught": "✓", "failed": "✗", "missed": "✗", "not_run": "⊘"}
_USUAL_WORDS = ResultWords()
_MAX_DETAILS = 5
_MAX_MESSAGE_CHARACTERS = 400
_CODES = {
    "present": "Of the present checkout.",
    "other": "Other code than the present checkout.",
    "unknown": "Not compared with the checkout.",
}


@dataclass(frozen=True)
class Line:
    text: str
    tone: str = ""
    """How to style it: `passed`, `failed`, `not_run`, `warning` or `detail`."""


Cell = list[Line]


def title_of(matrix: DecidedMatrix) -> str:
    return matrix.title or "Evidence matrix"


def tally(matrix: DecidedMatrix) -> str:
    rows, negatives = Counter(row.status for row in matrix.rows), Counter(row.negative for row in matrix.rows)
    counts = ", ".join(f"{_MARKS[one]} {rows[one]} {_with_spaces(one)}" for one in ("passed", "failed", "not_run"))
    if negatives["caught"] or negatives["missed"]:
        return f"{counts}. Negative cases: {negatives['caught']} caught, {negatives['missed']} missed."
    return f"{counts}."


def cells_of(row: DecidedRow, matrix: DecidedMatrix) -> list[Cell]:
    """Return one cell for each header."""
    evidence = [line for citation in row.citations for line in _citation(citation)]
    return [
        _user_lines(row.claim),
        _user_lines(row.failure),
        _user_lines(row.owner),
        evidence or [Line("It cites no claim and no test.", "detail")],
        [*_user_lines(row.negative_case), *_negative(row, matrix.results)],
        list(_result(row, matrix.results)),
    ]


def source_cells(matrix: DecidedMatrix) -> Iterator[tuple[Source, Line, list[Line]]]:
    """Yield each source with its heading and the facts about what it tested."""
    judged = defaultdict(list)
    for finding in (finding for row in matrix.rows for finding in row.findings if finding.status != "not_run"):
        judged[finding.source].append(finding)
    for source in matrix.sources:
        if source.kind == "junit":
            date = f", run at {source.date}" if source.date else ""
            details = [Line("A JUnit file does not say which code it tested, or what stood in for what.", "detail")]
            yield source, Line(f"{source.label}: `{source.path}`{date}"), details
        else:
            heading = Line(f"{source.label}: `{source.subject}`, from `{source.path}`")
            yield source, heading, list(_evidence(source, judged[source.label]))


def _evidence(source: Source, judged: Sequence[Finding]) -> Iterator[Line]:
    yield Line(
        f"{_CODES[source.code]} {_truncated(source.code_note)}".strip(), "" if source.code == "present" else "warning"
    )
    told, runtimes = facts(source.provenance), {finding.against for finding in judged}
    if "live" in runtimes and "Backend" in told:
        told["Backend"] = "the real server" + (f" in live results, otherwise {told['Backend']}" * (len(runtimes) > 1))
    told["Live"] = "; ".join(dict.fromkeys(_live(finding) for finding in judged if finding.against == "live"))
    for label, text in told.items():
        if text:
            yield Line(f"{label}: `{text}`" if label == "Confinement opened by" else f"{label}: {text}")


def _user_lines(text: str) -> Cell:
    return [Line(line) for line in re.split(r"\r?\n", text) if line.strip()]


def _with_spaces(outcome: str) -> str:
    return outcome.replace("_", " ")


def _word(outcome: str, words: ResultWords, qualifier: str = "") -> str:
    """The user may choose any word for an outcome, so add ours after it unless the outcome is good."""
    word: str = getattr(words, outcome)
    needs_ours = outcome not in ("passed", "caught") and word.lower() != getattr(_USUAL_WORDS, outcome).lower()
    return word + (f" ({qualifier})" if qualifier else "") + (f" = {_with_spaces(outcome)}" if needs_ours else "")


def _result(row: DecidedRow, words: ResultWords) -> Iterator[Line]:
    def told(result: Result) -> str:
        return _word(result.status, words, result.against)

    yield Line(f"{_MARKS[row.status]} {' / '.join(map(told, row.results))}", row.status)
    yield from _user_lines(row.not_run)
    live = dict.fromkeys(_live(one) for one in row.findings if one.against == "live" and one.status != "not_run")
    yield from (Line(f"Live: {text}", "detail") for text in live)
    if row.other_code or row.unknown_code:
        yield Line(_CODES["other" if row.other_code else "unknown"], "warning")


def _live(finding: Finding) -> str:
    return f"`{finding.live.server}`, {finding.live.date}" if finding.live else "server and date not recorded"


def _negative(row: DecidedRow, words: ResultWords) -> Iterator[Line]:
    if row.broken_by:
        tone = {"caught": "passed", "missed": "failed"}.get(row.negative, "not_run")
        where = f" in {', '.join(row.negative_sources)}" if row.negative_sources else ""
        yield Line(f"{_MARKS[row.negative]} {_word(row.negative, words)}: `{row.broken_by}`{where}", tone)
        yield Line(_truncated(row.negative_message, 3) or "`--prove` runs it.", "detail")
    elif row.negative_case:
        yield Line("Not proved.", "detail")


def _citation(citation: Citation) -> Iterator[Line]:
    findings = citation.findings
    is_one = len({(one.name, one.subject) for one in findings}) == 1
    has_subjects = len({one.subject for one in findings} - {""}) > 1
    groups = Counter((_outcome(one), one.source) for one in findings)
    parts = [
        ("" if is_one else f"{count} ") + outcome + (f" in {source}" if source else "")
        for (outcome, source), count in groups.items()
    ]
    yield Line(f"`{citation.name}`: {', '.join(parts)}")
    details = []
    for one in sorted(findings, key=lambda one: one.status != "failed"):
        name = f"`{one.name}`" + (f" of `{one.subject}`" if has_subjects and one.subject else "")
        if one.status != "passed" and (one.message or not is_one):
            details.append(one.message if is_one else f"{name} {_outcome(one)}. {one.message}".strip())
        details += [note if is_one else f"{name}: {note}" for note in one.notes]
    details = list(dict.fromkeys(details))
    yield from (Line(_truncated(text), "detail") for text in details[:_MAX_DETAILS])
    if len(details) > _MAX_DETAILS:
        yield Line(f"matrix.json has {len(details) - _MAX_DETAILS} more.", "detail")
    if left_out := citation.not_applicable:
        names = ", ".join(f"`{name}`" for name in left_out[:_MAX_DETAILS])
        more = f" and {len(left_out) - _MAX_DETAILS} more" if len(left_out) > _MAX_DETAILS else ""
        yield Line(f"Not applicable to the subject, and not counted: {names}{more}.", "detail")


def _outcome(finding: Finding) -> str:
    qualifiers = ["" if finding.against == "simulated" else finding.against, _with_spaces(finding.reason)]
    return _with_spaces(finding.status) + (f" ({', '.join(filter(None, qualifiers))})" if any(qualifiers) else "")


def _truncated(text: str, messages: int = 1) -> str:
    text, limit = " ".join(text.split()), messages * _MAX_MESSAGE_CHARACTERS
    return text if len(text) <= limit else f"{text[:limit]}..."
