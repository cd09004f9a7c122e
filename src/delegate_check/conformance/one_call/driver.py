"""A one-call subject in another language, behind a driver."""

from typing import Literal

from delegate_check.engine.common.driver_declaration import DeadlineSeconds, DriverDeclaration
from delegate_check.scenarios.subject import Subject

from .decorator import one_call


class Declared(DriverDeclaration):
    """A function that hands over a task, waits, and returns the answer."""

    kind: Literal["one_call"] = "one_call"
    backend: str
    """What it delegates to, such as cli, a2a, multica, sandbox or model."""
    deadline_seconds: DeadlineSeconds | None = None
    parameters: list[Literal["session", "approve"]] = []
    """As in the result of `describe`."""
    can_cancel: bool = False
    """As in the result of `describe`."""


def subject_of(declared: Declared) -> Subject:
    declare = one_call(backend=declared.backend, env=declared.env, deadline_seconds=declared.deadline_seconds)
    return declare(lambda world, task: None)
