"""The reference Multica executor as a subject."""

from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import executor

ENV = {
    "MULTICA_URL": "{multica.url}",
    "MULTICA_TOKEN": "{multica.token}",
    "MULTICA_WORKSPACE_ID": "{multica.workspace_id}",
    "MULTICA_AGENT_ID": "{multica.agent_id}",
}


@executor(backend="multica", env=ENV, deadline_seconds=120)
def reference(world: World) -> MulticaExecutor | None:
    return MulticaExecutor.from_environment()
