"""The reference executors, each with one behaviour overridden."""

import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.claude import results
from delegate_check.references.sandbox.client import SandboxClient
from delegate_check.references.sandbox.executor import Event
from delegate_check.references.sandbox.opencode import parts
from delegate_check.references.sandbox.turns import Outcome, Session, Turn

from .subjects import build, declare

MUTANTS = Mutants(lambda flaw: declare(partial(build, flaw)))
caught_by = MUTANTS.caught_by


@caught_by("sandbox.handle-binds-turn")
class SessionOnly(CodexExecutor):
    def handle(self, operation_id: str, session: Session, turn: Turn) -> DelegationHandle:
        return replace(super().handle(operation_id, session, turn), turn_id=None)


@caught_by("sandbox.collects-own-turn")
class LatestTurn(CodexExecutor):
    def find(self, handle: DelegationHandle) -> tuple[Session, Turn] | None:
        found = super().find(handle)
        return found and (found[0], found[0].turns[-1])


@caught_by("sandbox.missing-turn")
class NeighbouringTurn(CodexExecutor):
    def find(self, handle: DelegationHandle) -> tuple[Session, Turn] | None:
        session = self.store.load(handle.session_id or "")
        return super().find(handle) or ((session, session.turns[-1]) if session else None)


@caught_by("sandbox.follow-up-works")
class SandboxFlagAfterResume(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return ["codex", "exec", *(["resume", thread_id] if thread_id else []), *super().arguments(None)[2:]]


@caught_by("sandbox.follow-up-works")
class ResumesLast(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return super().arguments(thread_id and "--last")


@caught_by("sandbox.follow-up-works")
class StartsAnewAfterAFailure(CodexExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        has_failed = any(earlier.status != "completed" for earlier in session.before(turn))
        return super().invocation(Session(session.id, [turn]) if has_failed else session, turn)


@caught_by("sandbox.follow-up-works")
class ForgetsThread(OpencodeExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return super().arguments(None)


@caught_by("sandbox.cancel-works")
class CancelledIsDone(CodexExecutor):
    def result(self, outcome: Outcome) -> DelegationResult:
        return super().result(replace(outcome, error_code=None) if outcome.status == "cancelled" else outcome)


@caught_by("sandbox.cancel-works")
class CancelOnlyMarks(CodexExecutor):
    async def cancel(self, handle: DelegationHandle) -> None:
        session, turn = self.require(handle)
        self.store.save(session.id, replace(turn, outcome=Outcome("cancelled", error_code="coding_turn_cancelled")))


@caught_by("sandbox.cancel-works")
class CancelKillsAll(CodexExecutor):
    async def cancel(self, handle: DelegationHandle) -> None:
        await super().cancel(handle)
        await self.client.run("pkill codex; true")


@caught_by("sandbox.prompt-is-data")
class UnquotedPrompt(OpencodeExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f'{super().invocation(session, turn)} -- "{turn.prompt}" < /dev/null'


@caught_by("sandbox.prompt-is-data")
class NoSeparator(CodexExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f"{super().invocation(session, turn).removesuffix(' -')} {shlex.quote(turn.prompt)} < /dev/null"


@caught_by("sandbox.prompt-is-data")
class TypesThePrompt(CodexExecutor):
    def once(self, job: str) -> str:
        return f"if mkdir started; then ({job} &); fi"

    def job(self, session: Session, turn: Turn) -> str:
        return f"printf %s {shlex.quote(turn.prompt)} | {self.invocation(session, turn)} > events && echo 0 > exit"


@caught_by("executor.task-arrives-intact")
class PromptInOneArgument(OpencodeExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f'env {super().invocation(session, turn)} -- "$(cat)"'


@caught_by("sandbox.turn-outlives-session")
class TrustsNohup(CodexExecutor):
    def once(self, job: str) -> str:
        return f"if mkdir started; then cp prompt.draft prompt; nohup bash -c {shlex.quote(job)} &> /dev/null & fi"

    def job(self, session: Session, turn: Turn) -> str:
        return f"{self.invocation(session, turn)} < prompt > events; echo $? > exit"


@caught_by("sandbox.lost-turn-ends")
class WaitsForAnExitFile(CodexExecutor):
    async def read_outcome(self, session: Session, turn: Turn) -> Outcome | None:
        return await super().read_outcome(session, replace(turn, started_at=None))


class _SessionPerCommand(SandboxClient):
    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return await super().post(path, {name: value for name, value in body.items() if name != "id"})


@caught_by("sandbox.spares-other-sessions")
class LeavesSessionsOpen(CodexExecutor):
    client_class = _SessionPerCommand


@caught_by("sandbox.works-on-successor")
class LeavesByHardTimeout(CodexExecutor):
    async def start(self, session: Session, turn: Turn) -> None:
        await self.client.write(f"{self.directory(turn)}/prompt", turn.prompt)
        job = f"{self.invocation(session, turn)} < prompt > events; echo $? > exit"
        command = f"cd {self.directory(turn)} && mkdir started && {{ {job}; }}"
        await self.client.post("/v1/shell/exec", {"command": command, "hard_timeout": 1})


@caught_by("sandbox.failed-start-is-settled")
class StartsAndHopes(CodexExecutor):
    async def start(self, session: Session, turn: Turn) -> None:
        with suppress(DelegationError):
            await super().start(session, turn)


@caught_by("executor.collect-returns-result")
class StopsAtNoise(OpencodeExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return f"{super().invocation(session, turn)} 2>&1"

    def lines(self, output: str) -> list[str]:
        return list(takewhile(lambda line: line.startswith("{"), super().lines(output)))


@caught_by("executor.remote-failure-is-not-success")
class BlankIsAnAnswer(OpencodeExecutor):
    def error_code(self, events: list[Event], exit_code: int, resumed: str | None) -> str | None:
        return None if self.answer(events) and self.closed(events) else super().error_code(events, exit_code, resumed)


@caught_by("sandbox.stdin-is-closed")
class OpenPipe(CodexExecutor):
    def invocation(self, session: Session, turn: Turn) -> str:
        return "bash -c " + shlex.quote(f"{{ cat; sleep infinity; }} | {super().invocation(session, turn)}")


@caught_by("sandbox.recovered-stream-succeeds")
class AnyErrorIsFatal(CodexExecutor):
    def closed(self, events: list[Event]) -> bool:
        return super().closed(events) and not any(event.get("type") == "error" for event in events)


@caught_by("sandbox.needs-closing-event")
class TrustsExitCode(CodexExecutor):
    def closed(self, events: list[Event]) -> bool:
        return True


@caught_by("sandbox.needs-closing-event")
class AnyFinishCloses(OpencodeExecutor):
    def closed(self, events: list[Event]) -> bool:
        return any(step.get("reason") != "tool-calls" for step in parts(events, "step_finish"))


@caught_by("sandbox.output-is-whole")
class Splitlines(CodexExecutor):
    def lines(self, output: str) -> list[str]:
        return output.splitlines()


@caught_by("executor.collect-returns-result")
class ReadsCutOutput(CodexExecutor):
    async def output(self, turn: Turn) -> str:
        return await self.client.run(f"cat {shlex.quote(self.directory(turn))}/events")


@caught_by("sandbox.usage-is-per-turn")
class LastStepOnly(OpencodeExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        return super().usage(events[-1:], earlier)


@caught_by("sandbox.usage-is-per-turn")
class ThreadTotal(CodexExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        return super().usage(events, [])


@caught_by("sandbox.usage-is-per-turn")
class SwapsTokens(OpencodeExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        usage = super().usage(events, earlier)
        return {"prompt_tokens": usage.get("output_tokens", 0), "completion_tokens": usage.get("input_tokens", 0)}


@caught_by("sandbox.needs-closing-event")
class SubtypeIsSuccess(ClaudeExecutor):
    def error_code(self, events: list[Event], exit_code: int, resumed: str | None) -> str | None:
        trusted = [{**event, "is_error": False} for event in events]
        return super().error_code(trusted, 0 if results(events) else exit_code, resumed)


@caught_by("sandbox.needs-closing-event")
class AnyResultCloses(ClaudeExecutor):
    def error_code(self, events: list[Event], exit_code: int, resumed: str | None) -> str | None:
        return super().error_code(_up_to(events, results(events)[-1:]), exit_code, resumed)


@caught_by("executor.collect-returns-result")
class FirstResult(ClaudeExecutor):
    def answer(self, events: list[Event]) -> str | None:
        return super().answer(_up_to(events, results(events)[:1]))


def _up_to(events: list[Event], last: list[Event]) -> list[Event]:
    return events[: events.index(last[0]) + 1] if last else events


@caught_by("sandbox.continued-answer-is-whole")
class ResultFieldOnly(ClaudeExecutor):
    def answer(self, events: list[Event]) -> str | None:
        return next((result.get("result") for result in reversed(results(events))), None)


@caught_by("sandbox.prompt-is-data")
class TaskIsACommand(ClaudeExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return ["claude", "-p", *super().arguments(thread_id)[3:]]


@caught_by("sandbox.follow-up-works")
class SessionIdToResume(ClaudeExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return [word.replace("--resume", "--session-id") for word in super().arguments(thread_id)]


@caught_by("sandbox.usage-is-per-turn")
class SessionTotal(ClaudeExecutor):
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        totals = [total for result in results(events)[-1:] for total in result["modelUsage"].values()]
        return {name: sum(total[name] for total in totals) for name in ("inputTokens", "outputTokens")}


@caught_by("sandbox.real-round")
class RefusedFlag(CodexExecutor):
    def arguments(self, thread_id: str | None) -> list[str]:
        return [*super().arguments(thread_id), "--ask-for-approval", "never"]


# Its claim runs in a process of its own, which has to find the subject by name.
refused_flag = MUTANTS[-1].subject
refused_flag.source = f"{__name__}:refused_flag"
