"""Loads subjects, from Python modules or as drivers in another language, and checks that they start."""

import shlex
from functools import cache

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Violation

from .suites import folders_with, is_installed, suite_module

_DRIVER = "command:"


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
    [suite] = folders_with("driver.py")
    return [vars(suite_module(suite, "driver"))["driver_subject"](words, source)]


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
            raise Violation(f"Its factory {started}{place}.")
        if not stage.subject.command and (problem := stage.subject.guest.misshapen(started.value)):
            raise Violation(problem)


def start_once(subject: Subject, options: Options) -> Run:
    run = run_steps([_Start()], subject, [], options.seed, options)
    if subject.command and run.verdict.status == "error":
        raise RuntimeError(f"{subject.name}: {run.verdict.message}")
    fails_on_import = run.verdict.reason == "unsupported" and run.stage.was_refused_on_import
    if run.verdict.status == "failed" or fails_on_import or (subject.command and run.verdict.status != "passed"):
        raise BadInput(run.verdict.message if subject.command else f"{subject.source}: {run.verdict.message}")
    return run


def require_sound_shape(subject: Subject, options: Options) -> None:
    """Build the subject once, so that a broken factory is one clear message and not a matrix of failures."""
    if not (subject.command or subject.missing) and all(map(is_installed, subject.suites)):
        start_once(subject, options)
