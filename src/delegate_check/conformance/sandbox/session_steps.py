"""The steps about the sandbox's own sessions, which every client of it shares."""

import asyncio
from contextlib import suppress
from typing import Annotated, ClassVar

from pydantic import Field

from delegate_check.fakes.sandbox.api import Refusal
from delegate_check.fakes.sandbox.sessions import Session
from delegate_check.fakes.sandbox.shell_routes import MAX_SESSIONS
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, Violation

from .backend import SANDBOX
from .local import NAME, starts_the_cli_itself
from .model_steps import SandboxStep
from .turns import Turns


class _OtherClients:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.sessions: list[Session] = []
        stage.witnesses.append(self._server_is_used)

    def _server_is_used(self) -> None:
        if starts_the_cli_itself(self.stage):
            raise NotRun("not_applicable", "The subject starts the CLI itself, and uses no sandbox server.")


class _ServerStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = (NAME,)


class OpenSessions(_ServerStep):
    """Other clients open shell sessions, and leave them idle. Past ten, each evicts the idle one used longest ago."""

    step = "sandbox.open-sessions"
    count: Annotated[int, Field(ge=1, le=100, description="How many.")] = MAX_SESSIONS

    async def run(self, stage: Stage) -> None:
        sandbox, others = stage.backend(SANDBOX), stage.part(_OtherClients)
        with suppress(Refusal):
            for _ in range(self.count):
                others.sessions.append(sandbox.shell.open(f"other-client-{len(others.sessions) + 1}"))
        stage.remote(f"other clients open {self.count} shell session(s)")
        await asyncio.sleep(0)


class ExpectSessionsKept(_ServerStep):
    """The sessions of other clients are all still there."""

    step = "sandbox.expect-sessions-kept"

    async def run(self, stage: Stage) -> None:
        if not (sessions := stage.part(_OtherClients).sessions):
            raise NotRun("not_exercised", "No other client had opened a session.")
        if any(session.closed for session in sessions):
            left = len(set(stage.backend(SANDBOX).shell.sessions.values()) - set(sessions))
            raise Violation(f"Another client's session was closed. The subject has {left} of the {MAX_SESSIONS} open.")


class UseSuccessor(_ServerStep):
    """The server is `aiod`, which follows the 1.x server, for each session that opens from now on."""

    step = "sandbox.use-successor"

    async def run(self, stage: Stage) -> None:
        stage.part(_OtherClients)
        stage.backend(SANDBOX).shell.successor = True
        stage.remote("the sandbox server is aiod")


class ExpectRunning(SandboxStep):
    """Nothing has stopped the operation's CLI."""

    step = "sandbox.expect-running"

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        await turns.operations.settle()
        if turns.of(self.operation).state != "running":
            why = "".join(f" {note}" for note in turns.backend.machine.notes[-1:] if "SIGHUP" in note)
            raise Violation(f"The CLI of operation {self.operation} was killed in mid-turn.{why}")
