"""Renders matrix.md, which is meant to be pasted into a design document."""

import hashlib

from delegate_check.engine.matrix.results import DecidedMatrix

from ..markdown import escaped, prose, table_row
from .cells import Line, cells_of, source_cells, tally, title_of


def render_markdown(matrix: DecidedMatrix) -> str:
    lines = [f"## {escaped(title_of(matrix))}", "", f"{tally(matrix)} {escaped(matrix.explanation)}", ""]
    lines += [table_row(tuple(map(escaped, matrix.headers))), "|---" * len(matrix.headers) + "|"]
    for row in matrix.rows:
        lines.append(table_row(tuple("<br>".join(map(_line, cell)) for cell in cells_of(row, matrix))))
    lines += ["", "The results rest on:", ""] if matrix.sources else []
    for _, heading, details in source_cells(matrix):
        lines += [f"- {_line(heading)}", *(f"  - {_line(line)}" for line in details)]
    text = "\n".join(lines)
    return f"{text}\n\n{_stamp(text)}\n"


def is_unedited(text: str) -> bool:
    """Check the stamp's digest. A user's document with the table pasted in has the stamp too, but is not ours."""
    body, _, last_line = text.strip().rpartition("\n")
    return last_line == _stamp(body)


def _stamp(text: str) -> str:
    digest = hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]
    return f"<!-- Written by delegate-check matrix, which replaces this file unless you edit it. {digest} -->"


def _line(line: Line) -> str:
    return f"**{prose(line.text)}**" if line.tone in ("failed", "warning") else prose(line.text)
