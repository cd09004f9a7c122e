"""Prints the matrix on a terminal: in six columns if they fit, and otherwise with each row's cells stacked."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from delegate_check.engine.matrix.results import DecidedMatrix

from ..terminal import Terminal
from ..text import one_line
from .cells import Cell, Line, cells_of, source_cells, tally, title_of

_STYLES = {"passed": "green", "failed": "bold red", "not_run": "yellow", "warning": "bold yellow", "detail": "dim"}
_SIX_COLUMNS_FROM = 150
_SHARES = (5, 4, 3, 7, 6, 7)
_MIN_WIDTH = 20


def print_matrix(matrix: DecidedMatrix) -> None:
    console, terminal = Console(markup=False, highlight=False, emoji=False), Terminal()
    console.width = max(console.width, _MIN_WIDTH)
    terminal.line((title_of(matrix), "bold"))
    console.print((_side_by_side if console.width >= _SIX_COLUMNS_FROM else _stacked)(matrix, console.width))
    for _, heading, details in source_cells(matrix):
        terminal.line((heading.text, "bold"))
        for line in details:
            terminal.line("  ", (line.text, _STYLES.get(line.tone, "dim")))
    terminal.line()
    terminal.line(f"{tally(matrix)} ", (matrix.explanation, "bold red" if matrix.exit_code else "bold green"))


def _table(width: int, *, show_header: bool) -> Table:
    """The frame is ASCII, since a terminal set up for Chinese draws box characters twice as wide."""
    return Table(box=box.ASCII2, width=width, show_header=show_header, show_lines=show_header)


def _side_by_side(matrix: DecidedMatrix, width: int) -> Table:
    table = _table(width, show_header=True)
    table.add_column("#", justify="right", width=len(str(len(matrix.rows))))
    for header, share in zip(matrix.headers, _SHARES, strict=True):
        table.add_column(_text([Line(header)]), ratio=share, overflow="fold")
    for number, row in enumerate(matrix.rows, 1):
        table.add_row(str(number), *map(_text, cells_of(row, matrix)))
    return table


def _stacked(matrix: DecidedMatrix, width: int) -> Table:
    table = _table(width, show_header=False)
    widest = max(cell_len(one_line(header)) for header in (f"{len(matrix.rows)}. {matrix.headers[0]}", *matrix.headers))
    table.add_column(style="bold", width=min(widest, width // 4), overflow="fold")
    table.add_column(ratio=1, overflow="fold")
    for number, row in enumerate(matrix.rows, 1):
        headers = [f"{number}. {matrix.headers[0]}", *matrix.headers[1:]]
        for header, cell in zip(headers, cells_of(row, matrix), strict=True):
            if cell:
                table.add_row(_text([Line(header)]), _text(cell))
        table.add_section()
    return table


def _text(cell: Cell) -> Text:
    return Text("\n").join(Text(one_line(line.text), _STYLES.get(line.tone, "")) for line in cell)
