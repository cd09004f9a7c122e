"""Builds the adapter that `delegate-check run` checks. Edit the two marked lines."""

from delegate_check import DelegatedExecutor, World, executor
from delegate_check.references.multica import MulticaExecutor as Adapter  # 1. Import your adapter.


# If your adapter reads its settings from the environment, name them: env={"MY_URL": "{multica.url}", ...}.
@executor(backend="multica")
def subject(world: World) -> DelegatedExecutor:
    """Runs at each start of a simulated process. Only `world.state_dir` outlives a restart."""
    fake = world.multica  # It also has workspace_slug and project_id.
    # 2. Build it as your application does.
    return Adapter(base_url=fake.url, token=fake.token, workspace_id=fake.workspace_id, agent_id=fake.agent_id)
