"""The `@executor` decorator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from types import SimpleNamespace
from typing import Any

from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.stage import PLACEHOLDER
from delegate_check.scenarios.subject import BuildFake, Subject
from delegate_check.scenarios.verdicts import NotRun

from ..suites import MissingExtra, folders_with, part_of
from .guest import ExecutorGuest

Hook = Callable[..., Any]
HOOKS = ("enqueue", "worker", "follow_up", "cancel", "forget")
_PORT = ("handle", "label", "settings", "work_items", "progress", "finish", "fail", "delete")
_REQUIRED_SETTINGS = ("url", "token", "workspace")


@dataclass(frozen=True)
class ExecutorOptions:
    hooks: Mapping[str, Hook]
    concurrent_dispatch: bool = False


def executor(
    *,
    backend: str | BuildFake | None = None,
    env: Mapping[str, str] | None = None,
    deadline_seconds: float = 3600.0,
    concurrent_dispatch: bool = False,
    enqueue: Hook | None = None,
    worker: Hook | None = None,
    follow_up: Hook | None = None,
    cancel: Hook | None = None,
    forget: Hook | None = None,
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a factory that takes a World and builds a DelegatedExecutor.

    backend: "multica", "sandbox", "model", or a class that implements Backend.
    env: variables to set before the factory runs, such as {"MY_URL": "{multica.url}"}.
    deadline_seconds: every call ends within this, even if the backend never answers.
    concurrent_dispatch: a promise that two overlapping dispatches of one operation make one work item.
    enqueue(executor, handle): what the host calls once it has stored the handle.
    worker(executor): works off queued turns. It runs in the background, and again whenever it returns.
    follow_up(executor, handle, text): continues the session, and gives the new turn's handle.
    cancel(executor, handle): stops the turn.
    forget(executor, handle): drops the adapter's own record of the work.
    """
    given = dict(zip(HOOKS, (enqueue, worker, follow_up, cancel, forget), strict=True))
    hooks = {name: hook for name, hook in given.items() if hook is not None}
    for name, hook in hooks.items():
        if not callable(hook):
            raise BadInput(f"`{name}` must be a function, and it is {hook!r}.")
    if not isinstance(deadline_seconds, int | float) or not 0 < deadline_seconds <= 7 * 24 * 3600:
        raise BadInput(f"`deadline_seconds` must be above 0 and at most a week, and it is {deadline_seconds!r}.")

    def declare(factory: Callable[..., Any]) -> Subject:
        require_arguments(factory, "the World")
        subject = _subject(factory, backend, ExecutorOptions(hooks, concurrent_dispatch))
        subject.env, subject.deadline_seconds = checked_env(env or {}, subject), deadline_seconds
        return subject

    return declare


def require_arguments(factory: Callable[..., Any], *arguments: str) -> None:
    try:
        inspect.signature(factory).bind(*arguments)
    except TypeError:
        name = getattr(factory, "__name__", "The factory")
        raise BadInput(f"`{name}` must be a function that takes {' and '.join(arguments)}.") from None


def checked_env(env: Mapping[str, str], subject: Subject, also: Sequence[str] = ()) -> dict[str, str]:
    if not all(isinstance(text, str) for pair in env.items() for text in pair):
        raise BadInput("`env` maps the names of variables to text.")
    used = [found for value in env.values() for found in PLACEHOLDER.findall(value)]
    if used and subject.lacks("start") is None:
        clock = SimpleNamespace(now=float)
        known = ["state_dir", *also] + [
            f"{name}.{key}"
            for name, build in subject.backends.items()
            for key in ("url", *build(clock, Random(0)).settings())
        ]
        for placeholder in used:
            if placeholder not in known:
                raise BadInput(f"`env` uses {{{placeholder}}}, which is no setting.{did_you_mean(placeholder, known)}")
    return dict(env)


def variables_holding(subject: Subject, setting: str) -> list[str]:
    """The declared variables that carry the backend's URL, token or workspace."""
    return [name for name, value in subject.env.items() if f"{{{subject.backend}.{setting}" in value]


def _subject(factory: Callable[..., Any], backend: str | BuildFake | None, options: ExecutorOptions) -> Subject:
    subject = Subject("executor", factory, ExecutorGuest, ("executor",), options=options)
    missing = None
    if isinstance(backend, str):
        name, known = backend.lower(), folders_with("backend.py")
        if name not in known:
            hint = did_you_mean(name, known) or f" Use one of {', '.join(known)}, or your own class."
            raise BadInput(f"Unknown backend `{backend}`.{hint}")
        subject.suites += (name,) if name in folders_with("suite.py") else ()
        try:
            subject.backends = getattr(part_of(name, "backend"), "BACKENDS")  # noqa: B009
        except MissingExtra as extra:
            missing = NotRun("needs", str(extra))
    elif backend is not None:
        if lacking := [member for member in ("name", *_PORT) if not hasattr(backend, member)]:
            raise BadInput(f"A backend is a name, or a class that implements Backend. This lacks {', '.join(lacking)}.")
        subject.backends = {getattr(backend, "name"): backend}  # noqa: B009
    subject.lacks = partial(_lacks, subject, missing)
    return subject


def _lacks(subject: Subject, missing_extra: NotRun | None, need: str) -> NotRun | None:
    if missing_extra:
        return missing_extra
    if need == "backend" and not subject.backends:
        return NotRun("needs", "It needs a backend: @executor(backend=...).")
    if need == "env" and not any(variables_holding(subject, setting) for setting in _REQUIRED_SETTINGS):
        return NotRun("needs", "It needs the variables that configure the adapter: @executor(env={...}).")
    if need in HOOKS and need not in subject.options.hooks:
        return NotRun("needs", f"It needs the `{need}` hook.")
    return None
