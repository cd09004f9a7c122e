"""A row's story as text, for the message of a failed test."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from delegate_check.engine.gate.evidence import Row
from delegate_check.reports.terminal import Terminal


def story_of(row: Row, out: Path | None = None) -> str:
    """With `out`, the folder of the evidence, it ends with the command that replays it."""
    with redirect_stdout(io.StringIO()) as story:
        Terminal().story(row, out)
    return story.getvalue()
