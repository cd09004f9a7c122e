"""evidence.html: one file that needs no network, and shows everything without its script."""

import hashlib
from base64 import b64encode
from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from delegate_check.conformance.evidence import Evidence, Row, count_statuses

from .diagram import lay_out
from .text import backend_notes, one_line, replay_command, result_word, tally

if TYPE_CHECKING:
    from jinja2 import Template

_PAGE = Path(__file__).parent / "page"


def render_html(evidence: Evidence) -> str:
    script = (_PAGE / "evidence.js").read_text(encoding="utf-8")
    subjects: dict[str, list[tuple[int, Row]]] = {}
    for number, row in enumerate(evidence.claims):
        subjects.setdefault(row.subject, []).append((number, row))
    return _template().render(
        evidence=evidence,
        subjects=subjects,
        counts=count_statuses(evidence.claims),
        reasons=Counter(row.reason for row in evidence.claims if row.reason),
        numbers={row.key: number for number, row in enumerate(evidence.claims)},
        objections=evidence.objections_by_row(),
        style=Markup((_PAGE / "evidence.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_printable, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(prose=_prose, lines=_lines)
    environment.globals.update(
        lay_out=lay_out, backend_notes=backend_notes, replay_command=replay_command, result=result_word, tally=tally
    )
    return environment.from_string((_PAGE / "evidence.html.jinja").read_text(encoding="utf-8"))


def _printable(value: object) -> object:
    """Every value passes here, so no control character or change of writing direction reaches the page."""
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Keeps the code spans of a sentence."""
    pieces = one_line(text).split("`")
    if len(pieces) % 2 == 0:
        return Markup.escape(one_line(text))
    return Markup().join(Markup("<code>{}</code>").format(one) if at % 2 else one for at, one in enumerate(pieces))


def _lines(text: str) -> Markup:
    return Markup("\n").join(map(one_line, text.split("\n")))
