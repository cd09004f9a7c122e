"""Renders evidence.html: a single file that needs no network, and shows everything even without JavaScript."""

import hashlib
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from delegate_check.engine.gate.decision import decide
from delegate_check.engine.gate.evidence import Evidence, Row, count_statuses

from . import text as words
from . import variants
from .coverage import coverage_left_out, coverage_summary, unreached
from .diagram import lay_out
from .hooks import example_for
from .refusals import number_refusals
from .text import WARNING_FACTS, facts, fold_deselected, identity, one_line

if TYPE_CHECKING:
    from jinja2 import Template

_PAGE = Path(__file__).parent / "page"
_JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"?|\{\}|\[\]|[][{}:,]|[^][{}:,"\s]+')
_MAX_INDENT = 10


def render_html(evidence: Evidence) -> str:
    script = (_PAGE / "evidence.js").read_text(encoding="utf-8")
    evidence, refusals = number_refusals(evidence)
    evidence = evidence.model_copy(update={"gate": evidence.gate or decide(evidence.claims).to_gate()})
    subjects: dict[str, list[Row]] = {}
    for row in evidence.claims:
        subjects.setdefault(row.subject, []).append(row)
    # Subjects from one file share these facts, so show each once, with the subjects that it applies to.
    identities, warnings = defaultdict(list), defaultdict(list)
    for subject, rows in subjects.items():
        provenance = evidence.provenance(subject)
        identities[identity(provenance, rows)].append(subject)
        for label, text in facts(provenance).items():
            if label in WARNING_FACTS:
                warnings[label, text].append(subject)
    objections = evidence.objections_by_row()
    shown = {row.key: row for row in fold_deselected(evidence.claims, objections)[0]}
    return _template().render(
        evidence=evidence,
        gate=evidence.gate,
        subjects=subjects,
        identities=identities,
        warnings=warnings,
        refusals=refusals,
        grids=_grids(list(shown.values())),
        counts=count_statuses(evidence.claims),
        rows_by_key=shown,
        objections=objections,
        failing={key for key, row in shown.items() if row.status == "failed" or key in objections},
        unmatched=[one for key, group in objections.items() if key not in shown for one in group],
        style=Markup((_PAGE / "evidence.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@dataclass
class _Grid:
    """The results of one suite: a line for each claim, and a column for each subject and runtime."""

    columns: dict[tuple[str, str], None] = field(default_factory=dict)
    claims: dict[str, dict[tuple[str, str], Row]] = field(default_factory=dict)


def _grids(rows: Sequence[Row]) -> dict[str, _Grid]:
    grids: dict[str, _Grid] = defaultdict(_Grid)
    for row in rows:
        grid, column = grids[row.id.partition(".")[0]], (row.subject, row.against)
        grid.columns[column] = None
        grid.claims.setdefault(row.id, {})[column] = row
    return grids


def _anchor(row: Row) -> str:
    """Return a link target that stays the same when claims and subjects are added."""
    parts = (row.subject, row.id) if row.against == "simulated" else row.key
    return "/".join(quote(part, safe=":", errors="replace") for part in parts)


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(prose=prose_to_html, body=_body, anchor=_anchor)
    environment.globals.update(words=words, variants=variants, lay_out=lay_out, example_for=example_for)
    environment.globals.update(
        coverage_summary=coverage_summary, coverage_left_out=coverage_left_out, unreached=unreached
    )
    return environment.get_template("evidence.html.jinja")


def _printable(value: object) -> object:
    """Applied to every value, so that no control character or change of writing direction reaches the page."""
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def prose_to_html(text: str) -> Markup:
    """Escape a sentence, and turn its `code spans` into <code> elements."""
    pieces = one_line(text).split("`")
    if len(pieces) % 2 == 0:
        return Markup.escape(one_line(text))
    return Markup().join(Markup("<code>{}</code>").format(one) if at % 2 else one for at, one in enumerate(pieces))


def _body(text: str) -> Markup:
    """Indent JSON token by token, because a long body is truncated and no longer parses."""
    if not re.match(r'\s*(\[\s*)*[{\[]\s*"', text):
        return Markup("\n").join(map(one_line, text.split("\n")))
    lines, depth = [""], 0
    for token in _JSON_TOKEN.findall(text):
        if token in ("}", "]"):
            depth = max(depth - 1, 0)
            lines.append("  " * min(depth, _MAX_INDENT))
        lines[-1] += ": " if token == ":" else token
        depth += token in ("{", "[")
        if token in ("{", "[", ","):
            lines.append("  " * min(depth, _MAX_INDENT))
    return Markup("\n").join(map(one_line, lines))
