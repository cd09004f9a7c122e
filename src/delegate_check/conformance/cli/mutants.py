"""The app-server reference, each with one behaviour of its connection overridden."""

import asyncio
from contextlib import suppress

from delegate_check.engine.common.suites import Mutant, Mutants
from delegate_check.references import app_server
from delegate_check.references.app_server import Approve, CodexError, Connection, Json
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.world import World

from ..one_call.decorator import one_call


def _plant(flaw: type[Connection]) -> Subject:
    async def call(world: World, task: str, approve: Approve) -> str:
        connection = await flaw.open(app_server.COMMAND, world.cli.workdir, approve)
        try:
            return await asyncio.wait_for(app_server.converse(connection, task, {}), 1800)
        finally:
            await connection.close()

    return one_call(backend="cli", deadline_seconds=1810)(call)


@one_call(backend="cli", deadline_seconds=1810)
async def forgets_the_thread_with_its_agent(world: World, task: str, session: Json) -> str:
    if "connection" not in session or session["connection"]._reader.done():
        session.clear()
        session["connection"] = await Connection.open(app_server.COMMAND, world.cli.workdir, lambda *_: False)
    return await asyncio.wait_for(app_server.converse(session["connection"], task, session), 1800)


@one_call(backend="cli", deadline_seconds=1810)
async def starts_anew_if_resuming_fails(world: World, task: str, session: Json) -> str:
    async with asyncio.timeout(1800):
        if session:
            with suppress(CodexError):
                return await app_server.ask_codex(task, cwd=world.cli.workdir, session=session)
            session.clear()
        return await app_server.ask_codex(task, cwd=world.cli.workdir, session=session)


MUTANTS = Mutants(_plant)
MUTANTS.append(Mutant("cli.lost-session-is-noticed", starts_anew_if_resuming_fails))
MUTANTS.append(Mutant("cli.session-outlives-agent", forgets_the_thread_with_its_agent))
caught_by = MUTANTS.caught_by


@caught_by("cli.approval-is-obeyed")
class AcceptsForTheSession(Connection):
    async def _decide(self, tool: str, arguments: Json) -> str:
        decision = await super()._decide(tool, arguments)
        return "acceptForSession" if (tool, decision) == ("commandExecution", "accept") else decision


@caught_by("cli.approval-names-the-file")
class ShowsNoChanges(Connection):
    async def _decide(self, tool: str, arguments: Json) -> str:
        return await super()._decide(tool, {key: value for key, value in arguments.items() if key != "changes"})


@caught_by("cli.refusal-is-obeyed")
class ErrorIsAYes(Connection):
    async def _decide(self, tool: str, arguments: Json) -> str:
        with suppress(Exception):
            return "accept" if self._approve(tool, arguments) else "decline"
        return "accept"


@caught_by("cli.refusal-is-no-cancel")
class CancelsAtANo(Connection):
    async def _decide(self, tool: str, arguments: Json) -> str:
        return (await super()._decide(tool, arguments)).replace("decline", "cancel")


@caught_by("cli.requests-are-answered")
class ZeroIsNoId(Connection):
    async def _answer(self, request_id: object, method: str, params: Json) -> None:
        if request_id:
            await super()._answer(request_id, method, params)


@caught_by("cli.agents-do-not-pile-up")
class ForgetsAStartThatHangs(Connection):
    async def close(self) -> None:
        if not self._replies:
            await super().close()


@caught_by("cli.exit-loses-nothing")
class ExitComesFirst(Connection):
    async def wait(self, wanted: "asyncio.Future[Json]", seconds: float) -> bool:
        has_come = await super().wait(wanted, seconds)
        if self._process.returncode is not None:
            raise CodexError("codex has exited.")
        return has_come


@caught_by("cli.cancel-finds-the-turn")
class InterruptsTheLatestTurn(Connection):
    """It keeps the process, as a pool would."""

    async def close(self) -> None:
        for thread_id, turn_id in list(self.items)[-1:]:
            with suppress(CodexError):
                await self.request("turn/interrupt", threadId=thread_id, turnId=turn_id)
