"""An executor in another language, behind a driver."""

from dataclasses import replace
from typing import Any, Literal

from delegate_check.engine.common.driver_declaration import DeadlineSeconds, DriverDeclaration
from delegate_check.scenarios.subject import Subject

from .declaration import ExecutorDeclaration
from .decorator import executor

_OPTIONS = {"backend", "env", "deadline_seconds", "concurrent_dispatch", "at_most_once", "dispatch_only", "metadata"}


class Declared(DriverDeclaration):
    """An adapter with `dispatch`, `status` and `collect`."""

    kind: Literal["executor"] = "executor"
    backend: str | None = "multica"
    """What the adapter delegates to, such as multica, a2a, sandbox, cli or model."""
    deadline_seconds: DeadlineSeconds = 3600
    concurrent_dispatch: bool = False
    """Two overlapping dispatches of one operation make one work item."""
    at_most_once: bool = False
    """After an unknown outcome the adapter may refuse for good, and never creates again."""
    dispatch_only: bool = False
    """There is no `status` or `collect`, on purpose."""
    metadata: dict[str, Any] = {}
    """What the adapter needs in `request.metadata`. Text may hold settings, as in `env`."""
    checks_settings: bool = False
    """If url, token or the workspace is empty in the world, `start` gives an error and sends nothing."""
    hooks: list[Literal["cancel", "follow_up", "forget", "enqueue", "worker"]] = []
    """The first three are methods. The driver runs `enqueue` at the end of `dispatch`, and `worker` all along."""
    built: bool = True
    """False if this process lacks the variables of `env`, and so has no adapter."""
    lacks: list[Literal["dispatch", "status", "collect"]] = []
    """The methods that the adapter does not have."""


def subject_of(declared: Declared) -> Subject:
    options: dict[str, Any] = declared.model_dump(include=_OPTIONS)
    options |= dict.fromkeys(declared.hooks, callable)  # The driver has the hooks themselves.
    if declared.backend == "":  # As a driver in Go leaves it out.
        options["backend"] = Declared.model_fields["backend"].default
    subject = executor(**options)(lambda world: None)
    subject.declaration = replace(subject.declared(ExecutorDeclaration), checks_settings=declared.checks_settings)
    return subject
