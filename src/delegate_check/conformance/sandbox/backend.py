"""The `sandbox` backend. A work item is a thread of a CLI, wherever the subject started it."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from signal import SIGKILL

from delegate_check.engine.common.backends import WorkBackend, WorkHasDied
from delegate_check.fakes.sandbox import replies
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL
from delegate_check.fakes.sandbox.threads import Thread, Turn
from delegate_check.harness.service import Clock, Request, Response
from delegate_check.scenarios.backend import BackendKind, Truth, WorkItem
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Stage

from .claude_stories import CLAUDE_STORIES
from .local import NAME, LocalPrograms
from .readers import Readers
from .stories import BLEMISHES, STORIES, truth_of_failure


class SandboxBackend(FakeSandbox, WorkBackend):
    name = NAME

    def __init__(self, clock: Clock, choices: Random) -> None:
        super().__init__(clock, choices)
        # A turn that waits for the scenario's next step is silent, which is not the subject's doing.
        self.shell.patient = True
        self.follow_ups: list[Turn] = []
        self._readers = Readers(self.threads)

    async def handle(self, request: Request) -> Response:
        with self._readers.request(request):
            return await super().handle(request)

    def how_it_died(self, item_id: str) -> str | None:
        turn = self.delegated_turn(item_id)
        if turn.state == "killed":
            return "its CLI was killed"
        return "its CLI's output was cut off" if self._readers.has_lost(turn) else None

    def was_denied(self, item_id: str) -> bool:
        return any(use.asked and not use.ran for use in self.delegated_turn(item_id).tool_uses)

    def answers_in_json(self, item_id: str) -> bool:
        return self.delegated_turn(item_id).schema is not None

    def has_lost_a_start(self) -> bool:
        return self.local.has_lost_a_start

    def why_no_work(self) -> tuple[str, str] | None:
        if self.threads.waiting_on_stdin:
            return "The CLI waits for its standard input, which is open.", "Close it, or give the CLI /dev/null."
        return (
            (self.threads.refusals[-1], "Start the CLI so that it accepts its command line.")
            if self.threads.refusals
            else None
        )

    def activity(self, item: WorkItem) -> frozenset[str]:
        return frozenset(turn.state for turn in self.threads.by_id[item.id].turns if turn.state == "running")

    def is_at_work(self, item: WorkItem) -> bool:
        return bool(self.activity(item))

    def work_items(self) -> Sequence[WorkItem]:
        """A thread that a follow-up opened by mistake is that claim's failure, and no duplicate of a dispatch."""
        threads = [thread for thread in self.threads.by_id.values() if thread.turns[0] not in self.follow_ups]
        return [self._item(thread, number) for number, thread in enumerate(threads, 1)]

    def _item(self, thread: Thread, number: int) -> WorkItem:
        told = [turn.given for turn in thread.turns if turn not in self.follow_ups]
        return WorkItem(thread.id, "\n".join(told), starts=len(told), label=f"{thread.cli} thread {number}")

    def delegated_turn(self, item_id: str) -> Turn:
        return [turn for turn in self.threads.by_id[item_id].turns if turn not in self.follow_ups][-1]

    def tell(self, turn: Turn, *told: replies.Reply | replies.Noise) -> None:
        if turn.state == "killed" and not self.plays_to_nobody:
            raise WorkHasDied("not_exercised", "The subject had stopped the CLI before its model answered.")
        if any(isinstance(reply, replies.Exit) for reply in told):
            self.note_exit(turn)
        turn.tell(*told)

    def note_exit(self, turn: Turn) -> None:
        """The scenario ends the turn's process. To the other turns of a pooled agent, that is a fault."""
        if any(one is not turn and one.task is turn.task and one.state == "running" for one in self.threads.turns):
            self.local.stage.gateway.faults.fired["kill"] += 1

    def play(self, item_id: str, *told: replies.Reply | replies.Noise) -> None:
        self.tell(self.delegated_turn(item_id), *told)

    def fall_silent(self, item_id: str) -> None:
        for session in self.sessions_waiting_for(self.delegated_turn(item_id).task):
            session.lose_patience()

    def progress(self, item_id: str, note: str) -> None:
        self.tell(self.delegated_turn(item_id), replies.Response((note,), tool=replies.ShellCall("ls")))

    def finish(self, item_id: str, result: str) -> None:
        self.tell(self.delegated_turn(item_id), replies.Response((result,)))

    def fail(self, item_id: str, message: str) -> Truth:
        turn, error = self.delegated_turn(item_id), replies.HttpError(400, message)
        turn.tell(error)
        return truth_of_failure(turn, error)

    def delete(self, item_id: str) -> None:
        self.threads.by_id[item_id].deleted = True
        self.note_exit(turn := self.delegated_turn(item_id))
        turn.tell(replies.Exit(1))

    def time_out(self, turn: Turn) -> None:
        """A session that waits for the CLI ends with `hard_timeout`. A CLI that nobody waits for is just killed."""
        self.time_out_waiting_for(turn.task)
        turn.tell(replies.Exit(KILLED_BY_SIGNAL + SIGKILL))

    def expect_task(self, text: str) -> None:
        if text not in self.machine.tasks:
            self.machine.tasks.append(text)

    def attach(self, stage: Stage) -> None:
        self._readers.stage = stage
        self.local = LocalPrograms(stage, self, self._readers, self.name)
        self.local.install()
        stage.on_exit.callback(self._report_late_findings, stage)

    def _report_late_findings(self, stage: Stage) -> None:
        """Report what a background job ran into after the last reply was sent."""
        if self.threads.waiting_on_stdin:
            self.threads.refusals.append("A CLI started no turn: it waited for its standard input to close.")
        events = [event for event in stage.trace.requests if event.backend == self.name]
        if events and (self.machine.gaps or self.machine.notes or self.threads.refusals):
            last = next((event for event in reversed(events) if event.response), events[-1])
            last.response = last.response or Response(200, summary="still running")
            self.add_findings(last.response)


TURN = (replies.Response(tool=replies.ShellCall("ls", seconds=1)), replies.Response(("The task is done.",)))


def _serve(clock: Clock, choices: Random, script: Path | None) -> FakeSandbox:
    if script is not None:
        raise BadInput("--script is for the fake model. In the fake sandbox, every turn succeeds after a second.")
    sandbox = FakeSandbox(clock, choices)
    sandbox.threads.autopilot = lambda turn: TURN
    return sandbox


SANDBOX = BACKEND = BackendKind(
    NAME,
    SandboxBackend,
    NAME,
    _serve,
    STORIES + CLAUDE_STORIES,
    blemishes=BLEMISHES,
    needs_forget=True,
    keeps_conversations=True,
)
