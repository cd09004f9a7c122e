"""What a host subject declares in its `@host` decorator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from delegate_check.engine.catalog.suites import find_backend
from delegate_check.engine.common.backends import WorkKind
from delegate_check.scenarios.subject import Declaration

DEFAULT_BACKEND = "multica"
"""The default of `@host(executors=...)`."""
CHANNEL = find_backend(DEFAULT_BACKEND)
"""The backend that a host imports issues from. Every host's world has it, even with no executor for it."""


@dataclass(frozen=True)
class HostDeclaration(Declaration):
    executors: Mapping[WorkKind, str]
    """For each backend, the key under which the service knows its executor."""
    database: Literal["sqlite", "postgres", "either"]
    lease_seconds: float | None = None
    page_size: int | None = None
    page_cap: int | None = None
    reference_executor: bool = False

    def substitutions(self) -> list[str]:
        if not (self.reference_executor and CHANNEL in self.executors):
            return []
        ours, theirs = CHANNEL.name.title(), self.executors[CHANNEL]
        return [f"delegate-check's {ours} executor stood in for the executor `{theirs}` (reference_executor=True)."]
