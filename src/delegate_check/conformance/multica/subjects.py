"""The reference Multica executor as a subject."""

from collections.abc import Callable, Mapping
from typing import Any

from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.world import World

from ..executor.declaration import ExecutorDeclaration, Hook
from ..executor.guest import executor_subject
from .backend import MULTICA

ENV = {
    "MULTICA_URL": "{multica.url}",
    "MULTICA_TOKEN": "{multica.token}",
    "MULTICA_WORKSPACE_ID": "{multica.workspace_id}",
    "MULTICA_AGENT_ID": "{multica.agent_id}",
}


def declare(factory: Callable[..., Any], hooks: Mapping[str, Hook] | None = None) -> Subject:
    return executor_subject(factory, ExecutorDeclaration(MULTICA, hooks or {}), ENV, deadline_seconds=120)


@declare
def reference(world: World) -> MulticaExecutor | None:
    return MulticaExecutor.from_environment()
