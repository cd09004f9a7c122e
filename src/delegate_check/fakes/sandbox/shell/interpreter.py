"""Runs a parsed command line. Each process is a task, so waiting takes the event loop's time and no other."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from signal import SIGINT, SIGKILL, SIGQUIT

from delegate_check.fakes.sandbox.files import MAX_FILE_BYTES, append
from delegate_check.fakes.sandbox.shell.builtins import builtin
from delegate_check.fakes.sandbox.shell.context import Context, Leave, LeaveLoop, Streams, reader_of
from delegate_check.fakes.sandbox.shell.jobs import SIGNAL_WORDS
from delegate_check.fakes.sandbox.shell.launching import become
from delegate_check.fakes.sandbox.shell.leaks import note_leak
from delegate_check.fakes.sandbox.shell.machine import Process
from delegate_check.fakes.sandbox.shell.parser import BadSyntax, parse
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text
from delegate_check.fakes.sandbox.shell.tree import (
    Command,
    For,
    Group,
    If,
    Job,
    Loop,
    Parameter,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Substitution,
    Text,
    Word,
)
from delegate_check.harness.program_endings import Kill, NotModelled

MAX_ROUNDS = 10_000
_ROUND_SECONDS = 0.001
_SPECIAL_BUILTINS = (":", "exec", "exit", "export", "set", "trap", "unset")
"""dash ends when a redirect of one of these fails."""
_PATTERN = re.compile(r"[*?]|\[[^\[\]]+\]|\{[^{}]*(,|\.\.)[^{},]*\}")


async def run_line(context: Context, line: str, *, last: bool = False) -> int:
    """`last` says that the shell ends after this line, so that the final command may take over its process."""

    async def parse_and_run() -> int:
        note_leak(context, line)
        try:
            script = parse(line, dash=context.dash)
        except BadSyntax as error:
            return context.fail(str(error), 2)
        return await Shell(context).script(script, last=last)

    return await _to_its_end(context, parse_and_run())


async def _to_its_end(context: Context, work: Awaitable[int]) -> int:
    try:
        status = await work
    except Leave as leave:
        status = leave.status
    except LeaveLoop:
        status = 0
    except NotModelled as gap:
        status = context.not_modelled(str(gap))
    except asyncio.CancelledError as cancellation:
        if not context.dash and Kill.behind(cancellation).signal != SIGKILL:
            await _run_exit_trap(context, context.status)
        raise
    return await _run_exit_trap(context, status)


async def _run_exit_trap(context: Context, status: int) -> int:
    trap, context.exit_trap, context.status = context.exit_trap, "", status
    try:
        if trap:
            await Shell(context).script(parse(trap, dash=context.dash))
    except Leave as leave:
        return leave.status
    except (BadSyntax, LeaveLoop, NotModelled):
        return context.not_modelled(f"the trap `{trap[:60]}`")
    return status


class Shell:
    def __init__(self, context: Context, tested: bool = False) -> None:
        self.context = context
        self.tested = tested
        """The status is a condition, so `set -e` does not apply."""

    def fork(self, body: Callable[["Shell"], Awaitable[int]], streams: Streams | None = None) -> Process:
        return self.context.spawn(
            lambda child: _to_its_end(child, body(Shell(child, self.tested))),
            streams,
            new_group=self.context.job_table is not None,
        )

    async def script(self, script: Script, *, last: bool = False) -> int:
        context, status = self.context, 0
        for job in script:
            # Which process a pid names decides what `kill` stops. This is the rule of bash 5.2.
            takes_over = (
                last and job is script[-1] and not (job.pipelines[-1].commands[-1].redirects or context.exit_trap)
            )
            if job.background:
                self.start_in_background(job)
            status = context.status = 0 if job.background else await self.job(job, last=takes_over)
        return status

    def start_in_background(self, job: Job) -> None:
        context, table = self.context, self.context.job_table
        streams = context.streams if table else replace(context.streams, stdin=reader_of(b""))
        process = self.fork(partial(Shell.job, job=job, last=len(job.pipelines) == 1), streams)
        process.background = True
        context.jobs.append(process)
        context.variables["!"] = str(process.pid)
        if table is None:
            process.ignored |= {SIGINT, SIGQUIT}
        elif (announcement := table.add(process, job.text, context.shown_cwd)) and not context.sourcing:
            context.complain(announcement)

    async def job(self, job: Job, *, last: bool = False) -> int:
        context = self.context
        for pipeline in job.pipelines:
            if pipeline.after and (pipeline.after == "&&") != (context.status == 0):
                continue
            tested = self.tested or pipeline.negated or pipeline is not job.pipelines[-1]
            status = await Shell(context, tested).pipeline(pipeline, last and not tested)
            context.status = int(not status) if pipeline.negated else status
            final = pipeline.commands[-1]
            decides = isinstance(final, Simple) or len(pipeline.commands) > 1 or getattr(final, "subshell", False)
            if status and decides and not tested and "errexit" in context.options:
                raise Leave(status)
        return context.status

    async def pipeline(self, pipeline: Pipeline, last: bool) -> int:
        if len(pipeline.commands) == 1:
            status = await self.command(pipeline.commands[0], last=last)
            self.context.pipe_statuses = [status]
            return status
        streams, processes = self.context.streams, []
        for command in pipeline.commands[:-1]:
            pipe = _Pipe()
            body = partial(Shell.command, command=command, last=True)
            processes.append(self.fork(body, replace(streams, stdout=pipe.write)))
            processes[-1].task.add_done_callback(pipe.close)
            streams = replace(streams, stdin=pipe.reader)
        processes.append(self.fork(partial(Shell.command, command=pipeline.commands[-1], last=True), streams))
        statuses = self.context.pipe_statuses = [await process.wait() for process in processes]
        self.context.report_jobs()
        return next(filter(None, reversed(statuses)), 0) if "pipefail" in self.context.options else statuses[-1]

    async def command(self, command: Command, *, last: bool = False) -> int:
        context = self.context
        before = context.streams
        context.line = context.line and command.line
        argv = await self.fields(command.words) if isinstance(command, Simple) else []
        try:
            for redirect in command.redirects:
                context.streams = await self.redirected(redirect)
            if last or argv[:1] == ["exec"]:
                before = context.streams
                context.keep_streams()
            if isinstance(command, Simple):
                return await self.simple(command, argv, last)
            return await self.compound(command, last)
        except OSError as error:
            status = context.fail(f"{error.filename}: {error.strerror}", 2 if context.dash else 1)
            stops = not (isinstance(command, Simple) or self.tested) and "errexit" in context.options
            if stops or (context.dash and argv and argv[0] in _SPECIAL_BUILTINS):
                raise Leave(status) from None
            return status
        finally:
            context.streams = before

    async def redirected(self, redirect: Redirect) -> Streams:
        context, streams = self.context, self.context.streams
        target = await self.joined(redirect.target)
        try:
            match redirect.descriptor, redirect.operator:
                case 0, "<<":
                    return replace(streams, stdin=reader_of(as_bytes(target)))
                case 0, "<":
                    return replace(streams, stdin=context.reader(target))
                case 1 | 2, ">" | ">>":
                    output = context.writer(target, truncate=redirect.operator == ">")
                case 1 | 2, ">&" if target in ("1", "2"):
                    output = streams.stdout if target == "1" else streams.stderr
                case _:
                    raise NotModelled(f"the redirect `{redirect.descriptor}{redirect.operator}{target[:60]}`")
        except OSError as error:
            error.filename = target
            if context.dash:
                reads = redirect.operator == "<"
                error.filename = f"cannot {'open' if reads else 'create'} {target}"
                if isinstance(error, FileNotFoundError):
                    error.strerror = "No such file" if reads else "Directory nonexistent"
            raise
        return replace(streams, stdout=output) if redirect.descriptor == 1 else replace(streams, stderr=output)

    async def simple(self, command: Simple, argv: list[str], last: bool) -> int:
        context = self.context
        if not argv:
            for name, word in command.assignments:
                context.variables[name] = await self.joined(word)
            substituted = any(isinstance(part, Substitution) for _, word in command.assignments for part in word)
            return context.status if substituted else 0
        if built_in := builtin(context, argv[0]):
            return await built_in(context, argv[1:])
        assigned = {name: await self.joined(word) for name, word in command.assignments}

        async def start(shell: Shell, argv: list[str]) -> int:
            for name, value in assigned.items():
                shell.context.export(name, value)
            return await become(shell.context, argv, run_line)

        if argv[0] == "exec":
            if argv[1:]:
                context.exit_trap = ""
                raise Leave(await start(Shell(context.fork(context.process)), argv[1:]))
            return 0
        return await self.subshell(partial(start, argv=argv), last)

    async def subshell(self, body: Callable[["Shell"], Awaitable[int]], last: bool) -> int:
        """A process that has nothing left to do afterwards needs no child for it."""
        if last:
            return await body(self)
        process = self.fork(body)
        status = await process.wait()
        if process.task.cancelled() and process.signal != SIGINT:
            self.context.complain(SIGNAL_WORDS.get(process.signal, "Killed"))
        self.context.report_jobs()
        return status

    async def compound(self, command: Command, last: bool) -> int:
        condition, status = Shell(self.context, tested=True), 0
        match command:
            case Group([Job([Pipeline("", [only], False)], False)], subshell=True):
                status = await self.subshell(partial(Shell.command, command=only, last=True), last)
            case Group(script, subshell=True):
                status = await self.subshell(partial(Shell.script, script=script, last=True), last)
            case Group(script):
                status = await self.script(script)
            case If(branches):
                for test, body in branches:
                    if await condition.script(test) == 0:
                        return await self.script(body)
            case Loop(test, body, until):
                for _ in range(MAX_ROUNDS):
                    if (await condition.script(test) == 0) == until:
                        return status
                    status, goes_on = await self.round(body)
                    if not goes_on:
                        return status
                raise NotModelled(f"a loop of over {MAX_ROUNDS} rounds")
            case For(name, values, body):
                for value in await self.fields(values):
                    self.context.variables[name] = value
                    status, goes_on = await self.round(body)
                    if not goes_on:
                        break
        return status

    async def round(self, body: Script) -> tuple[int, bool]:
        # A loop that never sleeps must still let the clock move, or nothing that it waits for could happen.
        await asyncio.sleep(_ROUND_SECONDS)
        try:
            return await self.script(body), True
        except LeaveLoop as leave:
            return 0, leave.goes_on

    async def fields(self, words: list[Word]) -> list[str]:
        fields: list[str] = []
        for word in words:
            current: list[list[Text]] = [[]]
            for part, text in zip(word, await self.pieces(word), strict=True):
                splits = not part.quoted and not isinstance(part, Text)
                for index, piece in enumerate(re.split(r"[ \t\n]+", text) if splits else [text]):
                    if index:
                        current.append([])
                    if piece or not splits:
                        current[-1].append(Text(piece, part.quoted))
            for pieces in filter(None, current):
                fields.append("".join(piece.text for piece in pieces))
                if _PATTERN.search("".join("_" if piece.quoted else piece.text for piece in pieces)):
                    raise NotModelled(f"the file name pattern `{fields[-1][:60]}`")
        return fields

    async def joined(self, word: Word) -> str:
        return "".join(await self.pieces(word))

    async def pieces(self, word: Word) -> list[str]:
        pieces = [await self.expanded(part) for part in word]
        if word and isinstance(word[0], Text) and not word[0].quoted and re.match(r"~(/|$)", pieces[0]):
            pieces[0] = self.context.variables.get("HOME", "") + pieces[0][1:]
        if sum(map(len, pieces)) > MAX_FILE_BYTES:
            raise NotModelled(f"a word of over {MAX_FILE_BYTES} characters")
        return pieces

    async def expanded(self, part: Text | Parameter | Substitution) -> str:
        context = self.context
        if isinstance(part, Text):
            return part.text
        if isinstance(part, Substitution):
            return await self.substituted(part.script)
        if context.dash and part.name.startswith("PIPESTATUS["):
            raise Leave(context.fail("Bad substitution", 2))
        special = {"?": context.status, "$": context.shell_pid, "#": len(context.arguments) - 1}
        special |= {f"PIPESTATUS[{index}]": status for index, status in enumerate(context.pipe_statuses)}
        special_values = {str(name): str(value) for name, value in (*special.items(), *enumerate(context.arguments))}
        value = special_values.get(part.name, context.variables.get(part.name))
        if not value and part.default is not None:
            return await self.joined(part.default)
        if value is None and "nounset" in context.options:
            if context.dash:
                raise Leave(context.fail(f"{part.name}: parameter not set", 2))
            is_command_string = context.process.pid == context.shell_pid and "-c" in context.process.argv
            status = 127 if is_command_string and "errexit" not in context.options else 1
            raise Leave(context.fail(f"{part.name}: unbound variable", status), ends_a_terminal=False)
        return (value or "").removesuffix(part.suffix)

    async def substituted(self, script: Script) -> str:
        context, output = self.context, bytearray()
        streams = replace(context.streams, stdout=lambda data: append(output, data, "command substitution"))
        # bash turns `set -e` off in there, and dash does not.
        tested = self.tested or not context.dash
        process = context.spawn(lambda child: _to_its_end(child, Shell(child, tested).script(script)), streams)
        context.status = await process.wait()
        await context.machine.released(streams.stdout)
        return as_text(bytes(output)).rstrip("\n")


class _Pipe:
    def __init__(self) -> None:
        self.reader = asyncio.StreamReader()
        self.closed = False

    def write(self, data: bytes) -> None:
        if not self.closed:
            self.reader.feed_data(data)

    def close(self, _: object) -> None:
        self.closed = True
        self.reader.feed_eof()
