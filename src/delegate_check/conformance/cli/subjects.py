"""Correct callers of the protocols that coding agents speak."""

import asyncio
from typing import Any

from delegate_check.references.app_server import Approve, ask_codex
from delegate_check.scenarios.world import World

from ..one_call.decorator import one_call


@one_call(backend="cli", deadline_seconds=7210)
async def app_server(world: World, task: str, session: dict[str, Any], approve: Approve) -> str:
    async with asyncio.timeout(7200):
        return await ask_codex(task, cwd=world.cli.workdir, session=session, approve=approve)
