"""The file and process utilities, each with the options that adapters use."""

import asyncio
import base64
import binascii
import errno
import io
import posixpath
import re
from signal import SIGTERM

from delegate_check.fakes.sandbox.files import os_error
from delegate_check.fakes.sandbox.shell.builtins import BUILTINS, ShellCommand, read_signal
from delegate_check.fakes.sandbox.shell.context import Context
from delegate_check.fakes.sandbox.shell.options import read_number, read_options
from delegate_check.fakes.sandbox.shell.text_tools import TEXT_TOOLS
from delegate_check.harness.program_endings import NotModelled

_CHUNK_BYTES = 2**20
_FAILURES = {
    **dict.fromkeys(("head", "tail"), "cannot open '{}' for reading"),
    **dict.fromkeys(("cp", "mv"), "cannot stat '{}'"),
    "chmod": "cannot access '{}'",
    "mkdir": "cannot create directory ‘{}’",
    "rm": "cannot remove '{}'",
    "touch": "cannot touch '{}'",
}
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def complain_of(context: Context, name: str, error: OSError, words: list[str]) -> int:
    failed = _FAILURES.get(name, "{}").format(context.as_given(error, words))
    return context.complain(f"{name}: {failed}: {error.strerror}")


def read_duration(word: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+)([smhd]?)", word)):
        raise NotModelled(f"the duration `{word[:60]}`")
    return float(match[1]) * _SECONDS_IN[match[2]]


async def _one_input(context: Context, name: str, operands: list[str]) -> bytes:
    if len(operands) > 1:
        raise NotModelled(f"{name} of several files")
    return await context.reader(operands[0] if operands else "-").read()


async def _cat(context: Context, words: list[str]) -> int:
    status = 0
    for name in read_options("cat", words)[1] or ["-"]:
        try:
            reader = context.reader(name)
        except OSError as error:
            status = context.complain(f"cat: {name}: {error.strerror}")
            continue
        while data := await reader.read(_CHUNK_BYTES):
            context.streams.stdout(data)
    return status


async def _tee(context: Context, words: list[str]) -> int:
    options, names = read_options("tee", words, "a")
    outputs, status = [context.streams.stdout], 0
    for name in names:
        try:
            outputs.append(context.writer(name, truncate="-a" not in options))
        except OSError as error:
            status = complain_of(context, "tee", error, names)
    reader = context.reader("-")
    while data := await reader.read(_CHUNK_BYTES):
        for output in outputs:
            output(data)
    return status


def _head_or_tail(name: str) -> ShellCommand:
    async def cut(context: Context, words: list[str]) -> int:
        options, operands = read_options(
            name, [re.sub(r"^-(?=\d+$)", "-n", words[0]), *words[1:]] if words else [], "c:n:"
        )
        data = await _one_input(context, name, operands)
        amount = options.get("-c", options.get("-n", "10"))
        count = read_number(name, amount.removeprefix("+"))
        lines = io.BytesIO(data).readlines()
        length = len(data if "-c" in options else lines)
        start = count - 1 if amount.startswith("+") else length - abs(count)
        kept = slice(count) if name == "head" else slice(max(start, 0), None)
        context.streams.stdout(data[kept] if "-c" in options else b"".join(lines[kept]))
        return 0

    return cut


async def _wc(context: Context, words: list[str]) -> int:
    options, operands = read_options("wc", words, "cl")
    if len(options) != 1:
        raise NotModelled("wc without exactly one of -c and -l")
    data = await _one_input(context, "wc", operands)
    context.print(" ".join([str(len(data) if "-c" in options else data.count(b"\n")), *operands]) + "\n")
    return 0


async def _base64(context: Context, words: list[str]) -> int:
    options, operands = read_options("base64", words, "dw:", ["decode"])
    data = await _one_input(context, "base64", operands)
    if options.keys() & {"-d", "--decode"}:
        try:
            context.streams.stdout(base64.b64decode(data.replace(b"\n", b""), validate=True))
        except binascii.Error:
            return context.complain("base64: invalid input")
    elif options.get("-w", "76") in ("0", "76"):
        context.streams.stdout(base64.b64encode(data) if options.get("-w") == "0" else base64.encodebytes(data))
    else:
        raise NotModelled("base64 with a width other than 0 or 76")
    return 0


async def _mkdir(context: Context, words: list[str]) -> int:
    options, names = read_options("mkdir", words, "pm:", ["parents"])
    files = context.machine.files
    for name in names:
        (files.make_directories if options.keys() & {"-p", "--parents"} else files.make_directory)(context.path(name))
    return 0


async def _mktemp(context: Context, words: list[str]) -> int:
    options, templates = read_options("mktemp", words, "d")
    template = templates[0] if templates else f"{context.environment.get('TMPDIR') or '/tmp'}/tmp.XXXXXXXXXX"
    serial = str(next(context.machine.serial_numbers))
    name = re.sub(r"X{3,}(?=[^X/]*$)", lambda match: serial.zfill(len(match[0])), template)
    if "-d" in options:
        context.machine.files.make_directory(context.path(name))
    else:
        context.writer(name, truncate=True)
    context.print(f"{name}\n")
    return 0


