from clink import get_registry
from clink.agents import create_agent

from delegate_check import one_call


@one_call(backend="cli", deadline_seconds=1810)
async def subject(world, task):
    client = get_registry().get_client("codex").model_copy(update={"working_dir": world.cli.workdir})
    output = await create_agent(client).run(role=client.get_role("default"), prompt=task, files=[], images=[])
    return output.parsed.content  # Its own MCP tool reports this as a success.
