"""The call that `delegate-check run` checks. Edit the two marked lines."""

from typing import Any

from delegate_check import World, one_call
from delegate_check.references.codex_exec import CodexExec  # 1. Import the code that hands a task over.


# `deadline_seconds` is your own time limit. The function may be plain, and may leave `session` out.
@one_call(backend="cli", deadline_seconds=1800)
async def subject(world: World, task: str, session: dict[str, Any]) -> str:
    """Returns the answer, or raises. `codex`, `claude` and `opencode` are fakes here, however they are started."""
    return await CodexExec(world.cli.workdir).ask(task, session)  # 2. Call it as your application does.
