"""The reference codex and opencode executors as subjects."""

import os

from delegate_check.references.sandbox import CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.executor import SandboxExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import executor

declare = executor(
    backend="sandbox",
    env={"SANDBOX_URL": "{sandbox.url}", "SANDBOX_TOKEN": "{sandbox.token}"},
    deadline_seconds=180,
    follow_up=lambda executor, handle, text: executor.follow_up(handle, text),
    cancel=lambda executor, handle: executor.cancel(handle),
    forget=lambda executor, handle: executor.forget(handle),
)


def build(kind: type[SandboxExecutor], world: World) -> SandboxExecutor:
    url, token = os.environ.get("SANDBOX_URL", ""), os.environ.get("SANDBOX_TOKEN", "")
    return kind(base_url=url, token=token, state_dir=world.state_dir, workdir=world.sandbox.workdir)


@declare
def codex(world: World) -> SandboxExecutor:
    return build(CodexExecutor, world)


@declare
def opencode(world: World) -> SandboxExecutor:
    return build(OpencodeExecutor, world)
