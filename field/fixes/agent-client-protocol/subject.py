from acp import spawn_agent_process, text_block

from delegate_check import one_call


class Client(list):
    async def session_update(self, update, **_):
        if update.session_update == "agent_message_chunk":
            self.append(update.content.text)


@one_call(backend="cli")
async def subject(world, task):
    async with spawn_agent_process(said := Client(), "opencode", "acp") as (agent, _):
        await agent.initialize(protocol_version=1)
        session = await agent.new_session(cwd=world.cli.workdir, mcp_servers=[])
        reply = await agent.prompt(session_id=session.session_id, prompt=[text_block(task)])
    assert reply.stop_reason == "end_turn", reply
    return "".join(said)
