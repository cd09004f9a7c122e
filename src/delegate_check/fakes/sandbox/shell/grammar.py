"""Gets a reading of a command line from tree-sitter-bash that can be trusted.

The grammar is made for editors. It ends a here-document at a mere prefix of the delimiter and loses what shares its
first line, so it is shown each one as a plain redirect, with the body blanked. Offsets stay those of the source.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from delegate_check.harness.program_endings import NotModelled

MAX_SOURCE_BYTES = 2**20
MAX_DOCUMENTS = 20
BLANKS = re.compile(rb"(?:[ \t]|\\\n)*")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*")
_ON_ONE_LINE = {"command", "redirected_statement", "file_redirect", "declaration_command", "variable_assignments"}
_MADE_OF_WORDS = {"command", "compound_statement", "list", "pipeline", "redirected_statement", "subshell"}
_OPENING = re.compile(
    rb"""(?P<operator><<-?)[ \t]*(?P<marker>'[^'\n]+'|"[\w.-]+"|\\?[\w.-]+)(?=[\s;&|<>)])"""
    rb"""(?:[^\n'"\\#]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*+\n""",
    re.DOTALL,
)


class OpenDocument(NotModelled):
    """A here-document lacks its delimiter. A terminal waits for it; what a script does is not modelled."""


@dataclass(frozen=True)
class Document:
    start: int
    end: int
    literal: bool
    """Its delimiter was quoted, so nothing in it is expanded."""
    strip_tabs: bool


@dataclass(frozen=True)
class Reading:
    root: Node
    shown: bytes
    """What the grammar was given."""
    documents: dict[int, Document]
    """By the offset of their `<<`."""

    @cached_property
    def is_sound(self) -> bool:
        """The grammar also passes over an escaped blank, and lets some commands run on into the next line."""
        return not self.root.has_error and all(map(self._skips_nothing, walk(self.root)))

    def _skips_nothing(self, node: Node) -> bool:
        children = node.children
        if not children or node.type in ("string", "heredoc_body"):
            return True
        allowed = BLANKS if node.type in _ON_ONE_LINE else _BLANK_LINES
        start, end = (0, len(self.shown)) if node == self.root else (node.start_byte, node.end_byte)
        starts, ends = [start, *(child.end_byte for child in children)], [*(one.start_byte for one in children), end]
        return all(allowed.fullmatch(self.shown, *gap) for gap in zip(starts, ends, strict=True))


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def syntax_tree(source: bytes) -> Node:
    return Parser(_language()).parse(source).root_node


def walk(root: Node) -> Iterator[Node]:
    """Every node, in the order of the source."""
    ahead = [root]
    while ahead:
        yield (node := ahead.pop())
        ahead += reversed(node.children)


def reprint(root: Node, source: bytes) -> str:
    """A command as bash lists it among its jobs: the same words, with its own spacing."""
    words, ahead = [], [root]
    while ahead:
        node = ahead.pop()
        if node.type in _MADE_OF_WORDS:
            ahead += reversed(node.children)
            continue
        text = source[node.start_byte : node.end_byte].decode(errors="replace")
        if node.type == "file_redirect":
            text = re.sub(r"^(?:1(?=>[^&]))?([\d&]?(?:>>|>|<))\s*(?![&>])", r"\1 ", re.sub(r"^>&", "1>&", text))
        words.append(text if text == ";" else f" {text}")
    return "".join(words).strip()


@lru_cache(maxsize=32)
def read(source: bytes) -> Reading:
    """`source` ends with a line break. A command is read several times, and sent again in every run."""
    if len(source) > MAX_SOURCE_BYTES:
        raise NotModelled(f"a command line of over {MAX_SOURCE_BYTES} bytes")
    # It knows every descriptor but 0, and drops a lone dash before one.
    shown = bytearray(re.sub(rb"(?<=[ \t])-(?=[ \t]+\d[<>])", b"_", re.sub(rb"(?<!\S)0(?=<)", b"1", source)))
    documents: dict[int, Document] = {}
    while len(documents) <= MAX_DOCUMENTS:
        root = syntax_tree(bytes(shown))
        openings = (node.start_byte for node in walk(root) if node.type in ("<<", "<<-"))
        offset = next(openings, None) if b"<<" in shown else None
        if offset is None:
            return Reading(root, bytes(shown), documents)
        document = _blank_document(source, shown, offset)
        if any(other.start == document.start for other in documents.values()):
            raise NotModelled("two here-documents that start on one line")
        documents[offset] = document
    raise NotModelled(f"over {MAX_DOCUMENTS} here-documents in one command line")


def _blank_document(source: bytes, shown: bytearray, offset: int) -> Document:
    if not (opening := _OPENING.match(source, offset)):
        raise NotModelled("the first line of this here-document")
    delimiter, strip_tabs = opening["marker"].strip(b"'\"\\"), opening["operator"] == b"<<-"
    pattern = re.compile(rb"^%b%b$" % (rb"\t*" * strip_tabs, re.escape(delimiter)), re.MULTILINE)
    if not (closing := pattern.search(source, opening.end())):
        raise OpenDocument("a here-document without its delimiter")
    shown[offset : opening.end("operator")] = b"<".ljust(len(opening["operator"]))
    shown[opening.end() : closing.end()] = b" " * (closing.end() - opening.end())
    return Document(opening.end(), closing.start(), delimiter != opening["marker"], strip_tabs)
