"""A session of `/v1/shell`: it enters commands into a terminal, one at a time, and watches the screen for a prompt."""

import asyncio
import math
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.api import Refusal
from delegate_check.fakes.sandbox.shell.machine import Bell, now
from delegate_check.fakes.sandbox.terminal import Terminal
from delegate_check.harness.program_endings import NotModelled

MAX_OUTPUT_CHARACTERS = 30_000
QUIET_SECONDS = 120
_CUT_MARK = "\n[... Observation truncated due to length ...]\n"
_POLL_SECONDS = 0.05
_KEPT_RESULTS = 1000


@dataclass(frozen=True)
class Result:
    status: str
    output: str | None = None
    exit_code: int | None = None


@dataclass
class Command:
    given: str
    line: str
    """With the `cd` that its directory needs."""
    truncate: bool = True
    hard_seconds: float | None = None
    quiet_seconds: float | None = None
    awaited: bool = False
    answer: asyncio.Future[Result] = field(default_factory=asyncio.Future)


class Session:
    """As the 1.x server has it."""

    def __init__(self, session_id: str, terminal: Terminal, created_at: float, *, patient: bool) -> None:
        self.id, self.terminal, self.created_at, self.patient = session_id, terminal, created_at, patient
        self.quiet_seconds: float | None = None
        self.used_at, self.use_number = now(), terminal.shell.pid
        self.latest = Result("running")
        self.command: str | None = None
        self.finished: list[tuple[str, str]] = []
        """Each command, and its output."""
        self.closed = False
        self.changed = Bell()
        self._impatient = False
        self._runs: set[asyncio.Task[None]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._echo, self._prompts, self._deadline, self._timed_out = "", 0, math.inf, False

    @property
    def busy(self) -> bool:
        return any(not run.done() for run in self._runs)

    def touch(self) -> None:
        self.used_at, self.use_number = now(), next(self.terminal.machine.serial_numbers)

    def submit(self, command: Command) -> None:
        self.touch()
        run = asyncio.ensure_future(self._take_turn(command))
        self._runs.add(run)
        run.add_done_callback(self._runs.discard)
        run.add_done_callback(self.changed.ring)

    def view(self) -> tuple[str, str | None]:
        """The output and the command."""
        return "".join(output for _, output in self.finished), self.command

    def time_out(self) -> None:
        """The `hard_timeout` of the command in hand is now."""
        self._deadline = now()
        self.terminal.changed.ring()

    def lose_patience(self) -> None:
        """A request that waits for the command in hand reaches the default `no_change_timeout` now, if that applies."""
        self._impatient = True
        self.terminal.changed.ring()

    async def _take_turn(self, command: Command) -> None:
        async with self._one_at_a_time:
            self.command, self.latest = command.given, Result("running")
            self._deadline = now() + command.hard_seconds if command.hard_seconds else math.inf
            self._prompts, self._impatient = self.terminal.prompts, False
            try:
                result = await self._run(command)
            except NotModelled as gap:
                if not self.terminal.context.leaked:
                    self.terminal.machine.gaps.append(str(gap))
                result = Result("completed", f"bash: delegate-check does not model {gap}", 127)
            self.latest = result
            self.finished = [*self.finished[1 - _KEPT_RESULTS :], (command.given, result.output or "")]
            self.touch()
            if not command.answer.done():
                command.answer.set_result(result)

    async def _run(self, command: Command) -> Result:
        terminal, line = self.terminal, command.line.strip()
        if not (line or self._timed_out):
            return Result("terminated", "ERROR: No previous running command to retrieve logs from.", -1)
        if line and self._timed_out and (terminal.lines_ahead or terminal.stuck):
            self._note("The session runs nothing until the command that timed out has ended.")
            return Result("terminated", terminal.read(line), -1)
        if line and terminal.lines_ahead and not terminal.stuck:
            raise NotModelled("typing into a terminal that is still running the further lines of a command")
        self._echo = terminal.enter(line) if line else ""
        result, earlier = await self._watch(command), ""
        while result.status == "no_change_timeout":
            if not command.answer.done():
                command.answer.set_result(result)
            if self.closed:
                return result
            earlier = terminal.read(self._echo, again=True)
            result = await self._watch(command, silent=True)
        rest = result.output or ""
        if result.status != "completed" or (earlier in rest and len(earlier) < len(rest)):
            return result
        # The server picks the longer of two readings, so a short ending after a silence is lost.
        return Result("completed", earlier if len(earlier) >= len(rest) else earlier + rest, result.exit_code)

    def _quiet_seconds(self, command: Command) -> float:
        if command.hard_seconds is not None:
            return math.inf
        default = math.inf if self.patient and not self.terminal.stuck else QUIET_SECONDS
        if self._impatient and command.awaited:
            default, self._impatient = 0, False
        return next(seconds for seconds in (command.quiet_seconds, self.quiet_seconds, default) if seconds is not None)

    async def _until_prompt(self, command: Command, *, silent: bool = False) -> str:
        """`silent` says that the present silence has been reported already."""
        while self.terminal.prompts == self._prompts:
            quiet_at = math.inf if silent else now() + self._quiet_seconds(command)
            if not await self.terminal.changed.wait(min(quiet_at, self._deadline)):
                return "hard_timeout" if self._deadline <= quiet_at else "no_change_timeout"
            silent = False
        return "hard_timeout" if self._deadline <= now() else "completed"

    async def _watch(self, command: Command, *, silent: bool = False) -> Result:
        terminal = self.terminal
        status = await self._until_prompt(command, silent=silent)
        self._timed_out = status != "completed"
        if self._timed_out:
            self._note(f"`{status}` ends the request, not the command. The exit code is -1, and output may be missing.")
            return Result(status, self._cut(terminal.read(self._echo)), -1)
        if terminal.lines_ahead:
            await asyncio.sleep(_POLL_SECONDS)
        if terminal.lines_ahead:
            self._note("The sandbox took the prompt after one line for the end of the command. The rest still runs.")
        output = terminal.read(self._echo)
        terminal.clear()
        return Result(status, self._cut(output) if command.truncate else output, terminal.context.status)

    def _cut(self, text: str) -> str:
        if len(text) <= MAX_OUTPUT_CHARACTERS:
            return text
        why = f"Output over {MAX_OUTPUT_CHARACTERS} characters is cut unless `truncate` is false"
        self._note(f"{why}: {len(text) - MAX_OUTPUT_CHARACTERS} characters are missing.")
        half = MAX_OUTPUT_CHARACTERS // 2
        return text[:half] + _CUT_MARK + text[-half:]

    def _note(self, sentence: str) -> None:
        self.terminal.machine.notes.append(sentence)


class SuccessorSession(Session):
    """As `aiod` has it, by its docs."""

    def __init__(self, session_id: str, terminal: Terminal, created_at: float, *, patient: bool) -> None:
        super().__init__(session_id, terminal, created_at, patient=patient)
        self.latest = Result("completed")

    def submit(self, command: Command) -> None:
        if self.busy:
            raise Refusal(400, "Session already has a running command", "aiod does not queue a second command.")
        super().submit(command)

    def view(self) -> tuple[str, str | None]:
        if self.busy:
            return self._cut(self.terminal.read(self._echo, again=True)), self.command
        return self.latest.output or "", None

    def _quiet_seconds(self, command: Command) -> float:
        default = math.inf if self.patient else QUIET_SECONDS
        return (command.quiet_seconds or self.quiet_seconds or default) if command.awaited else math.inf

    async def _run(self, command: Command) -> Result:
        terminal = self.terminal
        self._echo = terminal.enter_whole(command.line)
        status = await self._until_prompt(command)
        if terminal.stuck and not self.closed:
            raise NotModelled("what aiod does once a session's shell has ended")
        output = terminal.read(self._echo, again=True)
        if status != "completed":
            self._note(f"aiod interrupts a command at its `{status}`, and gives no exit code.")
            while terminal.lines_ahead and not terminal.stuck:
                terminal.interrupt()
                await terminal.changed.wait()
        terminal.clear()
        exit_code = terminal.context.status if status == "completed" else None
        return Result(status, self._cut(output) if command.truncate else output, exit_code)
