from agent_framework_claude import ClaudeAgent

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task):
    async with ClaudeAgent(default_options={"cwd": world.cli.workdir}) as agent:
        return (await agent.run(task)).text
