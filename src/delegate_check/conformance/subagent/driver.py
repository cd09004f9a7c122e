"""A sub-agent runtime in another language, behind a driver."""

from typing import Any, Literal

from pydantic import ConfigDict

from delegate_check.conformance.subagent.declaration import Options
from delegate_check.conformance.subagent.decorator import subagents
from delegate_check.engine.common.driver_declaration import DriverDeclaration
from delegate_check.scenarios.subject import Subject


class Declared(Options, DriverDeclaration):
    """A runtime that starts child agents. docs/reference/subagent-options.md describes its options."""

    model_config = ConfigDict(strict=False)

    kind: Literal["subagents"] = "subagents"
    hooks: list[Literal["failure_code", "transcripts"]] = []
    """The optional methods that the driver answers."""
    can_cancel: bool = False
    """`cancel` stops the parent's run."""


async def _can_be_cancelled(case: object) -> None:
    """Stands for the driver's function, as a Python subject can be cancelled if it is a coroutine."""


def subject_of(declared: Declared) -> Subject:
    options: dict[str, Any] = declared.model_dump(include={"env", *Options.model_fields}, exclude_unset=True)
    options |= dict.fromkeys(declared.hooks, callable)  # The driver has the hooks themselves.
    return subagents(**options)(_can_be_cancelled if declared.can_cancel else lambda case: None)
