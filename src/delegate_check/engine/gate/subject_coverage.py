"""`run --coverage`: finds the subject's lines and branches that no claim reached, with coverage.py in each job."""

import ast
import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cache
from glob import escape
from importlib.util import decode_source, find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delegate_check.harness.simulation import environment
from delegate_check.harness.watchdog import watchdog_seconds
from delegate_check.scenarios.documents import BadInput

from .evidence import FileCoverage, Gap

if TYPE_CHECKING:
    from coverage import Coverage

_SLOWDOWN = 5
"""Traced code is slower, so the watchdog waits this many times longer before it reports an endless loop."""
_SOURCE_CHARACTERS = 120


class MeasuredJobs(Executor):
    """Wraps a pool of jobs so that every job runs under coverage.py."""

    def __init__(self, jobs: Executor, files: Mapping[Path, str], folder: str) -> None:
        """`files` maps each file to measure to its name in the report. The data is written to `folder`."""
        self._jobs, self._files, self._folder = jobs, files, folder

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return self._jobs.submit(_measured, self._folder, tuple(self._files), function, *arguments, **named)

    def results(self) -> list[FileCoverage]:
        """Return the coverage of each file that ran. A file that never ran shows up as a gap where it is imported."""
        modules = {part for name in self._files.values() for part in name.removesuffix(".py").split("/")}
        coverage = _coverage(self._folder, tuple(self._files))
        coverage.combine([self._folder])
        ran = {Path(file) for file in coverage.get_data().measured_files() if coverage.get_data().lines(file)}
        report, found = Path(self._folder, "report.json"), []
        for file in filter(ran.__contains__, self._files):
            coverage.json_report([str(file)], outfile=str(report))
            [measured] = json.loads(report.read_bytes())["files"].values()
            source = decode_source(file.read_bytes())
            found.append(_file_coverage(self._files[file], source, measured["functions"]))
            found[-1].inherits = _inherited_classes(source, modules)
        return sorted((one for one in found if one.statements or one.inherits), key=lambda one: one.file)


@contextmanager
def coverage_folder() -> Iterator[str]:
    """Yield a folder for the coverage data. Start the jobs inside this context, so that they inherit its settings."""
    if not find_spec("coverage"):
        raise BadInput("--coverage needs coverage.py: pip install 'delegate-check[coverage]'.")
    patience = {"DELEGATE_CHECK_WATCHDOG_SECONDS": str(watchdog_seconds() * _SLOWDOWN)}
    with environment(patience), tempfile.TemporaryDirectory(prefix="delegate-check-") as folder:
        yield folder


def merge_coverage(files: Iterable[FileCoverage]) -> list[FileCoverage]:
    """Merge the coverage of several runs. A gap remains only if none of the runs reached it."""
    by_code: dict[tuple[str, str], FileCoverage] = {}
    for one in files:
        earlier = by_code.get((one.file, one.digest), one)
        gaps = set(earlier.gaps)
        by_code[one.file, one.digest] = one.model_copy(update={"gaps": [gap for gap in one.gaps if gap in gaps]})
    return [by_code[key] for key in sorted(by_code)]


def _inherited_classes(source: str, measured_modules: set[str]) -> list[str]:
    """Return the base classes that the source imports from third-party libraries."""
    nodes = list(ast.walk(ast.parse(source)))
    imported: dict[str, str | None] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {(one.asname or one.name.split(".")[0]): one.asname and one.name for one in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
    bases = [ast.unparse(base) for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases]
    parts = [base.partition("[")[0].partition(".") for base in bases]
    names = {f"{imported[first] or first}{dot}{rest}" for first, dot, rest in parts if first in imported}
    return sorted(name for name in names if name.split(".")[0] not in measured_modules | sys.stdlib_module_names)


def _measured(folder: str, files: tuple[Path, ...], function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    coverage = _coverage(folder, files)
    coverage.start()
    try:
        return function(*arguments, **named)
    finally:
        coverage.stop()
        coverage.save()


@cache
def _coverage(folder: str, files: tuple[Path, ...]) -> "Coverage":
    from coverage import Coverage

    # Ignore the project's own coverage settings: they are for its tests, and could leave the adapter out.
    include = [escape(str(file)) for file in files]
    coverage = Coverage(f"{folder}/data", data_suffix=True, branch=True, include=include, config_file=False)
    coverage.set_option("run:disable_warnings", ["no-data-collected", "trace-changed", "already-imported"])
    return coverage


def _file_coverage(name: str, source: str, regions: Mapping[str, Any]) -> FileCoverage:
    """Count only code inside functions. Claims do not test what a module does on import."""
    found = FileCoverage(file=name, digest=hashlib.sha256(source.encode()).hexdigest()[:12])
    lines = source.split("\n")
    for function, region in regions.items():
        if not function:
            continue
        statements = sorted([*region["executed_lines"], *region["missing_lines"]])
        previous = {after: before for before, after in pairwise(statements)}
        found.statements += len(statements)
        found.branches += region["summary"]["num_branches"]
        for line, to in [*((line, None) for line in region["missing_lines"]), *region["missing_branches"]]:
            text = lines[line - 1].strip()[:_SOURCE_CHARACTERS]
            found.gaps.append(
                Gap(line=line, to=to and max(to, 0), after=previous.get(line), function=function, source=text)
            )
    found.gaps.sort(key=lambda gap: (gap.line, gap.to is not None, gap.to or 0))
    return found
