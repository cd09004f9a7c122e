"""Adds to and removes from the lists of a YAML file, and leaves every other character where it is.

ruamel.yaml can write a file back too, but it drops or moves the comments around a removed item. So only its parser is
used, to find where each value starts and ends.
"""

import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from delegate_check.scenarios.documents import Location

_Edit = tuple[int, int, str]
"""The start and end of a span of the text, and the text that replaces it."""


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    """The value as plain Python data."""
    children: list["_Node"] = field(default_factory=list)
    """For a list, its items. For a mapping, keys and values in alternation."""
    is_flow: bool = False


def edited(text: str, removals: Collection[Location], additions: Mapping[Location, Sequence[Any]]) -> str:
    """Remove the list items at `removals`, and append `additions` to lists, creating them if needed.

    Keys in the locations are in lower case.
    """
    editor = _Editor(text)
    return _applied(editor.text, list(editor.edits(editor.root, (), removals, additions)))


def without_aliases(text: str) -> str:
    """Return the text with each alias replaced by the value that it stands for."""
    editor = _Editor(text)
    return _applied(editor.text, [(node.start, node.end, _flow(node.value)) for node in editor.aliases])


def _applied(text: str, edits: list[_Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], new]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


class _Editor:
    def __init__(self, text: str) -> None:
        self.text = text if text.endswith("\n") else f"{text}\n"
        self.aliases: list[_Node] = []
        self._anchors: dict[str, _Node] = {}
        self._scalars: list[_Edit] = []
        with warnings.catch_warnings(action="ignore"):
            stream = iter(
                list(YAML(typ="safe", pure=True).parse(self.text))[2:]
            )  # Past the starts of stream and document.
        self.root = self._read(next(stream), stream, 0)
        # In `_masked` every scalar is overwritten with x, so any `#`, `-` or `,` left in it is YAML syntax.
        # `_syntax` is the same with the comments blanked out too.
        self._masked = _applied(self.text, self._scalars)
        self._syntax = re.sub("#.*", lambda comment: " " * len(comment[0]), self._masked)

    def _read(self, event: Any, stream: Iterator[Any], previous_end: int) -> _Node:
        node = _Node(event.start_mark.index, event.end_mark.index, None)
        if isinstance(event, events.AliasEvent):
            node.value = self._anchors[event.anchor].value
            self.aliases.append(node)
            return node
        if event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, events.ScalarEvent):
            node.value = event.value
            if node.start == node.end:  # A value that was left blank. The parser puts it at the next token.
                node.start = node.end = self.text.find(":", previous_end) + 1
            node.end = node.start + len(self.text[node.start : node.end].rstrip())
            start = min(self._next_line(node.start), node.end) if event.style in ("|", ">") else node.start
            self._scalars.append((start, node.end, "x" * (node.end - start)))
            return node
        while not isinstance(inner := next(stream), events.CollectionEndEvent):
            node.children.append(self._read(inner, stream, node.children[-1].end if node.children else node.start))
        values, node.is_flow = [child.value for child in node.children], bool(event.flow_style)
        is_mapping = isinstance(event, events.MappingStartEvent)
        node.value = dict(zip(values[::2], values[1::2], strict=True)) if is_mapping else values
        node.end = inner.end_mark.index if node.is_flow else node.children[-1].end
        return node

    def edits(
        self, node: _Node, at: Location, removals: Collection[Location], additions: Mapping[Location, Sequence[Any]]
    ) -> Iterator[_Edit]:
        """Yield the edits to inner values first, since an outer value may end at the same position."""
        if isinstance(node.value, list):
            kept = [item for index, item in enumerate(node.children) if (*at, index) not in removals]
            for index, item in enumerate(node.children):
                if (*at, index) in removals:
                    yield from self._removed(item, node.is_flow)
                else:
                    yield from self.edits(item, (*at, index), removals, additions)
            yield from self._appended(node, kept, list(additions.get(at, ())))
        elif isinstance(node.value, dict) and node.children:
            missing = {place[-1]: list(items) for place, items in additions.items() if items and place[:-1] == at}
            for key, value in zip(node.children[::2], node.children[1::2], strict=True):
                items = missing.pop(key.value.lower(), None)
                is_empty = not value.children and "#" not in self._masked[value.start : value.end]
                if items and is_empty and not isinstance(value.value, list) and node.is_flow:
                    yield value.start, value.end, f" {_flow(items)}"
                elif items and is_empty and not node.is_flow:
                    yield len(self.text[: value.start].rstrip(" ")), value.end, ""
                    yield self._lines_after(value.end, self._column(key.start) + 2, _block(items))
                else:
                    yield from self.edits(value, (*at, key.value.lower()), removals, additions)
            yield from self._appended(node, node.children, missing)

    def _appended(self, node: _Node, kept: Sequence[_Node], data: list[Any] | dict[Any, Any]) -> Iterator[_Edit]:
        if data and not node.is_flow:
            first = node.children[0].start
            column = self._column(self._syntax.rindex("-", 0, first) if isinstance(data, list) else first)
            yield self._lines_after(node.end, column, _block(data))
        elif data:
            if kept and not self._syntax[kept[-1].end : node.end].lstrip().startswith(","):
                yield kept[-1].end, kept[-1].end, ","
            bracket, text = node.end - 1, _flow(data)[1:-1]
            if self._starts_line(bracket):
                line = bracket - self._column(bracket)
                yield line, line, f"{' ' * (self._column(bracket) + 2)}{text}\n"
            else:
                yield bracket, bracket, f" {text}"

    def _lines_after(self, position: int, column: int, lines: list[str]) -> _Edit:
        """Insert lines below any indented comments that follow, since those belong to the item above them."""
        comments = re.compile(rf"(?: {{{max(column, 1)},}}#.*\n)*").match(self._masked, self._next_line(position))
        assert comments
        return comments.end(), comments.end(), "".join(f"{' ' * column}{line}\n" for line in lines)

    def _removed(self, item: _Node, is_flow: bool) -> Iterator[_Edit]:
        """Remove an item but keep its comments, with a blank line so that they do not attach to the next item."""
        start, end = item.start if is_flow else self._syntax.rindex("-", 0, item.start), item.end
        if comma := is_flow and re.compile(r"(?:\s|#.*\n)*, *").match(self._masked, end):
            end = comma.end()
        indent = " " * self._column(start)
        whole_lines = self._starts_line(start) and not self._syntax[end : self._next_line(end)].strip()
        if whole_lines:
            start, end = start - len(indent), self._next_line(end)
        found = re.compile("#.*").finditer(self._masked, start, end)
        comments = "".join(f"{indent}{comment[0]}\n" for comment in found)
        if not whole_lines:
            yield start, end, comments and f"\n{comments}{indent}"
            return
        is_below_comment = self._masked[self._masked.rfind("\n", 0, start - 1) + 1 : start].lstrip().startswith("#")
        needs_gap = (comments or is_below_comment) and self.text[end : self._next_line(end)].strip()
        yield start, end, f"{comments}\n" if needs_gap else comments

    def _column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def _starts_line(self, position: int) -> bool:
        return not self.text[position - self._column(position) : position].strip()

    def _next_line(self, position: int) -> int:
        return self.text.find("\n", position) + 1 or len(self.text)


def _block(data: Any) -> list[str]:
    """Write the data as lines of block-style YAML."""
    if isinstance(data, list):
        return [f"{' ' if index else '-'} {line}" for item in data for index, line in enumerate(_block(item))]
    if not isinstance(data, dict):
        is_plain = re.fullmatch(r"(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z][\w.-]*", data, re.ASCII | re.I)
        return [data if is_plain else _flow(data)]
    lines = []
    for key, value in data.items():
        inner = _block(value)
        lines += [f"{key}:", *(f"  {line}" for line in inner)] if isinstance(value, list) else [f"{key}: {inner[0]}"]
    return lines


def _flow(data: Any) -> str:
    """Write the data as flow-style YAML. JSON serves, as long as unprintable characters are escaped."""
    text = json.dumps(data, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(data).replace("\x7f", "\\x7f")
