"""Validates the arguments that all subject decorators share."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from types import SimpleNamespace
from typing import Any

from delegate_check.harness.kernel import current_process
from delegate_check.scenarios.backend import BackendKind, Fake
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.stage import PLACEHOLDER
from delegate_check.scenarios.subject import OwnCheck, Subject


def require_arguments(function: Callable[..., Any], *arguments: str) -> None:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        name = getattr(function, "__name__", "The factory")
        raise BadInput(f"`{name}` must be a function that takes {' and '.join(arguments)}.") from None


def require_deadline(seconds: float) -> float:
    if not isinstance(seconds, int | float) or not 0 < seconds <= 7 * 24 * 3600:
        raise BadInput(f"`deadline_seconds` must be above 0 and at most a week, and it is {seconds!r}.")
    return seconds


def with_env_and_checks(
    subject: Subject, env: Mapping[str, str], checks: Iterable[OwnCheck], also: Sequence[str] = ()
) -> Subject:
    """Validate `env` and `checks`, and set them on the subject. `also` lists further valid placeholders."""
    if argument := {"subagents": "the case", "one_call": None}.get(subject.kind, "the World"):
        require_arguments(subject.factory, argument)
    if not all(isinstance(text, str) for pair in env.items() for text in pair):
        raise BadInput("`env` must map the names of variables to text.")
    require_known_settings(subject, "`env`", env.values(), also)
    subject.env, subject.checks = dict(env), tuple(checks) if isinstance(checks, Iterable) else (checks,)
    for number, check in enumerate(subject.checks):
        if not isinstance(check, OwnCheck):
            raise BadInput(f"`checks` holds {getattr(check, '__name__', check)!r}, which is not a @step or @invariant.")
        if any((other.name, other.is_step) == (check.name, check.is_step) for other in subject.checks[:number]):
            raise BadInput(f"`checks` has two checks named `{check.name}`.")
    return subject


def settings_of(kind: BackendKind[Fake]) -> list[str]:
    """The names of its settings, which only a fake that has been built knows."""
    return list(kind.build(SimpleNamespace(now=lambda: 0.0), Random(0)).settings())


def require_known_settings(subject: Subject, what: str, texts: Iterable[str], also: Sequence[str] = ()) -> None:
    used = [found for value in texts for found in PLACEHOLDER.findall(value)]
    # Each simulated process runs the decorator again, so check only outside the simulation.
    if used and not (subject.missing or current_process()):
        known = ["state_dir", *also]
        for kind in subject.backends:
            keys = [*(["url"] if kind.has_server else []), *settings_of(kind)]
            known += [f"{kind.name}.{key}" for key in keys]
        if unknown := next((placeholder for placeholder in used if placeholder not in known), None):
            raise BadInput(f"{what} uses {{{unknown}}}, which is not a setting.{did_you_mean(unknown, known)}")
