"""Says what a command line would do before it runs, so that a fault can be aimed at it."""

import posixpath
import re

from tree_sitter import Node

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.shell.grammar import read, walk
from delegate_check.harness.program_endings import NotModelled

_STARTS_A_TURN = re.compile(
    rb"""(?:^|[\s/'"])(?:codex\s(?:.*\s)?exec|opencode\s(?:.*\s)?run|claude\s(?:.*\s)?(?:-p|--print|--output-format))\b"""
)
_READERS = {
    *("base64", "cat", "cd", "command", "echo", "exit", "false", "head", "ls", "pgrep", "printf", "pwd"),
    *("sleep", "tail", "test", "true", "wc", "which"),
}


def label_command(line: str, files: MemoryFiles) -> str:
    """`create` if it would start a CLI, directly or from a script file; else `write` or `read`."""
    label, source = "read", line.encode() + b"\n"
    try:
        reading = read(source)
    except NotModelled:
        return "write"
    # A script may be written by a here-document, and run by the same line.
    written = [source[document.start : document.end] for document in reading.documents.values()]
    for node in walk(reading.root):
        text = source[node.start_byte : node.end_byte]
        if node.type == "file_redirect" and re.match(rb"[\d&]?>>?(?![>&]|\s*/dev/)", text):
            label = "write"
        elif node.type == "command" and _name(node) not in _READERS and not text.startswith(b"kill -0"):
            if _name(node) != "pkill" and any(
                map(_STARTS_A_TURN.search, [text, *_scripts(node, text, files, written)])
            ):
                return "create"
            label = "write"
    return label


def _name(command: Node) -> str:
    name = command.child_by_field_name("name")
    return posixpath.basename(((name and name.text) or b"").decode(errors="replace"))


def _scripts(command: Node, text: bytes, files: MemoryFiles, written: list[bytes]) -> list[bytes]:
    if _name(command) in ("chmod", "cp", "mkdir", "mv", "rm"):
        return []
    entries = (files.find(path.decode()) for path in re.findall(rb"/[\w./-]{1,1000}", text))
    return [*written, *(bytes(entry) for entry in entries if isinstance(entry, bytearray))]
