"""What a terminal shows of the bytes that were written to it."""

import re

from delegate_check.harness.program_endings import NotModelled

COLUMNS = 1000
MAX_ROWS = 11_000
_ROWS_DROPPED_AT_ONCE = 1000
_PROMPT_ROWS = 12
_TAB_STOP = 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_UNPRINTABLE = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\x7f-\x84\x86-\x9f]")
_MOVE = re.compile(r"([\t\r\b]|\x1b\[K)")


def render(written: bytes) -> tuple[str, int]:
    """The text, and how many rows have scrolled out of the terminal's history."""
    text = _UNPRINTABLE.sub("", _COLOUR.sub("", written.decode(errors="ignore")))
    if other := re.search(r"[\v\f]|\x1b(?!\[K).{0,3}", text):
        raise NotModelled(f"what a terminal does with {other[0]!r}")
    lines = [_with_moves(line).rstrip() for line in text.split("\n")]
    rows = [-(-len(line) // COLUMNS) or 1 for line in lines]
    excess = sum(rows) + 2 * _PROMPT_ROWS - MAX_ROWS
    lost = left = max(0, -(-excess // _ROWS_DROPPED_AT_ONCE) * _ROWS_DROPPED_AT_ONCE - _PROMPT_ROWS)
    first = 0
    while left >= rows[first]:
        left, first = left - rows[first], first + 1
    return "\n".join(lines[first:])[left * COLUMNS :].rstrip(), lost


def _with_moves(line: str) -> str:
    if not _MOVE.search(line):
        return line
    cells: list[str] = []
    column = 0
    for piece in _MOVE.split(line):
        if piece == "\r":
            column -= column % COLUMNS
        elif piece == "\b":
            column = max(column - 1, 0)
        elif piece == "\t":
            column += _TAB_STOP - column % _TAB_STOP
        elif piece == "\x1b[K":
            del cells[column:]
        else:
            cells += " " * (column - len(cells))
            cells[column : column + len(piece)] = piece
            column += len(piece)
    return "".join(cells)
