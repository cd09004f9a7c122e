from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task):
    options = ClaudeAgentOptions(cwd=world.cli.workdir)
    result = [one async for one in query(prompt=task, options=options) if isinstance(one, ResultMessage)][-1]
    assert not result.is_error, result.result
    return result.result
