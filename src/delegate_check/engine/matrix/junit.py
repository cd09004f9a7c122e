"""Reads the outcome of each test from a JUnit file. Messages and output are not read, since they may hold secrets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from delegate_check.scenarios.documents import MAX_DEPTH, BadInput, read_bytes

MAX_JUNIT_BYTES = 64 * 1024 * 1024
MAX_ELEMENTS = 1_000_000
MAX_NAME_CHARACTERS = 1000
"""The limit for a class name, and for a test's name without its parameters."""

WORST_LAST = ("passed", "skipped", "xfailed", "error", "failed")
_BY_ELEMENT = {"failure": "failed", "error": "error", "skipped": "skipped"}
# GoogleTest and CTest give the outcome in an attribute.
_BY_STATUS = {"fail": "failed", "failed": "failed", "error": "error"}
_BY_STATUS |= dict.fromkeys(("notrun", "disabled", "skipped"), "skipped")
_COLLECTION_MESSAGES = ("collection failure", "collection skipped")


@dataclass
class JUnitFile:
    outcomes: dict[tuple[str, str], str] = field(default_factory=dict)
    """Keyed by class name and test name. If several cases share both, the worst outcome is kept."""
    uncollected: dict[str, str] = field(default_factory=dict)
    """The outcome of each module that pytest skipped whole or could not import, by its dotted name."""
    is_interrupted: bool = False
    timestamp: str = ""


def read_junit(path: Path) -> JUnitFile:
    content = read_bytes(path, MAX_JUNIT_BYTES)
    reader = _Reader(path)
    try:
        reader.parser.Parse(content.lstrip(), True)
    except expat.ExpatError as error:
        raise BadInput(f"{path}:{error.lineno}: This is not valid XML: {expat.ErrorString(error.code)}.") from None
    except (ValueError, LookupError):
        raise BadInput(f"{path}:1: Its encoding cannot be read. Save the file as UTF-8.") from None
    return reader.file


class _Reader:
    def __init__(self, path: Path) -> None:
        self.file, self._path = JUnitFile(), path
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        # Entities can expand without bound or name other files, and only a DOCTYPE can declare them.
        self.parser.StartDoctypeDeclHandler = lambda *_: self._refuse("A JUnit file has no DOCTYPE.")
        self._open_tags: list[str] = []
        self._elements = 0
        self._case, self._outcome, self._is_module = ("", ""), "passed", False

    def _refuse(self, message: str) -> NoReturn:
        raise BadInput(f"{self._path}:{self.parser.CurrentLineNumber}: {message}")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS or len(self._open_tags) >= MAX_DEPTH:
            self._refuse(f"The file is over the limit of {MAX_ELEMENTS:,} elements or {MAX_DEPTH} levels.")
        if not self._open_tags and tag not in ("testsuites", "testsuite"):
            self._refuse(f"This is not a JUnit file: it starts with <{tag[:80]}>, and not with <testsuites>.")
        if tag == "testsuite":
            self.file.timestamp = self.file.timestamp or attributes.get("timestamp", "")[:19]
        elif tag == "testcase":
            if "testcase" in self._open_tags:
                self._refuse("A <testcase> is inside another.")
            self._case, self._is_module = (attributes.get("classname", ""), attributes.get("name", "")), False
            self._outcome = _BY_STATUS.get(attributes.get("status", "").lower(), "passed")
            if max(len(self._case[0]), len(self._case[1].partition("[")[0])) > MAX_NAME_CHARACTERS:
                self._refuse(f"The name of a test is over the limit of {MAX_NAME_CHARACTERS:,} characters.")
        elif tag in _BY_ELEMENT and self._open_tags[-1] == "testcase":
            outcome = "xfailed" if attributes.get("type") == "pytest.xfail" else _BY_ELEMENT[tag]
            self._outcome = max(self._outcome, outcome, key=WORST_LAST.index)
            self._is_module = attributes.get("message") in _COLLECTION_MESSAGES
        self._open_tags.append(tag)

    def _end(self, tag: str) -> None:
        if self._open_tags.pop() != "testcase":
            return
        if not self._case[1] or self._case == ("pytest", "internal"):
            # pytest leaves the test that Ctrl-C ended without a name, and reports its own crash as a case.
            self.file.is_interrupted = True
        elif self._is_module:
            self.file.uncollected[".".join(filter(None, self._case))] = self._outcome
        else:
            earlier = self.file.outcomes.get(self._case, "passed")
            self.file.outcomes[self._case] = max(earlier, self._outcome, key=WORST_LAST.index)
