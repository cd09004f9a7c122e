"""Subjects in another language. A driver's answer to its first `start` says what a decorator would."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.loading import portable
from delegate_check.scenarios.stage import MAIN, Options
from delegate_check.scenarios.subject import Guest, Subject

from ..common.program import Program
from .starting import start_once
from .suites import find_backend, folders_with, suite_module


def driver_subject(command: str, source: str) -> Subject:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"--command `{command}`: {error}.") from None
    if not words:
        raise BadInput("--command is empty.")
    if program := Program.of(words):
        [module] = filter(None, (suite_module(folder, "program") for folder in folders_with("program.py")))
        return replace(module.subject_of(program), source=source)  # type: ignore[no-any-return]
    # Its backend is not known yet, so the first world has them all.
    backends = tuple(kind for kind in map(find_backend, folders_with("backend.py")) if not kind.missing)
    name = " ".join(map(portable, words))
    probe = Subject("driver", print, Guest, (), backends, name=name, source=source, command=words)
    declaration = start_once(probe, Options()).stage.workers[MAIN].started.value
    try:
        subject = declared_subject(declaration)
    except BadInput as error:
        raise BadInput(f"In the result of the driver's `start`: {error}") from None
    subject.command, subject.source, subject.name = words, source, name
    return subject


def kinds() -> dict[str, ModuleType]:
    """Each suite's `driver.py`, by the `kind` that a driver declares."""
    modules = filter(None, (suite_module(folder, "driver") for folder in folders_with("driver.py")))
    return {module.Declared.model_fields["kind"].default: module for module in modules}


def declared_subject(declaration: Mapping[str, Any], spell: Callable[[str], str] = str) -> Subject:
    """`spell` gives an option's name as the user writes it."""
    kind = declaration.get("kind", "executor")
    if not isinstance(kind, str) or kind not in kinds():
        raise BadInput(f"`kind` is one of {', '.join(kinds())}.")
    module = kinds()[kind]
    try:
        declared = module.Declared.model_validate(declaration)
    except ValidationError as error:
        problem = error.errors()[0]
        name = spell(".".join(map(str, problem["loc"]))[:100])
        if problem["type"] == "extra_forbidden":
            known = [spell(field) for field in module.Declared.model_fields]
            raise BadInput(f"`{name}` is not an option.{did_you_mean(name, known)}") from None
        if problem["loc"][0] == "hooks" and problem["type"] == "literal_error":
            given = spell(str(problem["input"])[:100])
            raise BadInput(f"`{given}` is not a hook. Use {spell(problem['ctx']['expected'])}.") from None
        cause = problem["msg"].removeprefix("Value error, ").replace("a valid dictionary", "an object")
        raise BadInput(f"`{name}`: {cause}.") from None
    subject: Subject = module.subject_of(declared)
    return subject
