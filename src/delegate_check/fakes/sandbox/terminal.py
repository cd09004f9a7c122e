"""An interactive bash behind a screen. All that the server learns of a command, it reads off that screen."""

import asyncio
import re
from contextlib import suppress
from signal import SIGHUP, SIGINT

from delegate_check.fakes.sandbox.api import login
from delegate_check.fakes.sandbox.files import append
from delegate_check.fakes.sandbox.keyboard import MAX_TYPED_BYTES, history_event, joined, top_level_lines, without_tabs
from delegate_check.fakes.sandbox.screen import MAX_ROWS, render
from delegate_check.fakes.sandbox.shell.context import IGNORED_AT_A_PROMPT, Leave, LeaveLoop, Streams
from delegate_check.fakes.sandbox.shell.grammar import OpenDocument
from delegate_check.fakes.sandbox.shell.interpreter import Shell
from delegate_check.fakes.sandbox.shell.jobs import JobTable
from delegate_check.fakes.sandbox.shell.leaks import note_leak
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL, Bell, Machine, Process
from delegate_check.fakes.sandbox.shell.parser import BadSyntax, OpenQuote, parse
from delegate_check.fakes.sandbox.shell.quoting import as_bytes
from delegate_check.harness.program_endings import Kill, NotModelled

_PROMPT = b"\n\n\n"
"""What is left of one once the server has cut it out."""
_TYPED = f"The sandbox types a command of up to {MAX_TYPED_BYTES} bytes into an interactive bash"


