"""The steps about an agent's process and its connection: how it starts, ends and replies, and whether it is left."""

from typing import ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.sandbox.replies import SubAgent
from delegate_check.scenarios.basics import InjectFault
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import LeftOut, NotRun, StopAndPass, Unmet, Violation

from ..executor.dispatching import Dispatch
from ..executor.judge import NOT_SUCCESS
from ..executor.reading import Collect
from ..executor.remote import Fail, Finish
from ..one_call.abilities import style_of
from ..one_call.style import NOTICE_SECONDS, NOTICES_THE_END, STARTS_WORK, OneCall
from ..sandbox.turns import Turns
from .requests import TurnStep
from .stories import ACP, APP_SERVER, delay_turn_start_replies, require_protocol

_HOUR_SECONDS = 3600.0
_READS_OF_HISTORY = (b'"thread/read"', b'"thread/turns/list"')


class LateReplies(KnownStep):
    """From now on codex's app-server replies to `turn/start` two seconds late, and works meanwhile."""

    step = "cli.late-replies"
    needs: ClassVar[tuple[str, ...]] = ("cli",)

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        delay_turn_start_replies(turns.backend)
        stage.remote("codex's app-server will reply to `turn/start` two seconds late")


class StartSubAgent(TurnStep):
    """The model starts a sub-agent that works for an hour. Its events come on the caller's connection."""

    step = "cli.sub-agent"

    async def run(self, stage: Stage) -> None:
        require_protocol(turn := self.turn(stage), APP_SERVER)
        turn.tell(SubAgent("My part is done.", seconds=_HOUR_SECONDS))
        stage.remote(f"the model of {self.operation} starts a sub-agent")
        await stage.part(Turns).operations.settle()


class RequireProtocol(TurnStep):
    """The scenario applies only if the subject has started the agent in this mode."""

    step = "cli.require"
    protocol: Literal["acp", "app-server"] = Field(description="The mode.")

    async def run(self, stage: Stage) -> None:
        require_protocol(self.turn(stage), self.protocol)


class ExitAtEnd(TurnStep):
    """The agent will exit as soon as it has sent this turn's ending. Node hears of a one-shot agent's exit first."""

    step = "cli.exit-at-end"

    async def run(self, stage: Stage) -> None:
        if (turn := self.turn(stage)).protocol == "one-shot" and (kernel := stage.runtime.kernel):
            kernel.extensions["children"].exits_come_first = True
        sent = [event.request.body for event in stage.trace.requests if event.request]
        if any(method in body for body in sent for method in _READS_OF_HISTORY):
            raise LeftOut("an exit right after the ending (the subject then asks the agent for the answer)")
        turn.exits_at_end = True
        stage.remote(f"the agent of {self.operation} will exit right after the ending of its turn")


class KillAgents(KnownStep):
    """Kill each agent that the subject has kept running. The scenario applies only if there is one, or it erases."""

    step = "cli.kill-agents"
    needs: ClassVar[tuple[str, ...]] = ("cli",)
    erase: bool = Field(default=False, description="Also erase every stored conversation, as a new container does.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        if running := turns.backend.local.running:
            stage.remote("the idle agent is killed")
        elif not self.erase:
            raise LeftOut("the death of an idle agent (the subject keeps none)")
        for pipes in running:
            pipes.kill()
        if self.erase:
            stage.remote("the agent's stored conversations are erased")
            for thread in turns.backend.threads.by_id.values():
                thread.deleted = True
        await turns.operations.settle()


class CallsInARow(KnownStep):
    """Several calls of one conversation, one after the other. They must not each leave one more agent running."""

    step = "cli.calls-in-a-row"
    needs: ClassVar[tuple[str, ...]] = ("one_call", "cli")
    each: Literal["answers", "fails", "is-refused", "hangs-at-start"] = Field(description="What becomes of each call.")

    async def run(self, stage: Stage) -> None:
        style, backend = style_of(stage), stage.part(Turns).backend
        if self.each == "hangs-at-start":
            try:
                await InjectFault(kind="stall", when="create", times="always").run(stage)
            except NotRun:  # It would take too much real time.
                raise LeftOut("starts that hang (pass --slow)") from None
        if self.each == "is-refused":
            backend.threads.start_error = "The model's provider could not be set up."
            stage.remote("the agent will answer each request for a new conversation with an error")
        # Enough to fill a small pool. A call that hangs may take its whole deadline, so there are fewer of those.
        names = "abc" if self.each == "hangs-at-start" else "abcdef"
        before = 0
        for name in names:
            style.conversations[name] = names[0]
            try:
                await self._call(stage, style, name)
            except Unmet as unmet:
                unmet.causes = (*unmet.causes, "one_call.session-continues")
                raise
            if len(backend.local.running) <= before and name != names[0]:
                return
            before = len(backend.local.running)
        if before >= len(names) and not await style.wait_until(
            lambda: len(backend.local.running) < before, style.patience(NOTICE_SECONDS)
        ):
            raise Violation(f"Each of {len(names)} calls left one more agent running, and {before} still are.")

    async def _call(self, stage: Stage, style: OneCall, name: str) -> None:
        starts_work = self.each in ("answers", "fails")
        await Dispatch(operation=name, outcome="ok" if starts_work else "any").run(stage)
        if starts_work:
            await (Finish if self.each == "answers" else Fail)(operation=name).run(stage)
            await Collect(operation=name, outcome="sound").run(stage)
        elif self.each == "hangs-at-start":
            await style.require_ending_in_time(style.attempt_of(name))
        else:
            attempt = style.attempt_of(name)
            if style.operations.items(attempt.operation):  # Only a one-shot mode gets so far.
                require_protocol(stage.part(Turns).of(name), ACP, APP_SERVER)
            if not stage.trace.requests:
                raise Unmet(f"call({name}) started no agent.", STARTS_WORK)
            refused = "the agent had answered its request for a conversation with an error"
            if attempt.call is None:
                stage.breach(NOTICES_THE_END, f"call({name}) was still waiting long after {refused}.")
                raise StopAndPass
            if attempt.answered:
                stage.breach(NOT_SUCCESS, f"{attempt.outcome}, although {refused}.")
        await style.settle()
