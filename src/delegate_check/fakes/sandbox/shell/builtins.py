"""The commands that run inside the shell's own process."""

import operator
import re
import shlex
from collections.abc import Awaitable, Callable
from functools import partial
from signal import SIGKILL, SIGTERM, Signals

from delegate_check.fakes.sandbox.shell.context import Context, Leave, LeaveLoop
from delegate_check.fakes.sandbox.shell.options import read_number
from delegate_check.fakes.sandbox.shell.quoting import read_escapes
from delegate_check.harness.program_endings import NotModelled

ShellCommand = Callable[[Context, list[str]], Awaitable[int]]
_SHELL_OPTIONS = {"e": "errexit", "E": "errtrace", "u": "nounset"}
_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_FATAL_SIGNALS = ("HUP", "INT", "QUIT", "KILL", "TERM")


async def _true(context: Context, words: list[str]) -> int:
    return 0


async def _false(context: Context, words: list[str]) -> int:
    return 1


async def _cd(context: Context, words: list[str]) -> int:
    names = words[words[:1] == ["--"] :] or [context.variables.get("HOME", "/")]
    if names[0].startswith("-"):
        raise NotModelled(f"cd {names[0][:60]}")
    if len(names) > 1 and not context.dash:
        return context.fail("cd: too many arguments")
    path = context.path(names[0] or ".")
    if not context.machine.files.is_directory(path):
        if context.dash:
            return context.fail(f"cd: can't cd to {names[0]}", 2)
        why = "Not a directory" if context.machine.files.exists(path) else "No such file or directory"
        return context.fail(f"cd: {names[0]}: {why}")
    context.cwd = context.variables["PWD"] = path
    return 0


async def _pwd(context: Context, words: list[str]) -> int:
    context.print(f"{context.cwd}\n")
    return 0


async def _echo(context: Context, words: list[str]) -> int:
    if not context.dash and ((words and re.fullmatch(r"-n*[eE][neE]*|-nn+", words[0])) or words[:2] == ["-n", "-n"]):
        raise NotModelled(f"echo {words[0]}")
    text = " ".join(words[1:]) if words[:1] == ["-n"] else " ".join(words) + "\n"
    context.print(read_escapes(text, octal="0?[0-7]{1,3}", dash=True) if context.dash else text)
    return 0


async def _printf(context: Context, words: list[str]) -> int:
    template, *values = words[words[:1] == ["--"] :] or ["-"]
    if template.startswith("-") and words[:1] != ["--"]:
        raise NotModelled(f"printf {template[:60]}")
    values.reverse()

    def fill(piece: str) -> str:
        if not piece.startswith("%"):
            return read_escapes(piece, octal="[0-7]{1,3}", literal="" if context.dash else "'\"?", dash=context.dash)
        if piece not in ("%s", "%d", "%%"):
            raise NotModelled(f"the printf format `{piece}`")
        value = "%" if piece == "%%" else values.pop() if values else ""
        return str(read_number("printf", value or "0")) if piece == "%d" else value

    while True:
        left = len(values)
        context.print("".join(map(fill, re.split(r"(?s)(%.?)", template))))
        if len(values) in (0, left):
            return 0


async def _export(context: Context, words: list[str]) -> int:
    for word in words or ["-p"]:
        name, equals, value = word.partition("=")
        if not name.isidentifier():
            raise NotModelled(f"export {name[:60]}")
        context.exported.add(name)
        if equals:
            context.variables[name] = value
    return 0


async def _unset(context: Context, words: list[str]) -> int:
    for name in words:
        context.variables.pop(name, None)
        context.exported.discard(name)
    return 0


async def set_options(context: Context, words: list[str]) -> int:
    ahead = list(reversed(words or ["set"]))
    while ahead:
        word = ahead.pop()
        if not re.fullmatch(r"[-+][eEuo]+", word):
            raise NotModelled(f"the shell option `{word[:60]}`")
        for letter in word[1:]:
            name = ahead.pop() if letter == "o" and ahead else _SHELL_OPTIONS.get(letter, "o")
            if context.dash and name in ("pipefail", "errtrace"):
                raise Leave(context.fail(f"set: Illegal option -{letter}{f' {name}' * (letter == 'o')}", 2))
            if name not in ("pipefail", *_SHELL_OPTIONS.values()):
                raise NotModelled(f"the shell option `{name[:60]}`")
            (context.options.add if word[0] == "-" else context.options.discard)(name)
    return 0


async def _exit(context: Context, words: list[str]) -> int:
    raise Leave(read_number("exit", words[0]) % 256 if words else context.status)


def _leave_loop(goes_on: bool) -> ShellCommand:
    async def leave(context: Context, words: list[str]) -> int:
        if words:
            raise NotModelled("leaving several loops at once")
        raise LeaveLoop(goes_on)

    return leave


async def _test(context: Context, words: list[str]) -> int:
    if context.dash and "==" in words[1:-1]:
        return context.fail(f"[: {words[0]}: unexpected operator", 2)
    return int(not _holds(context, words))


