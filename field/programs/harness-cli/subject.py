from pathlib import Path

from harness import RunSpec, run_async

from delegate_check import one_call


@one_call(backend="cli", deadline_seconds=1810)
async def subject(world, task):
    result = await run_async(RunSpec("opencode", task, Path(world.cli.workdir), model="fake/fake-model"))
    assert result.ok, result.stderr
    return result.stdout
