"""Finds the subject that a test names, and keeps the confined job that loads and runs it.

In that job, no autouse fixture, frozen clock or module imported by another test can change a verdict.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, TypeVar

from delegate_check.engine.gate.openings import read_openings
from delegate_check.engine.jobs import Jobs
from delegate_check.harness.confinement import inside
from delegate_check.harness.confinement.openings import Openings
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import is_path, split_source
from delegate_check.scenarios.subject import Subject

AnyPath = str | os.PathLike[str]
Texts = Iterable[str] | str
Paths = Iterable[AnyPath] | AnyPath
_Result = TypeVar("_Result")
_MAX_RUNNING = 3


def is_inside_a_job() -> bool:
    """A job imports the test module to get at its subject, and must not then start another job."""
    return inside.RULES_VARIABLE in os.environ


class Caller:
    """The user's module that called us. Relative paths are looked for beside it first."""

    def __init__(self) -> None:
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") in ("delegate_check", __package__):
            frame = frame.f_back
        self._globals = frame.f_globals
        self._folder = Path(self._globals.get("__file__") or ".").absolute().parent

    def located(self, path: AnyPath) -> Path:
        return self._folder / path if (self._folder / path).exists() else Path(path).absolute()

    def all_located(self, paths: Paths) -> list[Path]:
        return [self.located(path) for path in _listed(paths)]

    def job_for(
        self, subject: Subject | AnyPath, pass_env: Texts, allow_write: Paths, allow_connect: Texts
    ) -> "SubjectJob":
        writable = [path and self.located(os.path.expanduser(path)) for path in _listed(allow_write)]
        openings = read_openings(_listed(pass_env), writable, _listed(allow_connect))
        passed_values = tuple(map(os.environ.get, openings.pass_env))
        return _job(self._source(subject), openings, Path.cwd(), passed_values)

    def _source(self, subject: Subject | AnyPath) -> str:
        if isinstance(subject, str | os.PathLike):
            target, name = split_source(os.fspath(subject))
            is_file = is_path(target) or self.located(target).is_file()
            return f"{self.located(target) if is_file else target}{f':{name}' if name else ''}"
        if isinstance(subject, Subject):
            imported = [vars(value) for value in self._globals.values() if isinstance(value, ModuleType)]
            for module in (getattr(subject.factory, "__globals__", {}), *imported, self._globals):
                for name, value in module.items():
                    if value is subject and module.get("__file__"):
                        return f"{Path(module['__file__']).absolute()}:{name}"
        raise BadInput("A subject is a factory that is decorated at the top level of a file, or `file.py:name`.")


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


class SubjectJob(Executor):
    """The job of one subject. Subjects cannot share one, since their modules may have the same names.

    Only the most recently used jobs keep their process.
    """

    _running: ClassVar[dict["SubjectJob", Jobs]] = {}

    def __init__(self, source: str, openings: Openings, folder: Path) -> None:
        self.source, self.openings, self.folder = source, openings, folder
        self._variables, self._import_path = dict(os.environ), list(sys.path)

    def call(self, function: Callable[..., _Result], /, *arguments: Any, **named: Any) -> _Result:
        jobs = self._running[self] = self._running.pop(self) if self in self._running else self._start()
        try:
            result: _Result = jobs.submit(function, *arguments, **named).result()
        except BaseException as error:
            if type(error) is not BadInput:
                self.shutdown()  # After Ctrl-C or a test's timeout the job is still busy.
            raise
        return result

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(self.call(function, *arguments, **named))
        return done

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if jobs := self._running.pop(self, None):
            jobs.shutdown()

    def _start(self) -> Jobs:
        if len(self._running) >= _MAX_RUNNING:
            next(iter(self._running)).shutdown()
        with self._original_environment():
            return Jobs(1, self.openings, fresh=True)

    @contextmanager
    def _original_environment(self) -> Iterator[None]:
        """Restore the variables, import path and folder from when the subject was named, undoing a test's patches."""
        variables, import_path = dict(os.environ), list(sys.path)
        try:
            _set_environment(self._variables, self._import_path)
            with chdir(self.folder):
                yield
        finally:
            _set_environment(variables, import_path)


def _set_environment(variables: Mapping[str, str], import_path: list[str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    sys.path[:] = import_path


@cache
def _job(source: str, openings: Openings, folder: Path, passed_values: tuple[str | None, ...]) -> SubjectJob:
    """`passed_values` is only part of the cache key, since a running job cannot be given new values."""
    return SubjectJob(source, openings, folder)


@atexit.register
def stop_jobs() -> None:
    for job in list(SubjectJob._running):
        job.shutdown()
