from openai_codex import AsyncCodex

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task, session):
    async with AsyncCodex() as codex:
        thread = await (codex.thread_resume(session["id"]) if session else codex.thread_start(cwd=world.cli.workdir))
        session["id"] = thread.id
        return (await thread.run(task)).final_response
