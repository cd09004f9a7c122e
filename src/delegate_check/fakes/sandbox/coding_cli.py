"""What the fake codex and the fake opencode have in common."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from pathlib import PurePosixPath
from random import Random
from typing import Any

from delegate_check.fakes.sandbox.replies import HttpError
from delegate_check.fakes.sandbox.threads import Threads, Turn
from delegate_check.harness.programs import Files, Invocation
from delegate_check.harness.service import Clock

RETRIES = 5
MODEL_URL = "http://127.0.0.1:18080/v1"


class NoTurn(Exception):
    """The CLI ends before it asks its model. `why` is for the trace, the rest is what the real one does."""

    def __init__(self, why: str, exit_code: int, *, stdout: str = "", stderr: str = "") -> None:
        self.why, self.exit_code, self.stdout, self.stderr = why, exit_code, stdout, stderr


class CodingCli(ABC):
    name: str

    def __init__(self, threads: Threads, clock: Clock, choices: Random) -> None:
        self.threads, self.clock, self.choices = threads, clock, choices

    async def __call__(self, invocation: Invocation) -> int:
        try:
            return await self.run(invocation)
        except NoTurn as ending:
            if ending.why:
                self.threads.refusals.append(
                    f"{self.name} started no turn and exited {ending.exit_code}: {ending.why}."
                )
            invocation.write_stdout(ending.stdout.encode())
            invocation.write_stderr(ending.stderr.encode(errors="replace"))
            return ending.exit_code

    @abstractmethod
    async def run(self, invocation: Invocation) -> int: ...

    async def read_stdin(self, invocation: Invocation) -> str:
        self.threads.waiting_on_stdin += 1
        data = await invocation.read_stdin()
        self.threads.waiting_on_stdin -= 1
        return data.decode(errors="replace")


async def play(turn: Turn, events: Awaitable[int]) -> int:
    """Runs a turn to its exit code, and records how it ended if the CLI did not."""
    try:
        return await events
    except asyncio.CancelledError:
        turn.state = "killed"
        raise
    finally:
        if turn.state == "running":
            turn.state = "failed"


def print_event(invocation: Invocation, event: dict[str, Any]) -> None:
    """Both CLIs leave U+2028, U+2029 and U+0085 unescaped, and so does this."""
    line = json.dumps(event, ensure_ascii=False, separators=(",", ":")) + "\n"
    invocation.write_stdout(line.encode(errors="replace"))


def error_body(error: HttpError) -> str:
    return json.dumps({"error": {"message": error.message, "type": "scripted_error", "code": None}})


def inside_git(files: Files, directory: str) -> bool:
    path = PurePosixPath(directory)
    return any(files.exists(str(folder / ".git")) for folder in (path, *path.parents))
