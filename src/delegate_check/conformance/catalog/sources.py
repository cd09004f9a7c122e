"""Where subjects come from: Python modules, drivers in another language, and the suites' own references."""

import shlex
from dataclasses import replace
from functools import cache
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import load_subjects, portable
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Violation

from ..executor.declaration import ExecutorDeclaration
from .executor import executor
from .suites import find_backend, folders_with, is_installed

_DRIVER = "command:"
_PROMISES = ("backend", "deadline_seconds", "concurrent_dispatch")


def driver_source(command: str) -> str:
    return _DRIVER + command


def find_subjects(source: str) -> list[Subject]:
    if not source.startswith(_DRIVER):
        return load_subjects(source)
    command = source.removeprefix(_DRIVER)
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"--command `{command}`: {error}.") from None
    if not words:
        raise BadInput("--command is empty.")
    return [_driver(words, source)]


def _driver(words: list[str], source: str) -> Subject:
    """Its answer to a first `start`, in a world that has every backend, says what `@executor` would."""

    def declared_with(**options: Any) -> Subject:
        subject = executor(**options)(lambda world: None)
        subject.command, subject.source, subject.name = words, source, " ".join(map(portable, words))
        return subject

    probe = declared_with()
    probe.backends = tuple(kind for kind in map(find_backend, folders_with("backend.py")) if not kind.missing)
    declared = _started(probe, Options(runtime="loopback")).stage.workers[MAIN].started.value["declaration"]
    hooks = dict.fromkeys(declared["hooks"], callable)  # The driver has the hooks themselves.
    subject = declared_with(**{name: declared[name] for name in _PROMISES}, **hooks)
    subject.declaration = replace(subject.declared(ExecutorDeclaration), checks_settings=declared["checks_settings"])
    return subject


@cache
def find_subject(source: str) -> Subject:
    subjects = find_subjects(source)
    if len(subjects) > 1:
        choices = ", ".join(subject.source for subject in subjects)
        raise BadInput(f"{source}: There are several subjects here. Name one: {choices}.")
    return subjects[0]


class _Start(Step):
    step = "start"

    async def run(self, stage: Stage) -> None:
        started = (await stage.worker()).started
        if stage.subject.command and not started.returned:
            raise Violation(f"The driver's `start` {started}")
        if not started.returned:
            place = f", in {started.failure.place}" if started.failure and started.failure.place else ""
            raise Violation(" ".join([f"Its factory {started}{place}.", *stage.trace.escapes]))
        if not stage.subject.command and (problem := stage.subject.guest.misshapen(started.value)):
            raise Violation(problem)


def _started(subject: Subject, options: Options) -> Run:
    run = run_steps([_Start()], subject, [], options.seed, options)
    if subject.command and run.verdict.status == "error":
        raise RuntimeError(f"{subject.name}: {run.verdict.message}")
    if run.verdict.status == "failed" or (subject.command and run.verdict.status != "passed"):
        raise BadInput(run.verdict.message if subject.command else f"{subject.source}: {run.verdict.message}")
    return run


def require_sound_shape(subject: Subject, options: Options) -> None:
    """Build the subject once, so that a broken factory is one clear message and not a matrix of failures."""
    if not (subject.command or subject.missing) and all(map(is_installed, subject.suites)):
        _started(subject, options)
