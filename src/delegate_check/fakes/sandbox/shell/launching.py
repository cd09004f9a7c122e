"""Starting a program in the current process, and the commands whose job is to start another."""

import asyncio
import itertools
import posixpath
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from signal import SIGHUP, SIGKILL, SIGTERM
from typing import Protocol

from delegate_check.fakes.sandbox.shell.builtins import BUILTINS, read_signal, set_options
from delegate_check.fakes.sandbox.shell.context import Context, Leave, reader_of
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL
from delegate_check.fakes.sandbox.shell.options import read_options
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text
from delegate_check.fakes.sandbox.shell.utilities import UTILITIES, complain_of, read_duration
from delegate_check.harness.host_git import git
from delegate_check.harness.launchers import find_agent
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import MAX_ARGUMENT_BYTES, Invocation

MAX_DEPTH = 16
TIMED_OUT = 124
CANNOT_RUN, NOT_FOUND = 126, 127
TOO_LONG = "Linux refuses an argument or a variable of 128 KiB or more (E2BIG)."
_ON_NODE = {"codex"}
"""Node takes back the signals that it was told to ignore, so `nohup` does not protect these."""


class RunLine(Protocol):
    def __call__(self, context: Context, line: str, *, last: bool) -> Awaitable[int]: ...


async def become(context: Context, argv: list[str], run_line: RunLine) -> int:
    """What `exec` does: the process runs `argv` and ends with it."""
    machine = context.machine
    if machine.is_local and (agent := find_agent(argv, context.environment, machine.programs)):
        argv, context.variables = agent
        context.exported = set(context.variables)
    name = posixpath.basename(argv[0])
    context.process.argv = argv
    context.depth += 1
    if too_long([*argv, *map("=".join, context.environment.items())]):
        machine.notes.append(f"`{name[:60]}` did not start. {TOO_LONG}")
        return context.fail(f"{argv[0][:60]}: Argument list too long", CANNOT_RUN)
    try:
        if context.depth > MAX_DEPTH:
            raise NotModelled(f"commands that start each other over {MAX_DEPTH} deep")
        if "/" in argv[0] and not (machine.is_local and name in {*machine.programs, *COMMANDS, "git"}):
            if machine.files.exists(context.path(argv[0])):
                return await _script_file(context, argv, run_line)
            if argv[0].startswith(("./", "../", "/tmp/")):
                return context.fail(f"{argv[0]}: No such file or directory", NOT_FOUND)
        if name in machine.programs:
            if name in _ON_NODE:
                context.process.ignored = frozenset()
            return await machine.programs[name](_invocation(context, argv))
        if name == "git" and machine.is_local:
            return await git(_invocation(context, argv))
        if name in _LAUNCHERS:
            return await _LAUNCHERS[name](context, argv[1:], run_line)
        if command := UTILITIES.get(name) or BUILTINS.get(name):
            context.dash = False
            return await command(context, argv[1:])
        raise NotModelled(f"the command `{name[:60]}`")
    except NotModelled as gap:
        return context.not_modelled(str(gap))
    except OSError as error:
        return complain_of(context, name, error, argv[1:])


def too_long(words: list[str]) -> bool:
    return any(len(as_bytes(word)) >= MAX_ARGUMENT_BYTES for word in words)


def _invocation(context: Context, argv: list[str]) -> Invocation:
    streams = context.streams
    return Invocation(
        argv,
        context.environment,
        context.cwd,
        context.machine.files,
        context.reader("-").read,
        streams.stdout,
        streams.stderr,
        stdin_is_terminal=streams.stdin is None,
    )


async def _script_file(context: Context, argv: list[str], run_line: RunLine) -> int:
    files, path = context.machine.files, context.path(argv[0])
    if files.is_directory(path):
        return context.fail(f"{argv[0]}: Is a directory", CANNOT_RUN)
    if not files.is_executable(path):
        context.machine.notes.append(f"{argv[0][:60]} did not start: a script needs `chmod +x`.")
        return context.fail(f"{argv[0]}: Permission denied", CANNOT_RUN)
    first_line = files.read(path).partition(b"\n")[0]
    if not first_line.startswith(b"#!"):
        return await _shell("sh" if context.dash else "bash", context, argv, run_line)
    if not (named := re.search(rb"[/ ]((?:ba)?sh)$", first_line)):
        raise NotModelled(f"a script that starts with `{as_text(first_line)[:60]}`")
    return await _shell(as_text(named[1]), context, argv, run_line)


async def _shell(name: str, context: Context, words: list[str], run_line: RunLine) -> int:
    dash = name == "dash" or (name == "sh" and context.machine.sh_is_dash)
    options, operands = read_options(
        name, words, "celuo:", [] if dash else ["login", "noprofile", "norc"], anywhere=False
    )
    context.variables, context.options, context.jobs = context.environment, set(), []
    context.shell_pid, context.status, context.dash, context.line = context.process.pid, 0, dash, 1
    context.arguments = [name]
    context.export("PWD", context.cwd)
    try:
        for option in ("-e", "-u", "-o"):
            if option in options:
                await set_options(context, [option, *filter(None, [options[option]])])
    except Leave as leave:
        return leave.status
    if "-c" in options and operands:
        context.arguments = operands[1:] or [name]
        return await run_line(context, operands[0], last=not dash)
    try:
        script = await context.reader(operands[0] if operands else "-").read()
    except FileNotFoundError:
        if dash:
            return context.complain(f"{name}: 0: cannot open {operands[0]}: No such file", 2)
        return context.complain(f"{name}: {operands[0]}: No such file or directory", NOT_FOUND)
    context.arguments = operands or [name]
    return await run_line(context, as_text(script), last=False)


