"""Notices when a task's text was pasted into a command line so that the shell reads it as syntax."""

import re
import shlex
from collections.abc import Iterable

from tree_sitter import Node

from delegate_check.fakes.sandbox.shell.parser import syntax_tree
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text


def find_leak(line: str, tasks: Iterable[str]) -> str | None:
    """A sentence that says what the shell made of the task, if it is not plain data in `line`."""
    risky = [as_bytes(task) for task in tasks if shlex.quote(task) != task and task]
    if not risky:
        return None
    source = as_bytes(line)
    root = syntax_tree(source + b"\n")
    ahead = [root]
    while ahead:
        node = ahead.pop()
        ahead += node.children
        if node.type == "command_substitution":
            code = source[node.start_byte : node.end_byte].strip()
            if any(code in task for task in risky):
                return f"The shell ran `{as_text(code)[:60]}`, which is part of the task's text."
    for task in risky:
        start = source.find(task)
        if start >= 0 and not _is_data(root.descendant_for_byte_range(start, start + len(task)), task):
            return "The task's text is in the command line without enough quoting, so the shell read it as syntax."
    return None


def _is_data(node: Node | None, task: bytes) -> bool:
    if node is None:
        return False
    if node.type in ("string", "string_content"):
        return not re.search(rb'["`]|\$[\w({]', task)
    # A here-document's expansions are nodes of their own, and were looked at above.
    return node.type.startswith("heredoc_") or node.type in ("raw_string", "ansi_c_string", "comment")
