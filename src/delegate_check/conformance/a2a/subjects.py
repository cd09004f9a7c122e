"""The reference A2A executor as a subject."""

from collections.abc import Callable
from typing import Any

from delegate_check.references.a2a import A2AExecutor
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.world import World

from ..executor.declaration import ExecutorDeclaration, Hook
from ..executor.guest import executor_subject
from .backend import A2A

ENV = {"A2A_URL": "{a2a.url}", "A2A_TOKEN": "{a2a.token}"}
HOOKS: dict[str, Hook] = {
    "cancel": lambda executor, handle: executor.cancel(handle),
    "follow_up": lambda executor, handle, text: executor.follow_up(handle, text),
}


def declare(factory: Callable[..., Any]) -> Subject:
    return executor_subject(factory, ExecutorDeclaration(A2A, HOOKS), ENV, deadline_seconds=180)


@declare
def reference(world: World) -> A2AExecutor | None:
    return A2AExecutor.from_environment()
