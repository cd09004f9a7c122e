"""The `@one_call` decorator."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from delegate_check.engine.catalog.suites import find_backend
from delegate_check.engine.common.declaring import require_deadline, with_env_and_checks
from delegate_check.scenarios.backend import Backend
from delegate_check.scenarios.subject import OwnCheck, Subject

from .declaration import OneCallDeclaration
from .guest import OneCallGuest, parameters_of


def one_call(
    *,
    backend: str | Callable[..., Backend],
    env: Mapping[str, str] | None = None,
    deadline_seconds: float | None = None,
    checks: Iterable[OwnCheck] = (),
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a plain or async function `(world, task)` that hands the task over, waits, and returns the answer.

    The answer is text, or anything shaped like a DelegationResult. An exception, or None, means that there is none.
    The function may also name these parameters:
      session: a dict that lasts from one turn of a conversation to the next.
      approve(tool, arguments): gives the person's decision as a bool, and raises if nobody can be asked.

    backend: "cli", "a2a", "multica", "sandbox", "model", or a class that implements Backend.
    env: variables to set before the subject is imported, such as {"MY_URL": "{a2a.url}"}.
    deadline_seconds: the call's time limit. It ends within this whatever happens (an hour, if not given).
    checks: your own steps and invariants.
    """
    kind = find_backend(backend)
    declaration = OneCallDeclaration(kind, has_own_deadline=deadline_seconds is not None)
    seconds = Subject.deadline_seconds if deadline_seconds is None else require_deadline(deadline_seconds)

    def declare(function: Callable[..., Any]) -> Subject:
        parameters_of(function)
        suites = ("one_call", "executor", *kind.suites)
        subject = Subject("one_call", function, OneCallGuest, suites, (kind,), declaration, deadline_seconds=seconds)
        return with_env_and_checks(subject, env or {}, checks)

    return declare
