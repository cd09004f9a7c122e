"""The commands that run inside the shell's own process."""

import operator
import re
import shlex
from collections.abc import Awaitable, Callable
from signal import SIGTERM, Signals

from delegate_check.fakes.sandbox.shell.context import Context, Leave, LeaveLoop
from delegate_check.fakes.sandbox.shell.options import read_number
from delegate_check.fakes.sandbox.shell.quoting import read_ansi_c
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
    if len(names) > 1:
        return context.complain("bash: cd: too many arguments")
    path = context.path(names[0] or ".")
    if not context.machine.files.is_directory(path):
        return context.complain(f"bash: cd: {names[0]}: No such file or directory")
    context.cwd = context.variables["PWD"] = path
    return 0


async def _pwd(context: Context, words: list[str]) -> int:
    context.print(f"{context.cwd}\n")
    return 0


async def _echo(context: Context, words: list[str]) -> int:
    if (words and re.fullmatch(r"-n*[eE][neE]*|-nn+", words[0])) or words[:2] == ["-n", "-n"]:
        raise NotModelled(f"echo {words[0]}")
    context.print(" ".join(words[1:]) if words[:1] == ["-n"] else " ".join(words) + "\n")
    return 0


async def _printf(context: Context, words: list[str]) -> int:
    template, *values = words[words[:1] == ["--"] :] or ["-"]
    if template.startswith("-") and words[:1] != ["--"]:
        raise NotModelled(f"printf {template[:60]}")
    values.reverse()

    def fill(piece: str) -> str:
        if not piece.startswith("%"):
            return read_ansi_c(piece)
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
    return int(not _holds(context, words))


async def _bracket(context: Context, words: list[str]) -> int:
    return await _test(context, words[:-1]) if words[-1:] == ["]"] else context.complain("bash: [: missing `]'", 2)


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
        case ["-e" | "-r" | "-w" | "-d" | "-f" | "-s" as flag, name]:
            entry = context.machine.files.find(context.path(name)) if name else None
            is_directory = isinstance(entry, dict)
            only = {"-d": is_directory, "-f": not is_directory, "-s": is_directory or bool(entry)}
            return entry is not None and only.get(flag, True)
    raise NotModelled(f"the condition `{shlex.join(words)[:60]}`")


async def _wait(context: Context, words: list[str]) -> int:
    if not words:
        for job in context.jobs:
            await job.wait()
    status = 0
    for word in words:
        waited = next((job for job in context.jobs if job.pid == read_number("wait", word)), None)
        status = await waited.wait() if waited else context.complain(f"bash: wait: pid {word} is not a child", 127)
    return status


async def _disown(context: Context, words: list[str]) -> int:
    if words:
        return 0
    return 0 if context.jobs and context.jobs.pop() else context.complain("bash: disown: current: no such job")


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
        case ["-s", name, *words]:
            signal = read_signal(name)
        case [option, _, *_] if option.startswith("-") and option != "--":
            signal, words = read_signal(option[1:]), words[1:]
    status = 0
    for word in words[words[:1] == ["--"] :] or [""]:
        if word in ("", "-") or not context.machine.find(target := read_number("kill", word)):
            status = context.complain(f"bash: kill: ({word}) - No such process")
        elif signal:
            context.machine.kill(target, signal)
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
    "true": _true,
    "umask": _true,
    "unset": _unset,
    "wait": _wait,
}
