from pathlib import Path

from heru import get_engine

from delegate_check import one_call


@one_call(backend="cli")
def subject(world, task):
    engine = get_engine("opencode")
    result = engine.run(task, Path(world.cli.workdir), model="fake/fake-model")
    assert result.exit_code == 0, engine.transcript_error_text(result)
    return engine.transcript_assistant_text(result)
