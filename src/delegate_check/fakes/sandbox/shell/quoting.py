"""What backslashes mean, in each of the places where bash reads them differently."""

import re
from collections.abc import Iterator

from delegate_check.fakes.sandbox.shell.tree import Text
from delegate_check.harness.program_endings import NotModelled

_C_ESCAPES = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read_unquoted(source: str) -> Iterator[Text]:
    for escaped, plain in re.findall(r"(?s)\\(.)|([^\\]+)", source):
        if re.search(r"""[ \t\n'"`<>|&;()]|\$[\w({]""", plain):
            raise NotModelled(f"the shell syntax `{source.strip()[:60]}`")
        if escaped != "\n":
            yield Text(escaped or plain, quoted=bool(escaped))


def read_in_quotes(source: str, escapable: str) -> Text:
    """Text between double quotes or in a here-document, in which the grammar found no expansion."""

    def read(match: re.Match[str]) -> str:
        if match[1] is None:
            raise NotModelled(f"the shell syntax `{source[match.start() :][:60]}`")
        return "" if match[1] == "\n" else match[1] if match[1] in escapable else match[0]

    return Text(re.sub(r"\\(.)|`|\$[\w({\[?!$#@*-]", read, source, flags=re.DOTALL | re.ASCII), quoted=True)


def read_ansi_c(source: str) -> str:
    """The inside of `$'...'`."""
    return read_escapes(source, octal="[0-7]{1,3}", literal="'\"?")


def read_escapes(source: str, *, octal: str, literal: str = "", dash: bool = False) -> str:
    """`octal` is the pattern of a character's code, and `literal` lists what else loses its backslash."""

    def read(match: re.Match[str]) -> str:
        if match[1] and 0 < int(match[1], 8) < 128:
            return chr(int(match[1], 8))
        if match[1] or match[2] in ("c" if dash else "cuUxE"):
            raise NotModelled(f"the shell escape `{match[0]}`")
        return match[2] if match[2] in literal else _C_ESCAPES.get(match[2], match[0])

    return re.sub(rf"(?s)\\(?:({octal})|(.))", read, source)
