"""Patterns for the names of tests, as users write them, and an index that matches them without trying every test."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

_PARAMETRISED = re.compile(r"(\w+)(\[.*\])", re.DOTALL)
_PYTHON_FILE = re.compile(r"(.*?\.py)(::.*)?", re.DOTALL)
_WORD = re.compile(r"\w+")


def matches(text: str, glob: str) -> bool:
    """`*` and `?` are wildcards. Brackets are literal, since they enclose a test's parameters."""
    return fnmatchcase(text, glob.replace("[", "[[]")) if is_glob(glob) else text == glob


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text


@dataclass(frozen=True)
class Function:
    """A test without its parameters."""

    classname: str
    name: str

    @classmethod
    def of(cls, classname: str, name: str) -> tuple["Function", str]:
        """Split a JUnit case into its function and its parameters, which keep their brackets."""
        found = _PARAMETRISED.fullmatch(name)
        return (cls(classname, found[1]), found[2]) if found else (cls(classname, name), "")

    def pytest_paths(self) -> Iterator[tuple[list[str], list[str]]]:
        """Yield each way to split pytest's `folder.module.Class` into a file path and the nodes within that file."""
        parts = self.classname.split(".")
        for end in range(len(parts), 0, -1):
            yield parts[:end], [*parts[end:], self.name]
            if not parts[end - 1].lstrip("_")[:1].isupper():
                break

    def pytest_names(self) -> Iterator[str]:
        """Yield the node ids of the test, its classes and its file, with any number of the leading folders."""
        for path, nodes in self.pytest_paths():
            for start in range(len(path)):
                file = "/".join(path[start:]) + ".py"
                yield from ("::".join([file, *nodes[:count]]) for count in range(len(nodes) + 1))

    def plain_names(self) -> Iterator[str]:
        """Yield the names for other test runners: the name, the class name or both, with or without packages."""
        yield self.name
        for start in [0, *(separator.end() for separator in re.finditer(r"[./]", self.classname))]:
            scope = self.classname[start:]
            yield from (scope, f"{scope}::{self.name}", f"{scope}.{self.name}")


@dataclass(frozen=True)
class Pattern:
    head: str
    """The part before the parameters."""
    parameters: str
    file: str
    """The file, if the pattern is written like a pytest node id. Otherwise empty."""

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        head, bracket, rest = text.partition("[")
        if not (found := _PYTHON_FILE.fullmatch(head)):
            return cls(head, bracket + rest, "")
        file = found[1].replace("\\", "/").removeprefix("./")
        return cls(file + (found[2] or ""), bracket + rest, file)

    def selects(self, function: Function) -> bool:
        """Whether the pattern matches the function, ignoring parameters."""
        glob = self.head + self.parameters if "[" in function.name + function.classname else self.head
        return any(matches(name, glob) for name in (function.pytest_names() if self.file else function.plain_names()))

    def selected_parameters(self, function: Function, known: Collection[str]) -> list[str]:
        if not self.parameters or "[" in function.name + function.classname:
            return list(known)
        # pytest escapes non-ASCII characters in parameters.
        globs = dict.fromkeys([self.parameters, self.parameters.encode("unicode_escape").decode()])
        if not is_glob(self.parameters):
            return [glob for glob in globs if glob in known]
        return [one for one in known if any(matches(one, glob) for glob in globs)]


class FunctionIndex:
    def __init__(self, functions: Iterable[Function]) -> None:
        self._functions = list(functions)

    def selected_by(self, pattern: Pattern) -> list[Function]:
        """For speed, try only the functions whose names contain all of the pattern's trigrams."""
        head = pattern.file.removesuffix(".py") + pattern.head[len(pattern.file) :]
        rarest = sorted((self._by_trigram.get(one, set()) for one in _trigrams(head)), key=len)
        numbers = sorted(rarest[0].intersection(*rarest[1:])) if rarest else range(len(self._functions))
        return [self._functions[number] for number in numbers if pattern.selects(self._functions[number])]

    @cached_property
    def _by_trigram(self) -> dict[str, set[int]]:
        index = defaultdict(set)
        for number, function in enumerate(self._functions):
            for trigram in _trigrams(f"{function.classname} {function.name}"):
                index[trigram].add(number)
        return index


def _trigrams(text: str) -> set[str]:
    return {word[at : at + 3] for word in _WORD.findall(text) for at in range(len(word) - 2)}