async def _bracket(context: Context, words: list[str]) -> int:
    return await _test(context, words[:-1]) if words[-1:] == ["]"] else context.fail("[: missing `]'", 2)


def _holds(context: Context, words: list[str]) -> bool:
    match words:
        case [] | [_]:
            return any(words)
        case [left, "=" | "==" | "!=" as sign, right]:
            return (left == right) != (sign == "!=")
        case [left, sign, right] if sign in _COMPARISONS:
            return bool(_COMPARISONS[sign](read_number("test", left), read_number("test", right)))
        case ["!", *rest] if len(rest) <= 3:
            return not _holds(context, rest)
        case ["-n" | "-z" as flag, text]:
            return bool(text) == (flag == "-n")
        case ["-e" | "-d", name] if process := re.fullmatch(r"/proc/([1-9]\d{0,9})?/?", name):
            return not process[1] or context.machine.send(int(process[1]), 0)
        case ["-x", name]:
            return bool(name) and context.machine.files.is_executable(context.path(name))
        case ["-e" | "-r" | "-w" | "-d" | "-f" | "-s" as flag, name]:
            files = context.machine.files
            if not name or not files.exists(path := context.path(name)):
                return False
            is_directory = files.is_directory(path)
            only = {"-d": is_directory, "-f": not is_directory, "-s": is_directory or not files.is_empty(path)}
            return only.get(flag, True)
    raise NotModelled(f"the condition `{shlex.join(words)[:60]}`")


async def _wait(context: Context, words: list[str]) -> int:
    jobs, status = {job.pid: job for job in context.jobs if not job.disowned}, 0
    for job in () if words else jobs.values():
        await job.wait()
    for word in words:
        waited = jobs.get(read_number("wait", word))
        status = await waited.wait() if waited else context.fail(f"wait: pid {word} is not a child of this shell", 127)
    context.report_jobs()
    return status


async def _disown(context: Context, words: list[str]) -> int:
    jobs = [job for job in context.jobs if not job.disowned]
    named = [word for word in words if word not in ("-a", "-h")]
    if named:
        jobs = [job for job in jobs if job.pid in {read_number("disown", word) for word in named}]
    for job in jobs if named or "-a" in words else jobs[-1:]:
        job.disowned = True
    return 0 if jobs or "-a" in words else context.fail(f"disown: {named[0] if named else 'current'}: no such job")


async def _trap(context: Context, words: list[str]) -> int:
    """Only a command for the shell's exit, and ignoring a signal."""
    action, *events = words or ["-p"]
    for event in events or [action]:
        if events and event in ("EXIT", "0") and not context.job_table:
            context.exit_trap = "" if action == "-" else action
        elif events and not action and (signal := read_signal(event)) != SIGKILL:
            context.process.ignored |= {signal}
        else:
            raise NotModelled(f"a trap for `{event[:60]}`")
    return 0


async def _not_in_dash(name: str, context: Context, words: list[str]) -> int:
    context.machine.notes.append(f"The sandbox's `sh` is dash, which has no `{name}`.")
    return context.fail(f"{name}: not found", 127)


def builtin(context: Context, name: str) -> ShellCommand | None:
    if context.dash and name in ("[[", "disown", "source"):
        return partial(_not_in_dash, name)
    return BUILTINS.get(name)


def read_signal(word: str) -> int:
    """Zero only asks whether the process exists."""
    known = {"0": 0} | {key: Signals[f"SIG{name}"] for name in _FATAL_SIGNALS for key in (name, f"SIG{name}")}
    known |= {str(int(number)): number for number in known.values()}
    if word.upper() not in known:
        raise NotModelled(f"the signal `{word[:60]}`")
    return known[word.upper()]


async def _kill(context: Context, words: list[str]) -> int:
    signal: int = SIGTERM
    match words:
        case [option, "--", *_] if context.dash and option.startswith("-"):
            return context.fail("kill: Illegal number: -", 2)
        case ["-s", name, *words]:
            signal = read_signal(name)
        case [option, _, *_] if option.startswith("-") and option != "--":
            signal, words = read_signal(option[1:]), words[1:]
    status = 0
    for word in words[words[:1] == ["--"] :] or [""]:
        if word in ("", "-") or not context.machine.send(read_number("kill", word), signal):
            status = context.fail("kill: No such process\n" if context.dash else f"kill: ({word}) - No such process")
    return status


BUILTINS: dict[str, ShellCommand] = {
    ":": _true,
    "[": _bracket,
    "break": _leave_loop(goes_on=False),
    "cd": _cd,
    "continue": _leave_loop(goes_on=True),
    "disown": _disown,
    "echo": _echo,
    "exit": _exit,
    "export": _export,
    "false": _false,
    "kill": _kill,
    "printf": _printf,
    "pwd": _pwd,
    "set": set_options,
    "test": _test,
    "trap": _trap,
    "true": _true,
    "umask": _true,
    "unset": _unset,
    "wait": _wait,
}
