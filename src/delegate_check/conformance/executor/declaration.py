"""What an executor subject says about itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from delegate_check.engine.common.backends import WorkKind
from delegate_check.engine.common.declaring import settings_of
from delegate_check.scenarios.subject import Declaration, Subject
from delegate_check.scenarios.verdicts import NotRun

if TYPE_CHECKING:
    from .styles import Style

Hook = Callable[..., Any]
HOOKS = ("enqueue", "worker", "follow_up", "cancel", "forget")
_REQUIRED_SETTINGS = ("url", "token", "workspace")


@dataclass(frozen=True)
class ExecutorDeclaration(Declaration):
    style: ClassVar["type[Style] | None"] = None
    """Without one, it is learnt from what the subject does."""
    backend: WorkKind | None
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    concurrent_dispatch: bool = False
    at_most_once: bool = False
    dispatch_only: bool = False
    checks_settings: bool = False
    """A driver's promise, in place of `env`."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """What the subject needs in every `request.metadata`."""
    max_task_bytes: int | None = None
    """A longer task cannot be handed to it, since the task is an argument of a program."""
    answer_may_hold_logs: bool = False
    """Its result is all that a program printed, which need only contain the answer."""

    @property
    def may_queue(self) -> bool:
        """For writing scenarios before the subject has run. Verdicts rest on what it is seen to do."""
        return "worker" in self.hooks or "enqueue" in self.hooks or not (self.backend and self.backend.immediate)

    def leaves_out(self, needs: Sequence[str]) -> bool:
        has_server = self.backend is None or self.backend.has_server
        return "one_call" in needs or ("server" in needs and not has_server)

    def lacks(self, need: str, subject: Subject) -> NotRun | None:
        if need == "server" and self.leaves_out([need]):
            return NotRun("not_applicable", "The backend has no server.")
        if need == "token" and self.backend and not any(name.endswith("token") for name in settings_of(self.backend)):
            return NotRun("not_applicable", "The backend has no token to leak.")
        if need == "backend" and not self.backend:
            return NotRun("needs", "It needs a backend: @executor(backend=...).")
        if need == "env" and (self.checks_settings or (subject.is_users_driver and not subject.env)):
            unpromised = NotRun("needs", 'It needs `"checks_settings": true` in the result of `start`.')
            return None if self.checks_settings else unpromised
        if need == "env" and not any(variables_holding(subject, setting) for setting in _REQUIRED_SETTINGS):
            return NotRun("needs", "It needs the variables that configure the adapter: @executor(env={...}).")
        if need in HOOKS and need not in self.hooks:
            return NotRun("needs", f"It needs the `{need}` hook.")
        return None


def variables_holding(subject: Subject, setting: str) -> list[str]:
    """The declared variables that carry the backend's URL, token or workspace."""
    return [name for name, value in subject.env.items() if f"{{{subject.backend}.{setting}" in value]
