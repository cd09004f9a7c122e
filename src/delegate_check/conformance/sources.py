"""Where subjects come from: Python modules, drivers in another language, and the suites' own references."""

import shlex
from functools import cache

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Violation

from .loading import load_subjects, portable
from .suites import is_installed, part_of

_DRIVER = "command:"


def driver_source(command: str, backend: str = "multica") -> str:
    return f"{_DRIVER}{backend}:{command}"


def find_subjects(source: str) -> list[Subject]:
    if not source.startswith(_DRIVER):
        return load_subjects(source)
    from .executor.drivers import driven_executor

    backend, _, command = source.removeprefix(_DRIVER).partition(":")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"--command `{command}`: {error}.") from None
    if not words:
        raise BadInput("--command is empty.")
    subject = driven_executor(backend, words)
    subject.source, subject.name = source, " ".join(map(portable, words))
    return [subject]


@cache
def find_subject(source: str) -> Subject:
    subjects = find_subjects(source)
    if len(subjects) > 1:
        choices = ", ".join(subject.source for subject in subjects)
        raise BadInput(f"{source}: There are several subjects here. Name one: {choices}.")
    return subjects[0]


def references_of(suite: str) -> list[Subject]:
    module = part_of(suite, "subjects")
    return load_subjects(module.__name__) if module else []


class _Start(Step):
    step = "start"

    async def run(self, stage: Stage) -> None:
        started = (await stage.worker()).started
        if not started.returned:
            place = f", in {started.failure.place}" if started.failure and started.failure.place else ""
            raise Violation(" ".join([f"Its factory {started}{place}.", *stage.trace.escapes]))
        if problem := stage.subject.guest.misshapen(started.value):
            raise Violation(problem)


def require_sound_shape(subject: Subject, options: Options) -> None:
    """Build the subject once, so that a broken factory is one clear message and not a matrix of failures."""
    if not subject.command and all(map(is_installed, subject.suites)) and subject.lacks("start") is None:
        run = run_steps([_Start()], subject, [], options.seed, options)
        if run.status == "failed":
            raise BadInput(f"{subject.source}: {run.message}")