class Terminal:
    def __init__(self, machine: Machine, cwd: str) -> None:
        self.machine, self.context = machine, login(machine, cwd)
        self.changed = Bell()
        self.prompts = 0
        self.lines_ahead = 0
        """Typed, and not yet ended."""
        self.stuck = False
        """No prompt will come again: the shell has ended, or waits for the rest of a command."""
        self._screen, self._already_read = bytearray(), ""
        self._history = ["cd", "export"]
        self._input: asyncio.Queue[tuple[str, str | None]] = asyncio.Queue()
        context = self.context
        context.streams = Streams(None, self._write, self._write, self._write)
        context.job_table, context.line = JobTable(), None
        self.shell = context.process = machine.spawn(None, self._run)
        self.shell.argv, self.shell.ignored, context.shell_pid = ["bash"], IGNORED_AT_A_PROMPT, self.shell.pid
        self.shell.task.add_done_callback(self._go_dark)

    def enter(self, command: str) -> str:
        """Enters a command as the 1.x server does, and gives the echo to expect."""
        self._check_quoting(command)
        sent = joined(command)
        if sent != command:
            self.machine.notes.append("The sandbox joins the lines of a command with ` ; `.")
        if len(as_bytes(sent)) > MAX_TYPED_BYTES:
            return self._source(sent)
        names = self.machine.files.find(self.context.cwd)
        typed = without_tabs(sent, names if isinstance(names, dict) else ())
        if typed != sent:
            self.machine.notes.append(f"{_TYPED}, where a tab asks for completion and is lost.")
        for line in top_level_lines(typed):
            self._type(line, None)
        return sent

    def enter_whole(self, command: str) -> str:
        self._check_quoting(command)
        return self._source(command)

    def read(self, echo: str, *, again: bool = False) -> str:
        """What has come since the last reading, or with `again` since the screen was cleared."""
        try:
            text, lost_rows = render(bytes(self._screen))
        except NotModelled as gap:
            self.machine.gaps.append(str(gap))
            return f"delegate-check does not model {gap}"
        if lost_rows:
            self.machine.notes.append(f"A terminal keeps at most {MAX_ROWS} rows: the first {lost_rows} are gone.")
        new = text if again else text.removeprefix(self._already_read)
        self._already_read = text
        return new.lstrip().removeprefix(echo).strip()

    def clear(self) -> None:
        self._screen.clear()
        self._already_read = ""

    def interrupt(self) -> None:
        """Control-C."""
        for job in self.jobs():
            if not job.background:
                self.machine.kill(-job.group, SIGINT)
        Kill(SIGINT).send(self.shell.task)

    def hang_up(self) -> list[Process]:
        """bash passes SIGHUP on to the group of each job that it still knows. Gives the processes that it reaches."""
        groups = sorted({self.shell.group, *(job.group for job in self.jobs())})
        reached = [
            process for group in groups for process in self.machine.find(-group) if SIGHUP not in process.ignored
        ]
        self.shell.ignored = frozenset()
        for group in groups if not self.shell.task.done() else ():
            self.machine.kill(-group, SIGHUP)
        return [process for process in reached if process.signal == SIGHUP and process is not self.shell]

    def jobs(self) -> list[Process]:
        return [job for job in self.machine.processes.values() if job.parent is self.shell and not job.disowned]

    def _check_quoting(self, command: str) -> None:
        self.context.leaked = False
        with suppress(OpenDocument):
            note_leak(self.context, command)

    def _source(self, script: str) -> str:
        line = f". /tmp/_aio_cmd_{next(self.machine.serial_numbers)}.sh"
        self._type(line, script)
        return line

    def _type(self, line: str, script: str | None) -> None:
        self.lines_ahead += 1
        self._input.put_nowait((line, script))

    def _write(self, data: bytes) -> None:
        if not self.shell.task.done():
            append(self._screen, data, "terminal")
            self.changed.ring()

    def _go_dark(self, _: object) -> None:
        self.stuck = True
        self.clear()
        self.changed.ring()

    async def _run(self, _: Process) -> int:
        context = self.context
        while True:
            line, script = await self._input.get()
            self._write(re.sub(rb"\n+", b"\n", as_bytes(line) + b"\n"))
            context.sourcing = script is not None
            try:
                context.status = await self._run_line(line, script)
            except Leave as leave:
                context.status = leave.status
                if leave.ends_a_terminal:
                    self.machine.notes.append(
                        "`exit`, `exec` or a failure under `set -e` ended the session's own shell. The real server "
                        "then loses the output and the exit code, and the request lasts until a timeout."
                    )
                    return leave.status
            except LeaveLoop:
                context.status = context.not_modelled("`break` or `continue` outside a loop")
            except NotModelled as gap:
                context.status = context.not_modelled(str(gap))
            except asyncio.CancelledError as cancellation:
                if Kill.behind(cancellation).signal != SIGINT:
                    raise
                context.status, self.stuck = KILLED_BY_SIGNAL + SIGINT, False
            context.report_jobs()
            self.prompts, self.lines_ahead = self.prompts + 1, self.lines_ahead - 1
            self._write(_PROMPT)

    async def _run_line(self, line: str, script: str | None) -> int:
        context = self.context
        try:
            if script is None and (event := history_event(line)):
                return self._look_up(event, line)
            self._history.append(line)
            parsed = parse(line if script is None else script)
        except (OpenQuote, OpenDocument) as error:
            if script is not None:
                raise NotModelled(f"a long command that is unfinished: {error}") from None
            self.machine.notes.append(f"{_TYPED}, which waits for the rest of an open quote or here-document.")
            self.stuck = True
            self.changed.ring()
            return await asyncio.Future[int]()
        except BadSyntax as error:
            if script is None:
                return context.fail(str(error), 2)
            place = f"{line.removeprefix('. ')}: line 1:"
            context.fail(f"{place} {error}")
            return context.fail(f"{place} `{script}'", 2)
        return await Shell(context).script(parsed) if parsed else context.status

    def _look_up(self, event: str, line: str) -> int:
        known = any(earlier.startswith(event[1:]) for earlier in self._history)
        if known or "\n" in line or re.match(r"![-!#?\d]", event):
            raise NotModelled(f"the history expansion `{event[:60]}`")
        self.machine.notes.append(f"{_TYPED}, where `{event[:60]}` is history expansion. Nothing ran.")
        return self.context.fail(f"{event}: event not found", self.context.status)
