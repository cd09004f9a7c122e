"""Correct callers of the protocols that coding agents speak."""

import asyncio
from importlib.util import find_spec
from typing import Any

from delegate_check.references.app_server import Approve, ask_codex
from delegate_check.scenarios.world import World

from ..one_call.decorator import one_call


@one_call(backend="cli", deadline_seconds=7210)
async def app_server(world: World, task: str, session: dict[str, Any], approve: Approve) -> str:
    async with asyncio.timeout(7200):
        return await ask_codex(task, cwd=world.cli.workdir, session=session, approve=approve)


async def _ask_over_acp(name: str, world: World, task: str, **options: Any) -> str:
    from delegate_check.references import acp  # The SDK is slow to import.

    return await acp.ask_agent(getattr(acp, name), task, cwd=world.cli.workdir, **options)


if find_spec("acp"):  # The `acp` extra.

    @one_call(backend="cli", deadline_seconds=7210)
    async def opencode_acp(world: World, task: str, session: dict[str, Any], approve: Approve) -> str:
        return await _ask_over_acp("OPENCODE", world, task, session=session, approve=approve)

    @one_call(backend="cli", deadline_seconds=7210)
    async def codex_acp(world: World, task: str, session: dict[str, Any], approve: Approve) -> str:
        return await _ask_over_acp("CODEX", world, task, session=session, approve=approve)

    @one_call(backend="cli", deadline_seconds=7210)
    async def claude_acp(world: World, task: str, session: dict[str, Any], approve: Approve) -> str:
        return await _ask_over_acp("CLAUDE", world, task, session=session, approve=approve)
