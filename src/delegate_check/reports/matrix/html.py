"""Renders matrix.html: a single file that needs no network and no JavaScript."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from delegate_check.engine.matrix.results import DecidedMatrix

from ..html import prose_to_html
from ..text import one_line
from .cells import cells_of, source_cells, tally, title_of

SIGNATURE = '<meta name="generator" content="delegate-check matrix">'


def render_html(matrix: DecidedMatrix) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(prose=prose_to_html, one_line=one_line)
    template = environment.from_string(Path(__file__).with_name("matrix.html.jinja").read_text(encoding="utf-8"))
    return template.render(
        matrix=matrix,
        signature=Markup(SIGNATURE),
        title=title_of(matrix),
        tally=tally(matrix),
        rows=[(row, cells_of(row, matrix)) for row in matrix.rows],
        sources=list(source_cells(matrix)),
    )
