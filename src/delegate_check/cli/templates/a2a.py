"""Builds the adapter that `delegate-check run` checks. Edit the two marked lines."""

from delegate_check import DelegatedExecutor, World, executor
from delegate_check.references.a2a import A2AExecutor as Adapter  # 1. Import your adapter.


# If your adapter reads its settings from the environment, name them: env={"MY_URL": "{a2a.url}", ...}.
@executor(backend="a2a")
def subject(world: World) -> DelegatedExecutor:
    """Runs at each start of a simulated process. Only `world.state_dir` outlives a restart."""
    # The agent's card is at the URL + "/.well-known/agent-card.json", and the token is a bearer token.
    return Adapter(base_url=world.a2a.url, token=world.a2a.token)  # 2. Build it as your application does.
