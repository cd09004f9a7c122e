"""The base of the CLI executors. Each turn runs as a background job in the sandbox and leaves its results in files.

The prompt is passed in a file, so it is never read as shell syntax or an option. The events come back in a file, so
they are never truncated. The job needs nothing from this process, so a restart loses nothing and no worker is needed.
"""

import json
import shlex
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.references.sandbox.client import SandboxClient
from delegate_check.references.sandbox.turns import Outcome, Session, SessionStore, Turn, digest

SUMMARY_CHARACTERS = 2000
KILL_AFTER_SECONDS = 10
LOST_AFTER_SECONDS = 300
TIMED_OUT = 124

Event = dict[str, Any]


class SandboxExecutor(ABC):
    key: str
    client_class = SandboxClient

    def __init__(
        self,
        *,
        base_url: str,
        token: str,
        state_dir: Path,
        workdir: str = "/home/gem/workspace",
        sandbox_state_dir: str = "/home/gem/user-data/delegations",
        turn_seconds: int = 6 * 3600,
    ) -> None:
        self.client = self.client_class(base_url, token)
        self.store = SessionStore(Path(state_dir) / self.key)
        self.workdir, self.sandbox_state_dir, self.turn_seconds = workdir, sandbox_state_dir, turn_seconds

    @abstractmethod
    def arguments(self, thread_id: str | None) -> list[str]:
        """The CLI's command line. It reads the prompt from standard input."""

    @abstractmethod
    def thread_id(self, events: list[Event]) -> str | None: ...

    @abstractmethod
    def closed(self, events: list[Event]) -> bool:
        """Whether the CLI reported that the turn succeeded. The exit code can be 0 even when it did not."""

    @abstractmethod
    def answer(self, events: list[Event]) -> str | None: ...

    @abstractmethod
    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        """The tokens of this turn alone."""

    def reason(self, events: list[Event]) -> str | None:
        """Why the turn failed. The CLIs report this in their events rather than on standard error."""
        return None

    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": True, "remote_artifacts": False}

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        session_id = self.session_id(request)
        session = self.store.save(session_id, Turn(digest(session_id, "1"), self.prompt(request)))
        await self.start(session, session.turns[0])
        return self.handle(request.operation_id, session, session.turns[0])

    async def status(self, handle: DelegationHandle) -> str | None:
        if not (found := self.find(handle)):
            return None
        outcome = await self.outcome(*found)
        return outcome.status if outcome else "running"

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        outcome = await self.outcome(*self.require(handle))
        if outcome is None:
            raise DelegationError("The turn is still running.", "delegation_not_ready")
        return self.result(outcome)

    async def follow_up(self, handle: DelegationHandle, task: str) -> DelegationHandle:
        """Starts another turn in the same thread of the CLI. After a failure to start, call it again."""
        session, _ = self.require(handle)
        last = session.turns[-1]
        if last.started_at is None and last.prompt == task:
            turn = last
        else:
            await self.start(session, last)
            if await self.outcome(session, last) is None:
                raise DelegationError("The session's last turn is still running.", "session_busy")
            turn = Turn(digest(session.id, str(len(session.turns) + 1)), task)
            session = self.store.save(session.id, turn)
        await self.start(session, turn)
        return self.handle(handle.operation_id, session, turn)

    async def cancel(self, handle: DelegationHandle) -> None:
        """Stops the turn, unless it has ended already."""
        _, turn = self.require(handle)
        stop = 'test -e exit || { touch cancelled; kill "$(cat pid)"; true; }'
        await self.client.run(f"cd {shlex.quote(self.directory(turn))} && {{ {stop}; }}")

    def forget(self, handle: DelegationHandle) -> None:
        """Drops our records of a session."""
        self.store.forget(handle.session_id or "")

    def session_id(self, request: DelegationRequest) -> str:
        """Return an id that is the same for every attempt at an operation, which makes a retry harmless."""
        return digest(self.key, request.project_id, request.operation_id)

    def prompt(self, request: DelegationRequest) -> str:
        return request.task

    def handle(self, operation_id: str, session: Session, turn: Turn) -> DelegationHandle:
        return DelegationHandle(operation_id, self.key, session_id=session.id, turn_id=turn.id)

    def find(self, handle: DelegationHandle) -> tuple[Session, Turn] | None:
        session = self.store.load(handle.session_id or "")
        if session is None:
            return None
        return next(((session, turn) for turn in session.turns if turn.id == handle.turn_id), None)

    def require(self, handle: DelegationHandle) -> tuple[Session, Turn]:
        if not (found := self.find(handle)):
            raise DelegationError("The handle names no known turn.", "coding_turn_not_found")
        return found

    def directory(self, turn: Turn) -> str:
        return f"{self.sandbox_state_dir}/{turn.id}"

    async def start(self, session: Session, turn: Turn) -> None:
        if turn.started_at is not None:
            return
        await self.client.write(f"{self.directory(turn)}/prompt.draft", turn.prompt)
        prepare = f"mkdir -p {shlex.quote(self.workdir)} && cd {shlex.quote(self.directory(turn))}"
        await self.client.run(f"{prepare} && {self.once(self.job(session, turn))}")
        turn.started_at = time.time()
        self.store.save(session.id, turn)

    def once(self, job: str) -> str:
        """Wrap a job so that it starts at most once, even if a reply is lost and we try again.

        `mkdir` succeeds for only one attempt. The parentheses keep the job out of the shell's job table, so it gets no
        SIGHUP when the session is closed.
        """
        detached = f"(nohup bash -c {shlex.quote(job)} < /dev/null > /dev/null 2>&1 &);"
        return f"if mkdir started 2> /dev/null; then cp prompt.draft prompt; {detached} fi"

    def job(self, session: Session, turn: Turn) -> str:
        """Return the script to run in the turn's directory. `timeout` forwards a signal to the CLI and its children."""
        limited = f"timeout -k {KILL_AFTER_SECONDS} {self.turn_seconds} {self.invocation(session, turn)}"
        return (
            f"(cd {shlex.quote(self.workdir)} && exec {limited}) < prompt > events 2> errors & "
            "echo $! > pid; test -e cancelled && kill $!; wait $!; echo $? > exit.draft; mv exit.draft exit"
        )

    def invocation(self, session: Session, turn: Turn) -> str:
        return shlex.join(self.arguments(session.thread_before(turn)))

    async def outcome(self, session: Session, turn: Turn) -> Outcome | None:
        """Return how the turn ended, or None while it is running."""
        if turn.outcome is None:
            turn.outcome = await self.read_outcome(session, turn)
            if turn.outcome:
                self.store.save(session.id, turn)
        return turn.outcome

    async def read_outcome(self, session: Session, turn: Turn) -> Outcome | None:
        directory = self.directory(turn)
        report = "cat exit 2> /dev/null || echo running; test ! -e cancelled || echo cancelled"
        words = (await self.client.run(f"cd {shlex.quote(directory)} && {{ {report}; }} || echo gone")).split()
        if "gone" in words:
            return Outcome("failed", error_code="coding_turn_lost")
        if not (words and words[0].isdigit()):
            overdue = turn.started_at and time.time() > turn.started_at + self.turn_seconds + LOST_AFTER_SECONDS
            return Outcome("failed", error_code="coding_turn_lost") if overdue else None
        events = self.events(await self.output(turn))
        error_code = self.error_code(events, int(words[0]), session.thread_before(turn))
        status = "failed" if error_code else "completed"
        if error_code and "cancelled" in words:
            status, error_code = "cancelled", "coding_turn_cancelled"
        text = None if error_code else self.answer(events)
        usage, reason = self.usage(events, session.before(turn)), self.reason(events) if error_code else None
        return Outcome(status, text, error_code, self.thread_id(events), usage, reason)

    async def output(self, turn: Turn) -> str:
        return await self.client.read(f"{self.directory(turn)}/events")

    def lines(self, output: str) -> list[str]:
        """Split on newlines only. `splitlines()` also splits at U+2028, which the CLIs leave unescaped."""
        return output.split("\n")

    def events(self, output: str) -> list[Event]:
        events = []
        for line in self.lines(output):
            try:
                events.append(json.loads(line))
            except ValueError:
                continue  # A log line, or half a line from a killed CLI. `closed` notices what is missing.
        return [event for event in events if isinstance(event, dict)]

    def error_code(self, events: list[Event], exit_code: int, resumed: str | None) -> str | None:
        if exit_code:
            return "coding_turn_timed_out" if exit_code == TIMED_OUT else "coding_turn_failed"
        if not self.closed(events):
            return "coding_turn_incomplete"
        # Given a thread id that it does not understand, codex silently starts a new thread.
        if resumed and resumed != self.thread_id(events):
            return "coding_thread_lost"
        return None if (self.answer(events) or "").strip() else "coding_turn_empty"

    def result(self, outcome: Outcome) -> DelegationResult:
        return DelegationResult(
            summary=(outcome.text or outcome.reason or "")[:SUMMARY_CHARACTERS] or None,
            text=outcome.text,
            usage=dict(outcome.usage),
            remote_status=outcome.status,
            error_code=outcome.error_code,
        )
