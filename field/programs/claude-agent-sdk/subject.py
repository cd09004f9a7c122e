from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task, session):
    options = ClaudeAgentOptions(cwd=world.cli.workdir, resume=session.get("id"), verbatim_prompts=True)
    result = [one async for one in query(prompt=task, options=options) if isinstance(one, ResultMessage)][-1]
    assert not result.is_error, result.result
    session["id"] = result.session_id
    return result.result
