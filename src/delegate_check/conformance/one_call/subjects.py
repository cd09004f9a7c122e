"""Correct one-call subjects: on a coding agent, and on an A2A agent."""

from typing import Any

from delegate_check.contract import DelegationResult
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.codex_exec import CodexExec
from delegate_check.references.one_call import Waiter
from delegate_check.scenarios.world import World

from .decorator import one_call


@one_call(backend="cli", deadline_seconds=1800)
async def codex_exec(world: World, task: str, session: dict[str, Any]) -> str:
    return await CodexExec(world.cli.workdir).ask(task, session)


@one_call(backend="a2a", deadline_seconds=1900)
async def a2a(world: World, task: str, session: dict[str, Any]) -> DelegationResult:
    return await Waiter(A2AExecutor(base_url=world.a2a.url, token=world.a2a.token)).ask(task, session)
