"""A codex executor that drops the answer."""

from dataclasses import replace

from delegate_check import executor
from delegate_check.references.sandbox import CodexExecutor


class Mute(CodexExecutor):
    async def collect(self, handle):
        return replace(await super().collect(handle), text="Done.", summary="Done.")


@executor(backend="sandbox")
def subject(world):
    box = world.sandbox
    return Mute(base_url=box.url, token=box.token, state_dir=world.state_dir, workdir=box.workdir)
