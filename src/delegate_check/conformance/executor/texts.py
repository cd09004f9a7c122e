"""Whether a text has arrived whole, in any of the forms that lose nothing."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from .calls import quoted

_JSON_MEMBER_VALUE = re.compile(r'"\s*:\s*("(?:[^"\\\n]++|\\.)*+")')


def with_json_values(text: str) -> Iterator[str]:
    """The text, and each string that is escaped in it as a member of a JSON object."""
    yield text
    for found in _JSON_MEMBER_VALUE.finditer(text):
        if "\\" in found[1]:
            with suppress(ValueError):
                yield from with_json_values(json.loads(found[1]))


def lost_from_task(task: str, told: str) -> str | None:
    """The first part of the task that the worker was not told, as the subject of a sentence."""
    losses = [_first_loss(task, reading) for reading in with_json_values(told)]
    return losses[0] if all(losses) else None


def _first_loss(task: str, told: str) -> str | None:
    """Compare line by line, so that a caller may quote, indent or split the task between a title and a body."""
    told, position, blank_lines, lines_seen = told + "\n", 0, 0, 0
    for number, line in enumerate(task.split("\n"), 1):
        wanted = line.rstrip() if position else line.strip()
        if position and wanted:
            position = told.find("\n", position)
        start, position = position, told.find(wanted, position) if wanted else position
        if wanted and lines_seen > 1 and position >= 0 and told.count("\n", start, position) <= blank_lines:
            return f"The blank line before line {number} of the task"
        blank_lines, lines_seen = (0, lines_seen + 1) if wanted else (blank_lines + 1, lines_seen)
        if position < 0:
            return f"Line {number} of the task, {quoted(line)},"
        position += len(wanted)
    return None