async def _touch(context: Context, words: list[str]) -> int:
    for name in read_options("touch", words)[1]:
        if not context.machine.files.exists(context.path(name)):
            context.writer(name, truncate=False)
    return 0


async def _chmod(context: Context, words: list[str]) -> int:
    """Of a mode, only the owner's `x` counts."""
    mode, *names = read_options("chmod", words, "R")[1] or [""]
    if not (parts := re.fullmatch(r"0?([0-7])[0-7]{2}|([ugoa]*)([-+=])([rwx]*)", mode)):
        raise NotModelled(f"the file mode `{mode[:60]}`")
    octal, who, sign, rights = parts.groups("")
    files = context.machine.files
    for path in map(context.path, names):
        if not files.exists(path):
            raise os_error(errno.ENOENT, path)
        if octal:
            files.set_executable(path, int(octal) % 2 == 1)
        elif (not who or who.strip("go")) and ("x" in rights or sign == "="):
            files.set_executable(path, "x" in rights and sign != "-")
    return 0


async def _rm(context: Context, words: list[str]) -> int:
    options, names = read_options("rm", words, "frR")
    files = context.machine.files
    for path in map(context.path, names):
        if files.is_directory(path) and not options.keys() & {"-r", "-R"}:
            raise os_error(errno.EISDIR, path)
        if files.exists(path) or "-f" not in options:
            files.remove(path)
    return 0


def _source_and_target(context: Context, name: str, operands: list[str]) -> tuple[str, str]:
    if len(operands) != 2:
        raise NotModelled(f"{name} with {len(operands)} operands")
    source, target = map(context.path, operands)
    into = context.machine.files.is_directory(target)
    return source, posixpath.join(target, posixpath.basename(source)) if into else target


async def _mv(context: Context, words: list[str]) -> int:
    context.machine.files.rename(*_source_and_target(context, "mv", read_options("mv", words, "f")[1]))
    return 0


async def _cp(context: Context, words: list[str]) -> int:
    options, operands = read_options("cp", words, "fnp")
    source, target = _source_and_target(context, "cp", operands)
    files = context.machine.files
    is_new = not files.exists(target)
    if is_new or "-n" not in options:
        files.write(target, files.read(source))
    if is_new:
        files.set_executable(target, files.is_executable(source))
    return 0


async def _ls(context: Context, words: list[str]) -> int:
    options, names = read_options("ls", words, "1A")
    if len(names) > 1:
        raise NotModelled("ls of several paths")
    name = names[0] if names else "."
    files, path = context.machine.files, context.path(name)
    if not files.exists(path):
        return context.complain(f"ls: cannot access '{name}': No such file or directory", 2)
    shown = sorted(one for one in files.names_in(path) if "-A" in options or one[0] != ".")
    listed = shown if files.is_directory(path) else [name]
    if listed:
        in_columns = context.streams.stdout == context.streams.terminal and "-1" not in options
        context.print(("  " if in_columns else "\n").join(listed) + "\n")
    return 0


async def _sleep(context: Context, words: list[str]) -> int:
    await (asyncio.Event().wait() if words == ["infinity"] else asyncio.sleep(sum(map(read_duration, words))))
    return 0


def _pgrep_or_pkill(name: str) -> ShellCommand:
    async def search(context: Context, words: list[str]) -> int:
        signal: int = SIGTERM
        if name == "pkill" and words and re.fullmatch(r"-(\d+|[A-Z]{3,})", words[0]):
            signal, words = read_signal(words[0][1:]), words[1:]
        options, patterns = read_options(name, words, "fg:P:")
        wanted = {option: read_number(name, value) for option, value in options.items() if option != "-f"}
        patterns = patterns or [""] * bool(wanted)
        if len(patterns) != 1 or "[:" in patterns[0]:
            raise NotModelled(f"{name} without one plain pattern")
        try:
            pattern = re.compile(patterns[0], re.DOTALL)
        except re.error:
            return context.complain(f"{name}: regex error", 2)
        found = [
            process
            for process in context.machine.listing()
            if process.pid != context.process.pid
            and wanted.items() <= {"-g": process.group, "-P": process.parent_pid}.items()
            and pattern.search(" ".join(process.argv) if "-f" in options else posixpath.basename(process.argv[0]))
        ]
        for process in found:
            if name == "pgrep":
                context.print(f"{process.pid}\n")
            elif context.machine.is_local:
                context.machine.send(process.pid, signal)
            elif signal:
                # The pattern also finds the children that the real program has, which have the same arguments.
                context.machine.signal(context.machine.processes[process.pid], signal, with_children=True)
        return 0 if found else 1

    return search


UTILITIES: dict[str, ShellCommand] = {
    **TEXT_TOOLS,
    "base64": _base64,
    "cat": _cat,
    "chmod": _chmod,
    "cp": _cp,
    "head": _head_or_tail("head"),
    "ls": _ls,
    "mkdir": _mkdir,
    "mktemp": _mktemp,
    "mv": _mv,
    "pgrep": _pgrep_or_pkill("pgrep"),
    "pkill": _pgrep_or_pkill("pkill"),
    "rm": _rm,
    "sleep": _sleep,
    "sync": BUILTINS["true"],
    "tail": _head_or_tail("tail"),
    "tee": _tee,
    "touch": _touch,
    "wc": _wc,
}
