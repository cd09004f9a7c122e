"""The reference codex, opencode and Claude Code executors as subjects."""

import os
from functools import partial

from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.executor import SandboxExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import ExecutorDeclaration, Hook
from ..executor.guest import executor_subject
from .backend import SANDBOX

_HOOKS: dict[str, Hook] = {
    "follow_up": lambda executor, handle, text: executor.follow_up(handle, text),
    "cancel": lambda executor, handle: executor.cancel(handle),
    "forget": lambda executor, handle: executor.forget(handle),
}
_ENV = {"SANDBOX_URL": "{sandbox.url}", "SANDBOX_TOKEN": "{sandbox.token}"}
declare = partial(executor_subject, declaration=ExecutorDeclaration(SANDBOX, _HOOKS), env=_ENV, deadline_seconds=180)


def build(kind: type[SandboxExecutor], world: World) -> SandboxExecutor:
    url, token = os.environ.get("SANDBOX_URL", ""), os.environ.get("SANDBOX_TOKEN", "")
    return kind(base_url=url, token=token, state_dir=world.state_dir, workdir=world.sandbox.workdir)


@declare
def codex(world: World) -> SandboxExecutor:
    return build(CodexExecutor, world)


@declare
def opencode(world: World) -> SandboxExecutor:
    return build(OpencodeExecutor, world)


@declare
def claude(world: World) -> SandboxExecutor:
    return build(ClaudeExecutor, world)
