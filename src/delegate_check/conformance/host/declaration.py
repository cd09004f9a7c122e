"""What a host subject says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from delegate_check.engine.common.backends import WorkKind
from delegate_check.scenarios.subject import Declaration


@dataclass(frozen=True)
class HostDeclaration(Declaration):
    executors: Mapping[WorkKind, str]
    """The key of its executor for each backend."""
    database: Literal["sqlite", "postgres", "either"]
    lease_seconds: float | None = None
    page_size: int | None = None
    page_cap: int | None = None
    reference_executor: bool = False
