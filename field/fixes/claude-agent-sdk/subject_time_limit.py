from anyio import fail_after
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from delegate_check import one_call


@one_call(backend="cli", deadline_seconds=630)
async def subject(world, task):
    with fail_after(600):
        async with ClaudeSDKClient(ClaudeAgentOptions(cwd=world.cli.workdir)) as client:
            await client.query(task)
            result = [one async for one in client.receive_response()][-1]
    assert not result.is_error, result.result
    return result.result
