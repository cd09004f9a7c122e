"""The reference child-agent executor as a subject."""

from functools import partial

from delegate_check.references.child_agent import ChildAgentExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import ExecutorDeclaration, Hook
from ..executor.guest import executor_subject
from .backend import BACKEND

ENV = {"MODEL_URL": "{model.url}/v1", "MODEL_TOKEN": "{model.token}", "MODEL_NAME": "child-model"}
_HOOKS: dict[str, Hook] = {"worker": ChildAgentExecutor.work, "forget": ChildAgentExecutor.forget}


@partial(executor_subject, declaration=ExecutorDeclaration(BACKEND, _HOOKS), env=ENV)
def reference(world: World) -> ChildAgentExecutor | None:
    return ChildAgentExecutor.from_environment(world.state_dir)
