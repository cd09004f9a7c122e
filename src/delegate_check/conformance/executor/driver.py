"""An executor in another language, behind a driver."""

from dataclasses import replace
from typing import Any

from delegate_check.engine.catalog.sources import start_once
from delegate_check.engine.catalog.suites import find_backend, folders_with
from delegate_check.scenarios.loading import portable
from delegate_check.scenarios.stage import MAIN, Options
from delegate_check.scenarios.subject import Subject

from .declaration import ExecutorDeclaration
from .decorator import executor

_PROMISES = ("deadline_seconds", "concurrent_dispatch")
DEFAULT_BACKEND = "multica"


def driver_subject(words: list[str], source: str) -> Subject:
    """Its answer to a first `start`, in a world that has every backend, says what `@executor` would."""

    def declared_with(**options: Any) -> Subject:
        subject = executor(**options)(lambda world: None)
        subject.command, subject.source, subject.name = words, source, " ".join(map(portable, words))
        return subject

    probe = declared_with()
    probe.backends = tuple(kind for kind in map(find_backend, folders_with("backend.py")) if not kind.missing)
    declared = start_once(probe, Options(runtime="loopback")).stage.workers[MAIN].started.value["declaration"]
    hooks = dict.fromkeys(declared["hooks"], callable)  # The driver has the hooks themselves.
    promises = {name: declared[name] for name in _PROMISES}
    subject = declared_with(backend=declared["backend"] or DEFAULT_BACKEND, **promises, **hooks)
    subject.declaration = replace(subject.declared(ExecutorDeclaration), checks_settings=declared["checks_settings"])
    return subject
