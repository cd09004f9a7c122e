"""Builds the adapter that `delegate-check run` checks. Edit the two marked lines."""

from delegate_check import DelegatedExecutor, World, executor
from delegate_check.references.sandbox import CodexExecutor as Adapter  # 1. Import your adapter.


# Hooks let more claims run: enqueue, worker, follow_up, cancel and forget. See help(executor).
@executor(backend="sandbox")
def subject(world: World) -> DelegatedExecutor:
    """Runs at each start of a simulated process. Only `world.state_dir` outlives a restart."""
    fake = world.sandbox
    # 2. Build it as your application does.
    return Adapter(base_url=fake.url, token=fake.token, state_dir=world.state_dir, workdir=fake.workdir)