async def _env(context: Context, words: list[str], run_line: RunLine) -> int:
    while words[:1] == ["-u"] and len(words) > 1:
        context.exported.discard(words[1])
        words = words[2:]
    options, operands = read_options("env", words, "i", anywhere=False)
    if "-i" in options:
        context.exported.clear()
    assignments = list(itertools.takewhile(lambda word: "=" in word, operands))
    for assignment in assignments:
        context.export(*assignment.split("=", 1))
    if argv := operands[len(assignments) :]:
        return await become(context, argv, run_line)
    context.print("".join(f"{name}={value}\n" for name, value in context.environment.items()))
    return 0


def _command_of(name: str, operands: list[str]) -> list[str]:
    if not operands:
        raise NotModelled(f"{name} without a command")
    return operands


def _plain_wrapper(name: str, options: str) -> Callable[[Context, list[str], RunLine], Awaitable[int]]:
    """It changes nothing that the fake has, such as buffering or priority."""

    async def wrap(context: Context, words: list[str], run_line: RunLine) -> int:
        return await become(context, _command_of(name, read_options(name, words, options, anywhere=False)[1]), run_line)

    return wrap


async def _nohup(context: Context, words: list[str], run_line: RunLine) -> int:
    """It also takes each stream that is still the terminal away from it, and says so."""
    argv, streams = _command_of("nohup", read_options("nohup", words, anywhere=False)[1]), context.streams
    changes = []
    if streams.stdin is None:
        streams = replace(streams, stdin=reader_of(b""))
        changes.append("ignoring input")
    if streams.stdout == streams.terminal:
        streams = replace(streams, stdout=context.writer("nohup.out", truncate=False))
        changes.append("appending output to 'nohup.out'")
    elif streams.stderr == streams.terminal:
        changes.append("redirecting stderr to stdout")
    if changes:
        context.complain(f"nohup: {' and '.join(changes)}")
    context.streams = replace(streams, stderr=streams.stdout) if streams.stderr == streams.terminal else streams
    context.process.ignored |= {SIGHUP}
    return await become(context, argv, run_line)


async def _setsid(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("setsid", words, "f", ["fork"], anywhere=False)
    start = partial(become, argv=_command_of("setsid", operands), run_line=run_line)
    # A group's leader cannot start a session, so the real one forks, and `$!` names a process that has ended.
    if options or context.process.group == context.process.pid:
        context.spawn(start, new_group=True).parent = None
        return 0
    context.process.group = context.process.pid
    return await start(context)


async def _timeout(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("timeout", words, "k:s:", ["kill-after=", "signal="], anywhere=False)
    argv = _command_of("timeout", operands[1:])
    signal = read_signal(options.get("-s") or options.get("--signal") or str(int(SIGTERM)))
    seconds, machine = read_duration(operands[0]), context.machine
    # It handles signals itself, which undoes a `nohup` before it, for its child too.
    context.process.group, context.process.ignored = context.process.pid, frozenset()
    child = context.spawn(partial(become, argv=argv, run_line=run_line))

    def pass_on(signal: int) -> None:
        for process in machine.find(-context.process.group):
            if process is not context.process:
                machine.signal(process, signal, with_children=True)

    try:
        await asyncio.wait([child.task], timeout=seconds or None)
    except asyncio.CancelledError as cancellation:
        received = Kill.behind(cancellation).signal
        if received == SIGKILL:
            raise
        pass_on(received)
        return await child.wait()
    if child.task.done():
        return await child.wait()
    pass_on(signal)
    await asyncio.wait(
        [child.task], timeout=read_duration(options.get("-k") or options.get("--kill-after", "0")) or None
    )
    if not child.task.done():
        pass_on(signal := SIGKILL)
    return KILLED_BY_SIGNAL + SIGKILL if signal == SIGKILL else TIMED_OUT


async def _which(context: Context, words: list[str], run_line: RunLine) -> int:
    for name in words:
        on_the_host = ("git", "npx") if context.machine.is_local else ()
        if name not in {*context.machine.programs, *COMMANDS, *on_the_host}:
            raise NotModelled(f"whether the sandbox has `{name[:60]}`")
        context.print(f"/usr/bin/{name}\n")
    return 0


async def _command(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("command", words, "v", anywhere=False)
    return await (_which if options else become)(context, _command_of("command", operands), run_line)


_LAUNCHERS: dict[str, Callable[[Context, list[str], RunLine], Awaitable[int]]] = {
    **{name: partial(_shell, name) for name in ("bash", "dash", "sh")},
    "command": _command,
    "env": _env,
    "nice": _plain_wrapper("nice", "n:"),
    "nohup": _nohup,
    "stdbuf": _plain_wrapper("stdbuf", "i:o:e:"),
    "setsid": _setsid,
    "timeout": _timeout,
    "which": _which,
}
COMMANDS = frozenset({*_LAUNCHERS, *UTILITIES, "echo", "false", "kill", "printf", "test", "true"})
"""Those that are also files on a real machine."""
