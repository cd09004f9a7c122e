"""Notices when a task's text was pasted into a command line so that the shell reads it as syntax."""

import re
import shlex
from collections.abc import Iterable

from delegate_check.fakes.sandbox.shell.context import Context
from delegate_check.fakes.sandbox.shell.grammar import Reading, read, walk
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text

_EXPANSION = re.compile(rb"`|\$[\w({]")


def note_leak(context: Context, line: str) -> None:
    if leak := _find_leak(line, context.machine.tasks):
        context.leaked = True
        context.machine.notes.append(leak)


def _find_leak(line: str, tasks: Iterable[str]) -> str | None:
    """A sentence that says what the shell made of the task, if it is not plain data in `line`."""
    risky = [as_bytes(task) for task in tasks if task.strip() and shlex.quote(task) != task]
    if not risky:
        return None
    source = as_bytes(line) + b"\n"
    reading = read(source)
    for node in walk(reading.root):
        if node.type == "command_substitution":
            code = source[node.start_byte : node.end_byte].strip()
            if any(code in task for task in risky):
                return f"The shell ran `{as_text(code)[:60]}`, which is part of the task's text."
    if any(task in source and not _is_data(reading, source.index(task), task) for task in risky):
        return "The task's text is in the command line without enough quoting, so the shell read it as syntax."
    return None


def _is_data(reading: Reading, start: int, task: bytes) -> bool:
    end = start + len(task)
    for document in reading.documents.values():
        if document.start <= start and end <= document.end:
            return document.literal or not _EXPANSION.search(task)
    node = reading.root.descendant_for_byte_range(start, end)
    if node and node.type in ("string", "string_content"):
        return not (b'"' in task or _EXPANSION.search(task))
    return node is not None and node.type in ("raw_string", "ansi_c_string", "comment")
