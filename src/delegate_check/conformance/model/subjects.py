"""The reference child-agent executor as a subject."""

from delegate_check.conformance.executor.declaration import executor
from delegate_check.references.child_agent import ChildAgentExecutor
from delegate_check.scenarios.world import World

ENV = {"MODEL_URL": "{model.url}/v1", "MODEL_TOKEN": "{model.token}", "MODEL_NAME": "child-model"}


@executor(backend="model", env=ENV, worker=ChildAgentExecutor.work, forget=ChildAgentExecutor.forget)
def reference(world: World) -> ChildAgentExecutor | None:
    return ChildAgentExecutor.from_environment(world.state_dir)
