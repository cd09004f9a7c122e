"""Starting a program in the current process, and the commands whose job is to start another."""

import asyncio
import itertools
import posixpath
import re
from collections.abc import Awaitable, Callable
from signal import SIGKILL, SIGTERM
from typing import Protocol

from delegate_check.fakes.sandbox.shell.builtins import BUILTINS, read_signal, set_options
from delegate_check.fakes.sandbox.shell.context import Context
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL, Process
from delegate_check.fakes.sandbox.shell.options import read_options
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text
from delegate_check.fakes.sandbox.shell.utilities import UTILITIES, read_duration
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import MAX_ARGUMENT_BYTES, Invocation

MAX_DEPTH = 16
TIMED_OUT = 124


class RunLine(Protocol):
    def __call__(self, context: Context, line: str, *, last: bool) -> Awaitable[int]: ...


async def become(context: Context, argv: list[str], run_line: RunLine) -> int:
    """What `exec` does: the process runs `argv` and ends with it."""
    name, machine = posixpath.basename(argv[0]), context.machine
    context.process.argv = argv
    context.depth += 1
    if any(len(as_bytes(word)) >= MAX_ARGUMENT_BYTES for word in argv):
        return context.complain(f"bash: {argv[0][:60]}: Argument list too long", 126)
    try:
        if context.depth > MAX_DEPTH:
            raise NotModelled(f"commands that start each other over {MAX_DEPTH} deep")
        if "/" in argv[0] and machine.files.exists(context.path(argv[0])):
            return await _script_file(context, argv, run_line)
        if name in machine.programs:
            return await machine.programs[name](_invocation(context, argv))
        if name in _LAUNCHERS:
            return await _LAUNCHERS[name](context, argv[1:], run_line)
        if command := UTILITIES.get(name) or BUILTINS.get(name):
            return await command(context, argv[1:])
        raise NotModelled(f"the command `{name[:60]}`")
    except NotModelled as gap:
        return context.not_modelled(str(gap))
    except OSError as error:
        return context.complain(f"{name}: {error.filename}: {error.strerror}")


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
    first_line = context.machine.files.read(context.path(argv[0])).partition(b"\n")[0]
    if first_line.startswith(b"#!") and not re.search(rb"[/ ](ba)?sh$", first_line):
        raise NotModelled(f"a script that starts with `{as_text(first_line)[:60]}`")
    return await _bash(context, argv, run_line)


async def _bash(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("bash", words, "celuo:", ["login", "noprofile", "norc"], anywhere=False)
    context.variables, context.options, context.jobs = context.environment, set(), []
    context.shell_pid, context.status = context.process.pid, 0
    context.export("PWD", context.cwd)
    for option in ("-e", "-u", "-o"):
        if option in options:
            await set_options(context, [option, *filter(None, [options[option]])])
    if "-c" in options and operands:
        context.arguments = operands[1:] or ["bash"]
        return await run_line(context, operands[0], last=True)
    context.arguments = operands or ["bash"]
    return await run_line(context, as_text(await context.reader(operands[0] if operands else "-").read()), last=False)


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


async def _setsid(context: Context, words: list[str], run_line: RunLine) -> int:
    argv = _command_of("setsid", read_options("setsid", words, anywhere=False)[1])
    if context.process.group == context.process.pid:
        # A group's leader cannot start a session, so the real one forks, and `$!` names a process that has ended.
        _start(context, None, argv, run_line)
        return 0
    context.process.group, context.process.foreground_of = context.process.pid, None
    return await become(context, argv, run_line)


def _start(context: Context, parent: Process | None, argv: list[str], run_line: RunLine) -> Process:
    return context.machine.spawn(parent, lambda process: become(context.fork(process), argv, run_line))


async def _timeout(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("timeout", words, "k:s:", ["kill-after=", "signal="], anywhere=False)
    argv = _command_of("timeout", operands[1:])
    signal = read_signal(options.get("-s") or options.get("--signal") or str(int(SIGTERM)))
    seconds, machine = read_duration(operands[0]), context.machine
    context.process.group = context.process.pid
    child = _start(context, context.process, argv, run_line)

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
    await child.wait()
    return KILLED_BY_SIGNAL + SIGKILL if signal == SIGKILL else TIMED_OUT


async def _which(context: Context, words: list[str], run_line: RunLine) -> int:
    for name in words:
        if name not in {*context.machine.programs, *_LAUNCHERS, *UTILITIES}:
            raise NotModelled(f"whether the sandbox has `{name[:60]}`")
        context.print(f"/usr/bin/{name}\n")
    return 0


async def _command(context: Context, words: list[str], run_line: RunLine) -> int:
    options, operands = read_options("command", words, "v", anywhere=False)
    return await (_which if options else become)(context, _command_of("command", operands), run_line)


_LAUNCHERS = {
    "bash": _bash,
    "command": _command,
    "env": _env,
    "nice": _plain_wrapper("nice", "n:"),
    "nohup": _plain_wrapper("nohup", ""),
    "stdbuf": _plain_wrapper("stdbuf", "i:o:e:"),
    "setsid": _setsid,
    "sh": _bash,
    "timeout": _timeout,
    "which": _which,
}
