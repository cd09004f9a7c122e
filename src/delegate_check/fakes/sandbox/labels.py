"""Says what a command line would do before it runs, so that a fault can be aimed at it."""

import posixpath
import re

from tree_sitter import Node

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.shell.parser import MAX_SOURCE_BYTES, syntax_tree

_STARTS_A_TURN = re.compile(rb"""(?:^|[\s/'"])(?:codex\s(?:.*\s)?exec|opencode\s(?:.*\s)?run)\b""")
_READERS = {
    *("base64", "cat", "cd", "command", "echo", "exit", "false", "head", "ls", "pgrep", "printf", "pwd"),
    *("sleep", "tail", "test", "true", "wc", "which"),
}


def label_command(line: str, files: MemoryFiles) -> str:
    """`create` if it would start a CLI, directly or from a script file; else `write` or `read`."""
    source = line.encode()[: MAX_SOURCE_BYTES - 1]
    label, ahead = "read", [syntax_tree(source + b"\n")]
    while ahead:
        node = ahead.pop()
        ahead += node.children
        text = source[node.start_byte : node.end_byte]
        if node.type == "file_redirect" and re.match(rb"[\d&]?>>?(?![>&]|\s*/dev/)", text):
            label = "write"
        elif node.type == "command" and _name(node) not in _READERS and not text.startswith(b"kill -0"):
            if _name(node) != "pkill" and any(map(_STARTS_A_TURN.search, [text, *_scripts(node, text, files)])):
                return "create"
            label = "write"
    return label


def _name(command: Node) -> str:
    name = command.child_by_field_name("name")
    return posixpath.basename(((name and name.text) or b"").decode(errors="replace"))


def _scripts(command: Node, text: bytes, files: MemoryFiles) -> list[bytes]:
    if _name(command) in ("chmod", "cp", "mv", "rm"):
        return []
    entries = (files.find(path.decode()) for path in re.findall(rb"/[\w./-]{1,1000}", text))
    return [bytes(entry) for entry in entries if isinstance(entry, bytearray)]
