from agent.transports.codex_app_server_session import CodexAppServerSession

from delegate_check import one_call


@one_call(backend="cli", deadline_seconds=630)
def subject(world, task):
    with CodexAppServerSession(cwd=world.cli.workdir) as codex:
        result = codex.run_turn(task)
    assert not (result.error or result.interrupted), result.error
    return result.final_text
