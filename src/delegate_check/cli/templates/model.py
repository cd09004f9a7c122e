"""Builds the adapter that `delegate-check run` checks. Edit the two marked lines."""

from delegate_check import DelegatedExecutor, World, executor
from delegate_check.references.child_agent import ChildAgentExecutor as Adapter  # 1. Import your adapter.
from delegate_check.references.subagents import ChatClient


# `worker` works off the turns that dispatch queued. Name your own method, or drop it if you have no queue.
@executor(backend="model", worker=Adapter.work)
def subject(world: World) -> DelegatedExecutor:
    """Runs at each start of a simulated process. Only `world.state_dir` outlives a restart."""
    fake = world.model
    # 2. Build it as your application does.
    return Adapter(ChatClient(f"{fake.url}/v1", fake.token), model="child-model", state_dir=world.state_dir)
