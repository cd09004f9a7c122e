"""Where subjects come from: Python modules, Node modules, and drivers in any language."""

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import is_node_source, load_subjects
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject

from .drivers import driver_subject
from .node import node_subjects
from .starting import start_once
from .suites import is_installed

_DRIVER = "command:"


def driver_source(command: str) -> str:
    return _DRIVER + command


def find_subjects(source: str) -> list[Subject]:
    if source.startswith(_DRIVER):
        return [driver_subject(source.removeprefix(_DRIVER), source)]
    return node_subjects(source) if is_node_source(source) else load_subjects(source)


def find_subject(source: str) -> Subject:
    subjects = find_subjects(source)
    if len(subjects) > 1:
        choices = ", ".join(subject.source for subject in subjects)
        raise BadInput(f"{source}: There are several subjects here. Name one: {choices}.")
    return subjects[0]


def require_sound_shape(subject: Subject, options: Options) -> None:
    """A user's driver was started as it was found, but without the variables that it declares."""
    was_started = subject.is_users_driver and not (subject.env or subject.worker_module)
    if not (was_started or subject.missing) and all(map(is_installed, subject.suites)):
        start_once(subject, options)
