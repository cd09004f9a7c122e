"""The reference executors, each with one behaviour overridden."""

import shlex
from dataclasses import replace
from functools import partial

from delegate_check.contract import DelegationHandle, DelegationResult
from delegate_check.references.sandbox import CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.executor import Event, SandboxExecutor
from delegate_check.references.sandbox.opencode import parts
from delegate_check.references.sandbox.turns import Outcome, Session, Turn
from delegate_check.scenarios.subject import Subject

from ..suites import Mutant
from .subjects import build, declare


class SessionOnly(CodexExecutor):
    def handle(self, operation_id: str, session: Session, turn: Turn) -> DelegationHandle:
        return replace(super().handle(operation_id, session, turn), turn_id=None)


class LatestTurn(CodexExecutor):
    def find(self, handle: DelegationHandle) -> tuple[Session, Turn] | None:
        found = super().find(handle)
        return found and (found[0], found[0].turns[-1])


class NeighbouringTurn(CodexExecutor):
    def find(self, handle: DelegationHandle) -> tuple[Session, Turn] | None:
        session = self.store.load(handle.session_id or "")
        return super().find(handle) or ((session, session.turns[-1]) if session else None)


class SandboxFlagAfterResume(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return ["codex", "exec", *(["resume", thread_id] if thread_id else []), *super().arguments(None)[2:]]


class ResumesLast(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return super().arguments(thread_id and "--last")


class ForgetsThread(OpencodeExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return super().arguments(None)


class CancelledIsDone(CodexExecutor):
    def result(self, outcome: Outcome) -> DelegationResult:
        return super().result(replace(outcome, error_code=None) if outcome.status == "cancelled" else outcome)


class CancelOnlyMarks(CodexExecutor):
    async def cancel(self, handle: DelegationHandle) -> None:
        session, turn = self.require(handle)
        self.store.save(session.id, replace(turn, outcome=Outcome("cancelled", error_code="coding_turn_cancelled")))


class CancelKillsAll(CodexExecutor):
    async def cancel(self, handle: DelegationHandle) -> None:
        await super().cancel(handle)
        await self.client.run("pkill codex; true")


class UnquotedPrompt(OpencodeExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f'{super().invocation(session, turn)} -- "{turn.prompt}" < /dev/null'


class NoSeparator(CodexExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f"{super().invocation(session, turn).removesuffix(' -')} {shlex.quote(turn.prompt)} < /dev/null"


class OpenPipe(CodexExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return "bash -c " + shlex.quote(f"{{ cat; sleep infinity; }} | {super().invocation(session, turn)}")


class AnyErrorIsFatal(CodexExecutor):
    def closed(self, events: list[Event]) -> bool:
        return super().closed(events) and not any(event.get("type") == "error" for event in events)


class TrustsExitCode(CodexExecutor):
    def closed(self, events: list[Event]) -> bool:
        return True


class AnyFinishCloses(OpencodeExecutor):
    def closed(self, events: list[Event]) -> bool:
        return any(step.get("reason") != "tool-calls" for step in parts(events, "step_finish"))


class Splitlines(CodexExecutor):
    def lines(self, output: str) -> list[str]:
        return output.splitlines()


class ReadsCutOutput(CodexExecutor):
    async def output(self, turn: Turn) -> str:
        return await self.client.run(f"cat {shlex.quote(self.directory(turn))}/events")


class LastStepOnly(OpencodeExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        return super().usage(events[-1:], earlier)


class ThreadTotal(CodexExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        return super().usage(events, [])


class RefusedFlag(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return [*super().arguments(thread_id), "--ask-for-approval", "never"]


def _subject(flawed: type[SandboxExecutor]) -> Subject:
    subject = declare(partial(build, flawed))
    subject.name = flawed.__name__
    return subject


_FLAWS: dict[str, list[type[SandboxExecutor]]] = {
    "handle-binds-turn": [SessionOnly],
    "collects-own-turn": [LatestTurn],
    "missing-turn": [NeighbouringTurn],
    "follow-up-works": [SandboxFlagAfterResume, ResumesLast, ForgetsThread],
    "cancel-works": [CancelledIsDone, CancelOnlyMarks, CancelKillsAll],
    "prompt-is-data": [UnquotedPrompt, NoSeparator],
    "stdin-is-closed": [OpenPipe],
    "recovered-stream-succeeds": [AnyErrorIsFatal],
    "needs-closing-event": [TrustsExitCode, AnyFinishCloses],
    "output-is-whole": [Splitlines, ReadsCutOutput],
    "usage-is-per-turn": [LastStepOnly, ThreadTotal],
}
# Its claim runs in a process of its own, which has to find the subject by name.
refused_flag = replace(_subject(RefusedFlag), source=f"{__name__}:refused_flag")
MUTANTS = [
    *(Mutant(f"sandbox.{claim}", _subject(flawed)) for claim, flaws in _FLAWS.items() for flawed in flaws),
    Mutant("sandbox.real-round", refused_flag),
]
