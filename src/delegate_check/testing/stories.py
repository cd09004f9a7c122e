"""Renders a failed row as text, for the message of a failed test."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from delegate_check.engine.gate.evidence import Row
from delegate_check.reports.terminal import Terminal


def story_of(row: Row, out: Path | None = None) -> str:
    """With `out`, the evidence folder, the text ends with the command that replays the failure."""
    with redirect_stdout(io.StringIO()) as story:
        Terminal().story(row, out)
    return story.getvalue()
