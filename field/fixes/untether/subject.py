from pathlib import Path

from untether.runners.codex import build_runner
from untether.utils.paths import set_run_base_dir

from delegate_check import one_call


@one_call(backend="cli")
async def subject(world, task):
    set_run_base_dir(Path(world.cli.workdir))
    done = [event async for event in build_runner({}, Path("untether.toml")).run(task, None)][-1]
    assert done.ok, done.error
    return done.answer
