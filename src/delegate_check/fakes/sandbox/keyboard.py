"""What becomes of a command on its way into the terminal: the server joins its lines, and bash edits what is typed."""

import re
from collections.abc import Iterable

from delegate_check.fakes.sandbox.shell.grammar import OpenDocument, read, walk
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text
from delegate_check.harness.program_endings import NotModelled

MAX_TYPED_BYTES = 500
_QUOTING = re.compile(r"""(?s)\\.|'[^']*'?|(?<!\S)#[^\n]*|\$\{?!|\[!|(?P<string>"(?:[^"\\]|\\.)*+"?)|(?P<bang>!)""")
_BANG_IN_A_STRING = re.compile(r"""(?s)\\.|\$\{?!|\[!|(?P<bang>!)(?!")""")
_EVENT = re.compile(r"""!(?![\s=(]|$)[^\s:"^$*%;&()|<>]?[^\s:"^$*%;&()|<>-]*""")


def top_level_lines(command: str) -> list[str]:
    """Each piece that bash runs before it reads on, with the comments and here-documents that follow it."""
    if "\n" not in command:
        return [command]
    source = as_bytes(command) + b"\n"
    try:
        reading = read(source)
    except OpenDocument:
        return [command]
    starts, end = [0], 0
    for node in () if reading.root.has_error else reading.root.children:
        if node.type != "comment":
            if node.is_named and b"\n" in reading.shown[end : node.start_byte].replace(b"\\\n", b""):
                starts.append(node.start_byte)
            end = node.end_byte
    return [as_text(source[start:stop]).rstrip() for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def joined(command: str) -> str:
    """The server puts ` ; ` between the lines, unless its own parser, bashlex, gives up on the command."""
    lines = top_level_lines(command)
    if len(lines) == 1:
        return command
    reading = read(as_bytes(command) + b"\n")
    gives_up = any(document.literal for document in reading.documents.values()) or any(
        node.type in ("[[", "$((", "case")
        or (node.type == "list" and node.parent and node.parent.children[0].type == "$(")
        for node in walk(reading.root)
    )
    return command if gives_up else " ; ".join(lines)


def without_tabs(command: str, names: Iterable[str]) -> str:
    """A tab asks for completion. `names` are the files that it could find."""
    if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f]|\t\t", command):
        raise NotModelled(f"what typing {control[0]!r} does to a terminal")
    for word in re.findall(r"""([^\s'"=<>]*)\t""", command):
        if "/" in word or any(name.startswith(word) for name in names):
            raise NotModelled("what a tab completes to in a terminal")
    return command.replace("\t", "")


def history_event(line: str) -> str | None:
    """The first `!word` that bash would look up in its history."""
    if "!" not in line:
        return None
    code = as_text(read(as_bytes(line) + b"\n").shown)
    for token in _QUOTING.finditer(code):
        bangs = _BANG_IN_A_STRING.finditer(code, *token.span()) if token["string"] else [token]
        for bang in bangs:
            if bang["bang"] and (event := _EVENT.match(code, bang.start())):
                return event[0]
    return None
