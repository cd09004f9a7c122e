from simple_acp_client.sdk.client import PyACPAgentOptions, PyACPSDKClient

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task):
    async with PyACPSDKClient(PyACPAgentOptions(cwd=world.cli.workdir, agent_program="claude-agent-acp")) as client:
        await client.query(task)
        result = [message async for message in client.receive_messages()][-1]
    assert not result.is_error, result
    return result.result
