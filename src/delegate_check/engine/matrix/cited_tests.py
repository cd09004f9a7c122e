"""Looks up, in the JUnit files, the tests that a row of the user's matrix cites."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from delegate_check.scenarios.documents import BadInput, did_you_mean, read_bytes

from .junit import JUnitFile
from .patterns import Function, FunctionIndex, Pattern, is_glob, matches
from .results import Citation, Finding, Outcome

_STATUSES: Mapping[str, Outcome] = {"passed": "passed", "failed": "failed", "error": "failed"}
_MAX_SUGGESTIONS_TRIED = 5000


class CitedTests:
    def __init__(self, files: Mapping[str, JUnitFile], folders: Sequence[Path]) -> None:
        """`files` is keyed by label. Test sources are looked for in `folders`, to find tests that a run left out."""
        self._files, self._folders = files, folders
        self._outcomes: dict[Function, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
        for label, file in files.items():
            for (classname, name), outcome in file.outcomes.items():
                function, parameters = Function.of(classname, name)
                is_cut_short = file.is_interrupted and outcome == "passed"
                self._outcomes[function][parameters].append((label, "interrupted" if is_cut_short else outcome))
        self._index = FunctionIndex(self._outcomes)
        self.cite = cache(self._cite)
        self._defined_in = cache(lambda path, module: FunctionIndex(_functions_in(path, module)))

    def _cite(self, name: str) -> Citation:
        """Collect every test that `name` matches. Raises BadInput if none does."""
        pattern = Pattern.parse(name)
        functions = self._index.selected_by(pattern)
        modules = self._modules(pattern, functions)
        if not functions and (shorter := self._without_leading_folders(pattern)):
            pattern, functions = shorter, self._index.selected_by(shorter)
            modules = {_dotted(shorter.file): path for path in modules.values()}
        findings = [
            self._finding(_display_name(function, pattern) + parameters, self._outcomes[function][parameters])
            for function in functions
            for parameters in pattern.selected_parameters(function, self._outcomes[function])
        ]
        findings += self._uncollected(pattern, has_run=bool(functions))
        # A run with -k, -m or -x does not report the tests that it left out. A glob must not pass without them.
        absent = "It is in no JUnit file that was given." if self._files else "No JUnit file was given."
        written = [
            one for module, path in modules.items() for one in self._defined_in(path, module).selected_by(pattern)
        ]
        if functions or not findings:
            left_out = [_display_name(one, pattern) for one in written if one not in self._outcomes]
            findings += [Finding(kind="test", name=one, status="not_run", message=absent) for one in left_out]
        if not findings:
            is_incomplete = any(file.is_interrupted for file in self._files.values()) or not self._files
            # An inherited or generated test has no `def` in the source, but its name still appears there.
            last = pattern.head.rpartition("::")[2]
            is_named = any(matches(word, last) for path in modules.values() for word in _words_in(path))
            if functions or not is_incomplete or (modules and not is_named):
                raise BadInput(f"`{name}` matches no test.{self._suggestion(name, pattern, functions, modules)}")
            findings = [Finding(kind="test", name=name, status="not_run", message=absent)]
        return Citation(kind="test", name=name, findings=findings)

    def _finding(self, name: str, outcomes: Sequence[tuple[str, str]]) -> Finding:
        findings = [
            Finding(
                kind="test",
                name=name,
                status=_STATUSES.get(outcome, "not_run"),
                reason="" if outcome in ("passed", "failed") else outcome,
                source=label,
            )
            for label, outcome in outcomes
        ]
        return max(findings, key=lambda finding: finding.weight)

    def _uncollected(self, pattern: Pattern, has_run: bool) -> Iterator[Finding]:
        """Report a module that failed to load, or was skipped whole, in place of the tests that it contains."""
        for label, file in self._files.items():
            for module, outcome in file.uncollected.items() if pattern.file else ():
                is_made_up_for = outcome == "skipped" and has_run and not is_glob(pattern.file)
                if not is_made_up_for and Pattern.parse(pattern.file).selects(Function(module, "")):
                    yield self._finding(f"{module.replace('.', '/')}.py", [(label, outcome)])

    def _modules(self, pattern: Pattern, functions: Sequence[Function]) -> dict[str, Path]:
        """Return the source files that the pattern refers to and that exist here, by dotted module name."""
        if not pattern.file:
            return {}
        names = dict.fromkeys(".".join(_module_of(function)) for function in functions)
        found = {name: self._find(f"{name.replace('.', '/')}.py") for name in names}
        found = found or {_dotted(pattern.file): self._find(pattern.file)}
        return {name: path for name, path in found.items() if path}

    def _find(self, file: str) -> Path | None:
        places = (folder / below / file for folder in self._folders for below in ("", "tests"))
        return next(filter(_is_file, places), None)

    def _without_leading_folders(self, pattern: Pattern) -> Pattern | None:
        """pytest names tests relative to its root folder, so try the pattern without its leading folders."""
        path, parts = self._find(pattern.file) if pattern.file else None, pattern.file.split("/")
        for start in range(1, len(parts)) if path else ():
            file = "/".join(parts[start:])
            shorter = Pattern(file + pattern.head[len(pattern.file) :], pattern.parameters, file)
            found = self._index.selected_by(shorter)
            is_whole_name = found and all(".".join(_module_of(one)) == _dotted(file) for one in found)
            if is_whole_name and self._find(file) in (None, path):
                return shorter
        return None

    def _suggestion(self, name: str, pattern: Pattern, functions: list[Function], modules: Mapping[str, Path]) -> str:
        if functions:
            known = [pattern.head + parameters for function in functions for parameters in self._outcomes[function]]
        else:
            nearby = self._index.selected_by(Pattern.parse(pattern.file)) if pattern.file else []
            nearby += [one for module, path in modules.items() for one in _functions_in(path, module)]
            last = pattern.head.rpartition("::")[2]
            if same_name := [one for one in nearby or self._outcomes if matches(one.name, last)]:
                return f" Did you mean `{_display_name(same_name[0], pattern)}`?"
            known = [_display_name(one, pattern) for one in nearby or self._outcomes]
            known += [] if "::" in name or pattern.file else [one.name for one in self._outcomes]
        # Fuzzy matching is slow, so try only the names that share the most trigrams with this one.
        pieces = {name[at : at + 3] for at in range(min(len(name), 200))}
        known.sort(key=lambda one: -sum(piece in one for piece in pieces))
        return did_you_mean(name, known[:_MAX_SUGGESTIONS_TRIED])


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long for a file.
        return False


def _dotted(file: str) -> str:
    return file.removesuffix(".py").replace("/", ".")


def _module_of(function: Function) -> list[str]:
    return [*function.pytest_paths()][-1][0]


def _display_name(function: Function, pattern: Pattern) -> str:
    if not pattern.file:
        return "::".join(filter(None, [function.classname, function.name]))
    path, nodes = [*function.pytest_paths()][-1]
    return "::".join(["/".join(path) + ".py", *nodes])


def _words_in(path: Path) -> list[str]:
    return re.findall(r"\w+", read_bytes(path).decode(errors="replace"))


def _functions_in(path: Path, module: str) -> list[Function]:
    """Return the tests that pytest would collect by default, as far as parsing the file can tell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_functions_under(ast.parse(read_bytes(path)).body, module))
    except (BadInput, SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _functions_under(body: Sequence[ast.stmt], classname: str) -> Iterator[Function]:
    if any(isinstance(node, ast.Assign) and ast.unparse(node) == "__test__ = False" for node in body):
        return
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            yield from _functions_under(node.body, f"{classname}.{node.name}")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            decorators = [ast.unparse(one).partition("(")[0] for one in node.decorator_list]
            if not any(one.endswith("fixture") for one in decorators):
                yield Function(classname, node.name)
