from codex_sdk import Codex

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task, session):
    thread = session.setdefault("thread", Codex().start_thread({"working_directory": world.cli.workdir}))
    return (await thread.run(task)).final_response
